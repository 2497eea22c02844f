#include "session/python.h"

#include <string.h>

#include "base/error.h"
#include "cpython/functions.h"
#include "cpython/heap.h"

int python__init(struct python *python, const struct execprof_options *options,
		 const struct choice *choice, struct process *process, struct collector *collector,
		 struct execprof_error *error)
{
	if (watch__choose(&python->watch, options->engine, error))
		return -1;
	python->presets = choice->frameworks;
	python->preset_wanted = python->presets && !choice->is_auto;
	python->stages.framework = python->preset_wanted ? python->presets[0] : NULL;
	python->runtime.process = process;
	python->runtime.qualnames = &python->qualnames;
	python->stages.ledger = &collector->ledger;
	python->stages.pipelines.py = &python->runtime;
	python->stages.pipelines.classes = (struct classes){ &python->runtime, python->presets };
	python->awaits_tensor_ops = options->tensor_ops;
	python->searches = python->presets && !(options->py && *options->py) &&
			   !(options->native && *options->native);
	compiler__init(&python->compiler, collector, &python->runtime);
	python->calls = (struct py_calls){
		.collector = collector,
		.codes = { &collector->ledger, &python->runtime, &python->patterns,
			   python->presets },
		.stages = python->presets ? &python->stages : NULL,
		.compiler = &python->compiler,
	};
	python->watch.calls = &python->calls;
	python->watch.probes = &python->probes;
	python->watch.plan.stages = python->calls.stages;
	return patterns__parse(&python->patterns, PATTERN_PY, options->py, error)
		       ?: patterns__copy(&python->patterns, &choice->patterns, PATTERN_PY, error);
}

static void adopt(struct python *python, const struct module *module)
{
	struct binary *previous = python->module.binary;
	const struct py_interpreter *interpreter = &python->interpreter;
	const struct py_statics *own = &interpreter->statics, *moved = &python->moved;
	const bool readable = python->finding == PY_FOUND && module->start;

	if (module->start != python->module.start)
		python__forget_imports(python);
	python->module = *module;
	binary__get(module->binary);
	binary__put(previous);
	python->probes.binary = module->binary;
	python->probes.placement = (struct placement){ module->start, module->bias };
	python->watch.bias = module->bias;
	python->runtime.layout = &interpreter->layout;
	python->runtime.address = readable ? (moved->runtime ?: module->bias + own->runtime) : 0;
	python->runtime.code_type = moved->code_type ?: module->bias + own->code_type;
	python->runtime.function_type = moved->function_type ?: module->bias + own->function_type;
}

/* What a file holds, wherever it is mapped. */
struct contents {
	enum py_finding finding;
	struct py_interpreter interpreter;
	struct py_probes probes;
	struct execprof_error refusal;
};

static void search_file(struct contents *contents, struct binary *binary, bool generators)
{
	contents->finding = py_interpreter__find(
		&contents->interpreter, binary,
		binary__is_program(binary) ? SYMBOLS_ALL : SYMBOLS_EXPORTED, &contents->refusal);
	if (contents->finding == PY_FOUND &&
	    py_probes__place(&contents->probes, &contents->interpreter, binary, generators,
			     &contents->refusal))
		contents->finding = PY_REFUSED;
	if (contents->finding == PY_REFUSED)
		contents->probes = (struct py_probes){ 0 };
}

static void read_contents(struct contents *contents, struct binary *binary, bool generators,
			  struct memo *memo)
{
	const struct memo_question whole = { &binary->status, MEMO_INTERPRETER, generators };
	const struct memo_question statics = { &binary->status, MEMO_STATICS };
	const struct py_statics *known_statics = memo__recall(memo, statics);
	const struct contents *known = memo__recall(memo, whole);

	*contents = known ? *known : (struct contents){ PY_ABSENT };
	if (known_statics)
		contents->interpreter.statics = *known_statics;
	if (known || known_statics)
		return;
	search_file(contents, binary, generators);
	if (contents->finding == PY_ABSENT)
		memo__keep(memo, statics, &contents->interpreter.statics,
			   sizeof(struct py_statics));
	else
		memo__keep(memo, whole, contents, sizeof(*contents));
}

/* Returns whether the file has an interpreter, which then takes the place of any before it. */
static bool examine(struct python *python, const struct module *module, struct memo *memo)
{
	const bool is_program = binary__is_program(module->binary);
	struct contents contents;
	const struct py_statics *statics = &contents.interpreter.statics;

	read_contents(&contents, module->binary, python->patterns.list.count, memo);
	if (contents.finding == PY_ABSENT && is_program && module->start)
		python->moved = (struct py_statics){
			.runtime = statics->runtime ? module->bias + statics->runtime : 0,
			.code_type = statics->code_type ? module->bias + statics->code_type : 0,
			.function_type =
				statics->function_type ? module->bias + statics->function_type : 0,
		};
	if (contents.finding == PY_ABSENT || (python->module.binary && !module->start))
		return false;
	if (is_program)
		python->moved = (struct py_statics){ 0 };
	python->finding = contents.finding;
	python->interpreter = contents.interpreter;
	python->probes = contents.probes;
	python->refusal = contents.refusal;
	python->attached = false;
	return true;
}

void python__offer(struct python *python, const struct module *module,
		   const struct modules *modules)
{
	const struct binary *current = python->module.binary;

	/* An extension may drag in a second libpython. The first is the one that runs. */
	if (current && (!module->start || modules__is_mapped(modules, &python->module)) &&
	    module->start != python->module.start)
		return;
	if ((current && binary__same_file(&current->status, &module->binary->status)) ||
	    examine(python, module, modules->memo))
		adopt(python, module);
}

static bool is_in_scope(const char *module, void *context)
{
	struct python *python = context;
	bool any = false;

	array__for_each(pattern, &python->patterns.list) {
		if (pattern__names_module(pattern, module))
			any = pattern->scope_seen = true;
	}
	return any;
}

static void declare_function(const struct py_function_name *name, uint64_t code, void *context)
{
	struct python *python = context;

	if (label__row(py_codes__label(&python->calls.codes, name), NULL) && !python->attached)
		watch__add_function(&python->watch, code);
}

/* The user may know a function by another name than its definition's: inherited, or re-exported. */
static void resolve_alias(struct python *python, struct pattern *pattern)
{
	struct py_function_name name;
	char *scope, *qualname;
	uint64_t code;

	/* Until the script runs, __main__ is there and says nothing. */
	if (strcmp(pattern->scope, "__main__") != 0 &&
	    py_dict__get(&python->runtime, py_heap__modules(&python->runtime), pattern->scope))
		pattern->scope_seen = true;
	code = py_functions__resolve(&python->runtime, pattern->scope, pattern->name, &name);
	if (!code)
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
	declare_function(&name, code, python);
}

static void survey_functions(struct python *python)
{
	const struct py_function_search search = { is_in_scope, declare_function, python };

	if (!python->patterns.list.count)
		return;
	py_functions__search(&python->runtime, &search);
	array__for_each(pattern, &python->patterns.list) {
		if (!pattern->matched && pattern->need != PATTERN_OFFERED)
			resolve_alias(python, pattern);
	}
}

void python__survey(struct python *python)
{
	if (!python->runtime.address)
		return;
	python__look(python);
	survey_functions(python);
	if (python->preset_wanted || python->searches)
		python->pipelines_found = stages__survey(&python->stages);
	if (python->pipelines_found)
		python__expect(python, python->stages.framework);
}

bool python__is_wanted(const struct python *python)
{
	return python->preset_wanted || python->patterns.list.count ||
	       python->compiler.dynamo.in_use;
}

bool python__needs_probes(struct python *python)
{
	if (python->finding != PY_FOUND)
		return false;
	python__look(python);
	return !python->attached && python__is_wanted(python);
}

int python__attach(struct python *python, struct tracer *tracer, struct execprof_error *error)
{
	const char jit = process__variable(python->runtime.process, "PYTHON_JIT");

	python->attached = true;
	python->calls.tracer = tracer;
	tracer__py(tracer)->wants_callees = python->presets;
	/* The probe for the JIT misses a loop that is entered as it is compiled, and never left. */
	if (python->probes.groups[PY_PROBES_JIT].count && jit && jit != '0')
		tracer__py(tracer)->jit_ran = true;
	python->watch.wants_pipelines = python->preset_wanted;
	if (watch__start(&python->watch, error))
		return -1;
	return py_probes__attach(&python->probes, tracer, PY_ALL_BATCHES, error);
}

void python__describe(const struct python *python, struct tracer *tracer)
{
	const struct py_layout *layout = &python->interpreter.layout;
	const uint64_t runtime = python->runtime.address;
	struct py_shared *shared = tracer__py(tracer);

	if (python->finding == PY_FOUND) {
		shared->layout = layout->probe;
		shared->threads.first = layout->interpreter_threads;
		shared->threads.next = layout->thread_next;
		shared->threads.id = layout->thread_id;
	}
	__atomic_store_n(&shared->threads.interpreter,
			 runtime ? runtime + layout->runtime_interpreter : 0, __ATOMIC_RELEASE);
}

void python__mark_late(struct python *python)
{
	python->calls.codes.late = true;
	python__survey(python);
	python->calls.codes.late = false;
	if (python->pipelines_found)
		stages__mark_late(&python->stages);
	if (python->compiler.dynamo.in_use)
		compiler__mark_late(&python->compiler);
}

void python__report(struct python *python, struct execprof_overview *facts)
{
	struct ledger *ledger = python->stages.ledger;

	facts->python = python->finding && python->interpreter.version[0]
				? python->interpreter.version
				: NULL;
	watch__report(&python->watch, facts);
	if (!python->calls.tracer || !tracer__py(python->calls.tracer)->jit_ran)
		return;
	ledger__mark_interpreted(ledger, COVERAGE_PARTIAL);
	ledger__note(
		ledger,
		"Python's JIT compiler is on, and calls within compiled code are not seen; start the program with PYTHON_JIT=0");
}

void python__restart(struct python *python)
{
	watch__restart(&python->watch);
	py_codes__clear(&python->calls.codes);
	map__clear(&python->qualnames, free);
	pipelines__clear(&python->stages.pipelines);
	python__forget_imports(python);
}

static void forget_process(struct python *python)
{
	watch__free(&python->watch);
	python->watch = (struct watch){ 0 };
	py_codes__clear(&python->calls.codes);
	map__clear(&python->qualnames, free);
	binary__put(python->module.binary);
	python->module.binary = NULL;
}

void python__retire(struct python *python, uint64_t duration_ns)
{
	char cost[LEDGER_NAME_MAX];

	watch__explain(&python->watch, duration_ns, cost, sizeof(cost));
	if (cost[0])
		ledger__note(python->stages.ledger, "%s", cost);
	forget_process(python);
	python->calls.tracer = NULL;
}

void python__free(struct python *python)
{
	forget_process(python);
	stages__free(&python->stages);
	patterns__free(&python->patterns);
}
