/*
 * Describes what torch.compile holds in a running process, by reading its memory alone.
 *
 * The document follows Dynamo's own structure. Each compiled function (functions.c) has a cache
 * with an entry for each compile (entries.c). An entry has guards that say when it applies
 * (guards.c, guard_tree.c), and rewritten bytecode (decompile.c) that calls graphs (graphs.c) and,
 * after a graph break, another compiled function that resumes the work.
 *
 * Dynamo changes with every release, so nothing here depends on a version. Objects are found by
 * attribute name and by shape, and whatever cannot be found is null in the document. The process
 * keeps running, so every search is bounded, as are the total time and text.
 */
#include "inspect/inspect.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "cpython/heap.h"
#include "inspect/inspector.h"
#include "pytrace/pytrace.h"
#include "target/platform.h"

#define DOCUMENT_VERSION 1
#define TEXT_BYTES_MAX (256 << 20)
#define COMMAND_MAX 512
#define SECONDS_MAX 60

/* As much of a session as it takes to find the interpreter. */
struct subject {
	struct process process;
	struct modules modules;
	struct collector collector;
	struct pytrace python;
};

static void offer_module(const struct module *module, void *context)
{
	struct subject *subject = context;

	pytrace__offer(&subject->python, module, &subject->modules);
}

static int find_interpreter(struct subject *subject, pid_t pid, struct execprof_error *error)
{
	const struct execprof_options options = { .preset = "none" };
	struct pytrace *python = &subject->python;
	static const struct presets presets;

	subject->modules = (struct modules){ &subject->process, offer_module, subject };
	if (platform__check_processor(error) || process__open(&subject->process, pid, error) ||
	    pytrace__init(python, &options, &presets, &subject->process, &subject->collector,
			  error))
		return -1;
	if (modules__scan(&subject->modules) ||
	    (python->runtime.address && !py_heap__interpreter(&python->runtime) && errno == EPERM))
		return error__set(
			error,
			"cannot read the memory of process %d: %s; run as root (sudo), or add the capability SYS_PTRACE",
			pid, strerror(errno));
	if (python->finding == PY_REFUSED)
		return error__set(error, "%s", python->refusal.message);
	if (!python->runtime.address)
		return error__set(
			error,
			"no CPython was found in process %d; give the PID of the worker that runs the model, which doctor -p describes",
			pid);
	return 0;
}

static json_t *describe_target(struct inspector *inspector, const struct subject *subject)
{
	char raw[COMMAND_MAX], command[COMMAND_MAX];
	const uint64_t torch = py_module__get(inspector->py, "torch.version", "__version__");

	process__command(&subject->process, raw, sizeof(raw));
	text__escape(command, sizeof(command), raw);
	return json_pack("{s:i, s:s, s:o?, s:o?}", "pid", subject->process.pid, "command", command,
			 "python", inspector__lines(inspector, subject->python.interpreter.version),
			 "torch", inspector__str(inspector, torch));
}

static const char *explain(const struct inspector *inspector, uint64_t utils,
			   const json_t *functions)
{
	if (inspector->cut)
		return "there is more than can be read in a minute, or in 256 MiB; the rest is left out";
	if (!utils)
		return "the process has not imported torch._dynamo, so it has compiled nothing; if it only launched the program, give a worker's PID";
	if (!functions)
		return "this version of PyTorch does not list its compiled functions where they are looked for; please report it";
	if (!json_array_size(functions))
		return "nothing has been compiled yet; torch.compile waits for the first call";
	return NULL;
}

static json_t *describe(const struct subject *subject, const struct inspect_options *options)
{
	const struct py_runtime *py = &subject->python.runtime;
	const uint64_t utils = py_dict__get(py, py_heap__modules(py), DYNAMO_UTILS);
	struct inspector inspector = {
		.py = py,
		.generated = options->generated,
		.deadline_ns = clock__now() + SECONDS_MAX * NS_PER_S,
		.room = TEXT_BYTES_MAX,
		.strings = options->strings,
		.brief = options->brief,
		.failures = py_object__get(py, utils, "guard_failures"),
		.breaks = py_sequence__items(py, py_object__get(py, utils, "graph_break_reasons")),
	};
	json_t *target = describe_target(&inspector, subject), *functions;

	opcodes__read(&inspector.opcodes, py);
	functions = utils ? functions__describe(&inspector, utils, options->name) : json_array();
	array__free(&inspector.breaks);
	map__clear(&inspector.closures, free);
	return json_pack("{s:i, s:o, s:o?, s:[s*]}", "schema", DOCUMENT_VERSION, "target", target,
			 "functions", functions, "notes", explain(&inspector, utils, functions));
}

/* Takes over the document, and returns it unless a name was given that selects nothing. */
static json_t *require_selection(json_t *document, pid_t pid, const char *name,
				 struct execprof_error *error)
{
	if (!document || !name || json_array_size(json_object_get(document, "functions")))
		return document;
	error__set(
		error,
		"torch.compile has compiled no function named %s in process %d; without a name, inspect lists those that it has",
		name, pid);
	json_decref(document);
	return NULL;
}

json_t *inspect__process(pid_t pid, const struct inspect_options *options,
			 struct execprof_error *error)
{
	struct subject *subject = calloc(1, sizeof(*subject));
	json_t *document = NULL;

	if (!subject) {
		error__no_memory(error);
		return NULL;
	}
	subject->process = PROCESS_CLOSED;
	if (!find_interpreter(subject, pid, error)) {
		process__begin_caching(&subject->process);
		document = describe(subject, options);
		process__end_caching(&subject->process);
		if (!document)
			error__no_memory(error);
		else if (process__has_ended(&subject->process))
			json__add(json_object_get(document, "notes"),
				  json_string("the process ended while it was being read"));
	}
	pytrace__free(&subject->python);
	collector__free(&subject->collector);
	modules__free(&subject->modules);
	process__close(&subject->process);
	free(subject);
	return require_selection(document, pid, options->name, error);
}
