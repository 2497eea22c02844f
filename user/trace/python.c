#include "trace/python.h"

#include <string.h>

#include "base/error.h"
#include "cpython/functions.h"
#include "cpython/heap.h"

static int choose_preset(struct python *python, const char *name, struct execprof_error *error)
{
	if (name && !strcmp(name, "none"))
		return 0;
	python->preset = &preset_diffusers;
	if (!name || !strcmp(name, "auto"))
		return 0;
	python->preset_wanted = true;
	if (!strcmp(name, python->preset->name))
		return 0;
	return error__usage(error, "--preset %s: expected auto, none or %s", name,
			    python->preset->name);
}

int python__init(struct python *python, const struct execprof_options *options,
		 struct process *process, struct collector *collector, struct execprof_error *error)
{
	if (choose_preset(python, options->preset, error))
		return -1;
	python->runtime.process = process;
	python->stages.ledger = &collector->ledger;
	python->stages.pipelines.py = &python->runtime;
	python->stages.pipelines.preset = python->preset;
	python->calls = (struct py_calls){
		.collector = collector,
		.py = &python->runtime,
		.patterns = &python->patterns,
		.stages = python->preset ? &python->stages : NULL,
	};
	return patterns__parse(&python->patterns, PATTERN_PY, options->py, error);
}

static void adopt(struct python *python, const struct module *module)
{
	struct binary *previous = python->module.binary;
	const struct py_interpreter *interpreter = &python->interpreter;
	const bool readable = python->finding == PY_FOUND && module->start;

	python->module = *module;
	binary__get(module->binary);
	binary__put(previous);
	python->runtime.layout = interpreter->layout;
	python->runtime.address = readable ? module->bias + interpreter->runtime : 0;
	python->runtime.code_type = module->bias + interpreter->code_type;
	python->runtime.function_type = module->bias + interpreter->function_type;
}

void python__offer(struct python *python, const struct module *module,
		   const struct modules *modules)
{
	const struct binary *current = python->module.binary;
	struct py_interpreter interpreter;
	enum py_finding finding;

	/* An extension may drag in a second libpython. The first is the one that runs. */
	if (current && (!module->start || modules__is_mapped(modules, &python->module)) &&
	    module->start != python->module.start)
		return;
	if (!current || !binary__same_file(&current->status, &module->binary->status)) {
		finding = py_interpreter__find(&interpreter, module->binary, &python->refusal);
		if (finding == PY_ABSENT || (current && !module->start))
			return;
		if (finding == PY_FOUND && py_probes__place(&python->probes, &interpreter,
							    module->binary, &python->refusal))
			finding = PY_REFUSED;
		python->finding = finding;
		python->interpreter = interpreter;
		python->attached = false;
	}
	adopt(python, module);
}

static bool is_in_scope(const char *module, void *context)
{
	struct python *python = context;
	bool any = false;

	array__for_each(pattern, &python->patterns.list) {
		if (glob__matches(pattern->scope, module))
			any = pattern->scope_seen = true;
	}
	return any;
}

static void declare_function(const struct py_function_name *name, void *context)
{
	struct python *python = context;

	label__row(py_calls__label(&python->calls, name), NULL);
}

/* The user may know a function by another name than its definition's: inherited, or re-exported. */
static void resolve_alias(struct python *python, struct pattern *pattern)
{
	struct py_function_name name;
	char *scope, *qualname;

	/* Until the script runs, __main__ is there and says nothing. */
	if (strcmp(pattern->scope, "__main__") != 0 &&
	    py_dict__get(&python->runtime, py_heap__modules(&python->runtime), pattern->scope))
		pattern->scope_seen = true;
	if (!py_functions__resolve(&python->runtime, pattern->scope, pattern->name, &name))
		return;
	scope = strdup(name.module);
	qualname = strdup(name.qualname);
	if (!scope || !qualname) {
		free(scope);
		free(qualname);
		return;
	}
	if (strcmp(qualname, pattern->name) != 0)
		ledger__note(python->stages.ledger,
			     "%s is defined as %s:%s; all calls of that are counted",
			     pattern->option, scope, qualname);
	free(pattern->scope);
	if (pattern->label)
		free(pattern->name);
	else
		pattern->label = pattern->name;
	pattern->scope = scope;
	pattern->name = qualname;
	declare_function(&name, python);
}

static void survey_functions(struct python *python)
{
	const struct py_function_search search = { is_in_scope, declare_function, python };

	if (!python->patterns.list.count)
		return;
	py_functions__search(&python->runtime, &search);
	array__for_each(pattern, &python->patterns.list) {
		if (!pattern->matched)
			resolve_alias(python, pattern);
	}
}

static void look_for_framework(struct python *python)
{
	const struct py_runtime *py = &python->runtime;
	uint64_t modules, count;

	if (!python->preset || python->preset_wanted || !py->address)
		return;
	modules = py_heap__modules(py);
	count = py__field(py, modules, py->layout->dict_used);
	if (count != python->modules_counted)
		python->preset_wanted = py_dict__get(py, modules, python->preset->module);
	python->modules_counted = count;
}

void python__survey(struct python *python)
{
	if (!python->runtime.address)
		return;
	survey_functions(python);
	look_for_framework(python);
	if (python->preset_wanted)
		python->pipelines_found = stages__survey(&python->stages);
}

bool python__needs_probes(struct python *python)
{
	if (python->finding != PY_FOUND || python->attached)
		return false;
	look_for_framework(python);
	return python->preset_wanted || python->patterns.list.count;
}

int python__attach(struct python *python, struct tracer *tracer, struct execprof_error *error)
{
	python->attached = true;
	python->calls.tracer = tracer;
	tracer__set_py_layout(tracer, &python->interpreter.layout->probe);
	return py_probes__attach(&python->probes, python->module.binary, tracer, error);
}

void python__mark_late(struct python *python)
{
	python->calls.late = true;
	python__survey(python);
	python->calls.late = false;
	if (python->pipelines_found)
		stages__mark_late(&python->stages);
}

void python__restart(struct python *python)
{
	py_calls__clear(&python->calls);
	pipelines__clear(&python->stages.pipelines);
}

void python__free(struct python *python)
{
	py_calls__clear(&python->calls);
	stages__free(&python->stages);
	patterns__free(&python->patterns);
	binary__put(python->module.binary);
}
