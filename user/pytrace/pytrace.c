#include "pytrace/pytrace.h"

#include <string.h>

#include "base/error.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "pytrace/jit.h"
#include "runtimes/torch/module.h"

/* --- What the process imports, and that it compiles --- */

void pytrace__expect(struct pytrace *python, const struct preset *framework)
{
	python->preset_wanted = true;
	stages__note_framework(&python->stages, framework);
	python->demand.pipelines |= framework->request != NULL;
	python->demand.instances = true;
}

static void apply_preset(struct pytrace *python, const struct preset *preset, uint64_t module)
{
	struct execprof_error error;

	if (preset->rules.count) {
		pytrace__expect(python, preset);
		stage_functions__take_import(&python->calls.functions, preset, module);
		replies__take_import(&python->calls.replies, preset, module,
				     map__count(&python->calls.functions.requests));
	}
	if (!preset->patterns.list.count || !py_engine__can_probe(python->engine) ||
	    map__get_id(&python->imported, (uintptr_t)preset))
		return;
	map__put_id(&python->imported, (uintptr_t)preset, python);
	python->demand.samples = true;
	if (patterns__copy(&python->patterns, &preset->patterns, PATTERN_PY, PATTERN_OFFERED,
			   &error))
		stats__note(python->stages.stats, "%s", error.message);
	py_engine__add_patterns(python->engine);
}

static bool take_module(const char *name, uint64_t module, void *context)
{
	struct pytrace *python = context;

	array__for_each(preset, &python->presets->list) {
		if (globs__match((*preset)->imports, name))
			apply_preset(python, *preset, module);
	}
	if (presets__have_rules(python->presets) && !strcmp(name, TORCH_MODULE))
		python->has_torch = python->demand.instances = true;
	if (python->presets->has_python && !strcmp(name, DYNAMO_MODULE))
		dynamo__find(&python->compiler.dynamo, &python->runtime, module);
	return true;
}

/* BPF must know where a function has its arguments before its first call. */
static void find_preset_functions(struct pytrace *python)
{
	const struct py_runtime *py = &python->runtime;
	struct py_function_name name;

	array__for_each(pattern, &python->patterns.list) {
		uint64_t code;

		if (!pattern->preset || pattern->matched || pattern__is_glob(pattern) ||
		    !py_dict__get(py, python->modules, pattern->scope))
			continue;
		pattern->scope_seen |= pattern__is_built_in(pattern);
		code = py_functions__resolve(py, pattern->scope, pattern->name, &name);
		if (code && py_codes__match(&python->calls.codes, &name) == pattern)
			py_codes__label(&python->calls.codes, pattern, &name, code);
	}
}

static void look_at_imports(struct pytrace *python)
{
	const struct py_runtime *py = &python->runtime;
	uint64_t count;

	if (!python->presets->list.count && !python->patterns.list.count)
		return;
	python->modules = python->modules ?: py_heap__modules(py);
	count = py__field(py, python->modules, py->layout->dict_used);
	if (count == python->modules_counted)
		return;
	process__begin_caching(py->process);
	if (py_dict__for_each(py, python->modules, take_module, python))
		python->modules_counted = count;
	else
		python->modules = 0;
	find_preset_functions(python);
	process__end_caching(py->process);
	if (python->attached)
		pytrace__describe(python, python->calls.tracer);
}

void pytrace__watch_for_compiler(struct pytrace *python)
{
	struct dynamo *dynamo = &python->compiler.dynamo;

	if (dynamo__poll(dynamo, &python->runtime) &&
	    py_engine__add_compiler(python->engine, dynamo->compiler))
		compiler__mark_late(&python->compiler);
}

/* Notices the frameworks that the process has imported since the last look, and compiles. */
static void look(struct pytrace *python)
{
	if (!python->runtime.address)
		return;
	look_at_imports(python);
	pytrace__watch_for_compiler(python);
}

static void forget_imports(struct pytrace *python)
{
	python->compiler.dynamo = (struct dynamo){ 0 };
	python->modules = python->modules_counted = 0;
}

/* --- The interpreter --- */

int pytrace__init(struct pytrace *python, const struct execprof_options *options,
		  const struct presets *presets, struct process *process,
		  struct collector *collector, struct execprof_error *error)
{
	const bool has_rules = presets__have_rules(presets);

	python->presets = presets;
	python->runtime.process = process;
	python->runtime.qualnames = &python->qualnames;
	python->gil_holders.py = &python->runtime;
	python->stages.collector = collector;
	python->stages.stats = &collector->stats;
	python->stages.pipelines.py = &python->runtime;
	python->stages.pipelines.classes =
		(struct classes){ &python->runtime, python->presets, &collector->stats };
	python->survey = (struct survey){ &python->calls, &python->stages };
	python->searches = has_rules && !(options->py && *options->py) &&
			   !(options->native && *options->native);
	compiler__init(&python->compiler, collector, &python->runtime);
	py_calls__init(&python->calls, collector, &python->runtime, &python->patterns,
		       has_rules ? &python->stages : NULL, &python->compiler);
	python->calls.codes.traces_compiles = presets->has_python;
	python->engine = py_engine__new(options->engine, &python->calls, &python->demand, error);
	if (!python->engine || patterns__parse(&python->patterns, PATTERN_PY, options->py, error) ||
	    presets__copy_patterns(presets, PATTERN_PY, &python->patterns, error))
		return -1;
	python->demand.slowdown = 1;
	python->demand.samples = has_rules || python->patterns.list.count;
	array__for_each(preset, &presets->list) {
		if (!(*preset)->is_chosen || !(*preset)->request)
			continue;
		python->demand.awaits_pipeline |= (*preset)->request->is_named;
		pytrace__expect(python, *preset);
	}
	if (py_engine__can_probe(python->engine))
		return 0;
	python->demand.samples = true;
	python->searches = false;
	if (python->patterns.list.count)
		return error__usage(
			error,
			"--engine sample cannot time %s, for it places no probe in Python; leave out one or the other",
			python->patterns.list.items->option);
	return 0;
}

static void adopt(struct pytrace *python, const struct module *module)
{
	struct binary *previous = python->module.binary;
	const struct py_interpreter *interpreter = &python->interpreter;
	const struct py_statics *own = &interpreter->statics, *moved = &python->moved;
	const bool readable = python->finding == PY_FOUND && module->start;

	if (module->start != python->module.start)
		forget_imports(python);
	python->module = *module;
	binary__get(module->binary);
	binary__put(previous);
	python->probes.binary = module->binary;
	python->probes.placement = (struct placement){ module->start, module->bias };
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

static void search_file(struct contents *contents, struct binary *binary)
{
	contents->finding = py_interpreter__find(
		&contents->interpreter, binary,
		binary__is_program(binary) ? SYMBOLS_ALL : SYMBOLS_EXPORTED, &contents->refusal);
	if (contents->finding == PY_FOUND &&
	    py_probes__place(&contents->probes, &contents->interpreter, binary, &contents->refusal))
		contents->finding = PY_REFUSED;
	if (contents->finding == PY_REFUSED)
		contents->probes = (struct py_probes){ 0 };
}

static void read_contents(struct contents *contents, struct binary *binary,
			  struct file_cache *cache)
{
	const struct file_cache_key whole = { &binary->status, FILE_FACT_INTERPRETER };
	const struct file_cache_key statics = { &binary->status, FILE_FACT_STATICS };
	const struct py_statics *known_statics = file_cache__get(cache, statics);
	const struct contents *known = file_cache__get(cache, whole);

	*contents = known ? *known : (struct contents){ PY_ABSENT };
	if (known_statics)
		contents->interpreter.statics = *known_statics;
	if (known || known_statics)
		return;
	search_file(contents, binary);
	if (contents->finding == PY_ABSENT)
		file_cache__put(cache, statics, &contents->interpreter.statics,
				sizeof(struct py_statics));
	else
		file_cache__put(cache, whole, contents, sizeof(*contents));
}

/* Returns whether the file has an interpreter, which then takes the place of any before it. */
static bool examine(struct pytrace *python, const struct module *module, struct file_cache *cache)
{
	const bool is_program = binary__is_program(module->binary);
	struct contents contents;
	const struct py_statics *statics = &contents.interpreter.statics;

	read_contents(&contents, module->binary, cache);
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

void pytrace__offer(struct pytrace *python, const struct module *module,
		    const struct modules *modules)
{
	const struct binary *current = python->module.binary;

	/* An extension may drag in a second libpython. The first is the one that runs. */
	if (current && (!module->start || modules__is_mapped(modules, &python->module)) &&
	    module->start != python->module.start)
		return;
	if ((current && binary__same_file(&current->status, &module->binary->status)) ||
	    examine(python, module, modules->cache))
		adopt(python, module);
}

bool pytrace__is_wanted(const struct pytrace *python)
{
	return python->preset_wanted || python->patterns.list.count ||
	       python->compiler.dynamo.in_use;
}

bool pytrace__is_sampled(const struct pytrace *python)
{
	return python->finding == PY_FOUND && python->demand.samples;
}

bool pytrace__needs_probes(struct pytrace *python)
{
	if (python->finding != PY_FOUND)
		return false;
	look(python);
	return !python->attached && py_engine__can_probe(python->engine) &&
	       (pytrace__is_wanted(python) || python->demand.instances);
}

int pytrace__attach(struct pytrace *python, struct tracer *tracer, struct execprof_error *error)
{
	const char jit = process__variable(python->runtime.process, "PYTHON_JIT");

	python->attached = true;
	python->calls.tracer = tracer;
	arguments__attach(&python->calls.arguments, tracer__py(tracer));
	tracer__py(tracer)->wants_callees = python->presets->requests[0];
	for (size_t i = 0; i < AWAITED_NAMES; i++)
		tracer__py(tracer)->request_names[i] =
			name_prefix__of(python->presets->requests[i]);
	/* The probe for the JIT misses a loop that is entered as it is compiled, and never left. */
	if (python->probes.groups[PY_PROBES_JIT].count && jit && jit != '0')
		tracer__py(tracer)->jit_ran = true;
	python->demand.all_calls = pytrace__is_wanted(python) || python->survey.modules;
	pytrace__describe(python, tracer);
	return py_engine__attach(python->engine, &python->probes, error);
}

void pytrace__describe(const struct pytrace *python, struct tracer *tracer)
{
	const struct py_layout *layout = &python->interpreter.layout;
	const uint64_t runtime = python->runtime.address;
	const uint64_t interpreter = runtime ? py_heap__interpreter(&python->runtime) : 0;
	struct py_shared *shared = tracer__py(tracer);

	if (python->finding == PY_FOUND) {
		shared->layout = layout->probe;
		shared->code_type = python->runtime.code_type;
		shared->function_type = python->runtime.function_type;
		shared->gil_holder = shared->gil_holder ?: py_stacks__gil_holder(&python->runtime);
		shared->collecting = interpreter ? interpreter + layout->interpreter_collecting : 0;
		shared->stopper = interpreter + layout->interpreter_stopper;
		shared->threads.first = layout->interpreter_threads;
		shared->threads.next = layout->thread_next;
		shared->threads.id = layout->thread_id;
	}
	__atomic_store_n(&shared->threads.interpreter,
			 runtime ? runtime + layout->runtime_interpreter : 0, __ATOMIC_RELEASE);
}

void pytrace__survey(struct pytrace *python)
{
	if (!python->runtime.address)
		return;
	look(python);
	/* On 3.10 only this search finds the qualified names of the functions that are sampled. */
	if (python->patterns.list.count ||
	    (python->demand.samples && !python->runtime.layout->probe.code_qualname))
		survey__resolve_patterns(&python->survey);
	if (!py_engine__can_probe(python->engine) ||
	    !(python->demand.instances || python->searches))
		return;
	survey__find_instances(&python->survey, python->has_torch);
	if (python->survey.pipelines)
		pytrace__expect(python, python->stages.framework);
}

uint64_t pytrace__tend(struct pytrace *python)
{
	if (python->attached)
		gil_holders__tend(&python->gil_holders);
	if (py_engine__begin_search(python->engine))
		py_engine__end_search(python->engine, survey__find_functions(&python->survey));
	return py_engine__tend(python->engine);
}

int pytrace__time_function(struct pytrace *python, const char *module, const char *qualname,
			   struct execprof_error *error)
{
	char text[2 * PY_NAME_MAX];
	struct label *label;

	if (!python->engine || !py_engine__can_probe(python->engine))
		return error__set(error, "--engine sample places no probe; start again without it");
	if (!module[0] || !strcmp(qualname, "<module>"))
		return error__set(error, "%s is no function of a module; select another", qualname);
	snprintf(text, sizeof(text), "%s:%s", module, qualname);
	array__for_each(pattern, &python->patterns.list) {
		if (!strcmp(pattern->scope, module) && !strcmp(pattern->name, qualname))
			return 0;
	}
	if (patterns__offer(&python->patterns, PATTERN_PY, text, error))
		return -1;
	/* Its calls until now were not counted. */
	label = stats__label(python->stages.stats, LABEL_METHOD, qualname);
	label__mark(label, COVERAGE_LATE);
	label__row(label, NULL);
	py_engine__add_patterns(python->engine);
	return 0;
}

void pytrace__mark_late(struct pytrace *python)
{
	python->calls.codes.late = true;
	pytrace__survey(python);
	python->calls.codes.late = false;
	if (python->survey.pipelines)
		stages__mark_late(&python->stages);
	python->calls.modules.tree.late |= python->survey.modules != 0;
	if (python->compiler.dynamo.in_use)
		compiler__mark_late(&python->compiler);
}

void pytrace__report(struct pytrace *python, struct execprof_overview *facts)
{
	struct stats *stats = python->stages.stats;

	facts->python = python->finding && python->interpreter.version[0]
				? python->interpreter.version
				: NULL;
	py_engine__report(python->engine, facts);
	if (!python->calls.tracer || !tracer__py(python->calls.tracer)->jit_ran)
		return;
	py_jit__mark_rows(&python->calls);
	stats__note(
		stats,
		"Python's JIT compiler is on, and compiled code hides the functions and methods that it calls by name; start the program with PYTHON_JIT=0");
}

/* Whether the process has what the pattern is part of: its module, or its preset's request. */
static bool is_expected(const struct patterns *patterns, const struct pattern *pattern)
{
	array__for_each(other, &patterns->list) {
		if (other->preset == pattern->preset && other->role == PATTERN_WHOLE &&
		    other->matched)
			return true;
	}
	return pattern->scope_seen;
}

void pytrace__explain_gaps(const struct pytrace *python, struct execprof_snapshot *snapshot)
{
	const struct patterns *patterns = &python->patterns;
	char note[SNAPSHOT_TEXT_MAX];

	array__for_each(pattern, &patterns->list) {
		if (!pattern__is_built_in(pattern) || patterns__have_met(patterns, pattern) ||
		    !is_expected(patterns, pattern))
			continue;
		snprintf(
			note, sizeof(note),
			"this version of %s has no %s:%s, so that has no row; see the modules and the sampled functions",
			pattern->preset, pattern->scope, pattern->name);
		snapshot__add_note(snapshot, note);
	}
}

void pytrace__restart(struct pytrace *python)
{
	py_engine__restart(python->engine);
	gil_holders__clear(&python->gil_holders);
	py_calls__clear(&python->calls);
	map__clear(&python->qualnames, free);
	pipelines__clear(&python->stages.pipelines);
	forget_imports(python);
}

static void forget_process(struct pytrace *python)
{
	py_engine__free(python->engine);
	python->engine = NULL;
	python->calls.arguments.shared = NULL;
	gil_holders__clear(&python->gil_holders);
	py_calls__clear(&python->calls);
	map__clear(&python->qualnames, free);
	binary__put(python->module.binary);
	python->module.binary = NULL;
}

void pytrace__retire(struct pytrace *python, uint64_t duration_ns)
{
	char cost[STATS_NAME_MAX];

	py_engine__explain(python->engine, duration_ns, cost, sizeof(cost));
	if (cost[0])
		stats__note(python->stages.stats, "%s", cost);
	forget_process(python);
	python->calls.tracer = NULL;
}

void pytrace__free(struct pytrace *python)
{
	forget_process(python);
	replies__free(&python->calls.replies);
	stages__free(&python->stages);
	patterns__free(&python->patterns);
	map__clear(&python->imported, NULL);
}
