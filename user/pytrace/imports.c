/* The part of pytrace/pytrace.h that notices what the process imports, and that it compiles. */
#include "pytrace/pytrace.h"

#include <string.h>

#include "cpython/functions.h"
#include "cpython/heap.h"
#include "runtimes/torch/module.h"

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
	python->has_greenlets |= !strcmp(name, "greenlet");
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

void pytrace__look(struct pytrace *python)
{
	if (!python->runtime.address)
		return;
	look_at_imports(python);
	pytrace__watch_for_compiler(python);
}

void pytrace__forget_imports(struct pytrace *python)
{
	python->compiler.dynamo = (struct dynamo){ 0 };
	python->modules = python->modules_counted = 0;
	python->has_greenlets = false;
}
