/* Searches the target's heap for what exists already: the user's functions, pipelines, modules. */
#include "pytrace/pytrace.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "cpython/values.h"

#define DECLARED_MAX 1000 /* a glob's further functions get their rows as they run */

static bool is_in_scope(const char *module, void *context)
{
	struct pytrace *python = context;
	bool any = false;

	array__for_each(pattern, &python->patterns.list) {
		if (pattern__names_module(pattern, module))
			any = pattern->scope_seen = true;
	}
	return any;
}

/* A function that was named has a row from the start, and one that a glob matches once it runs. */
static void declare_function(const struct py_function_name *name, uint64_t code, void *context)
{
	struct pytrace *python = context;
	const struct pattern *pattern = py_codes__match(&python->calls.codes, name);

	if (pattern && !pattern__is_glob(pattern) && !pattern->namer)
		label__row(py_codes__label(&python->calls.codes, pattern, name, code), NULL);
	else if (pattern && python->declared++ < DECLARED_MAX)
		py_codes__label(&python->calls.codes, pattern, name, code);
	else if (pattern)
		python->undeclared++;
}

/* Native code has no frames. Says how to name it instead, if that is what the pattern leads to. */
static void explain_if_compiled(const struct py_runtime *py, struct pattern *pattern)
{
	const uint64_t object = py_functions__follow(py, pattern->scope, pattern->name);
	const char *dot = strrchr(pattern->name, '.'), *name = dot ? dot + 1 : pattern->name;
	char type[PY_NAME_MAX], file[PY_NAME_MAX] = "";
	bool is_cython;

	if (!py_type__name(py, py__type_of(py, object), type, sizeof(type)))
		return;
	is_cython = strstr(type, "cython_function");
	if (pattern->hint || !(is_cython || strstr(type, "builtin_function") ||
			       strstr(type, "method_descriptor") || strstr(type, "nb_")))
		return;
	if (!py_str__read(py, py_module__get(py, pattern->scope, "__file__"), file, sizeof(file)) ||
	    !text__ends(file, ".so"))
		file[0] = '\0';
	if (asprintf(&pattern->hint,
		     "is compiled%s, and has no Python frames; time it with --native '%s%s%s%s%s'",
		     is_cython ? " by Cython" : "", basename(file), file[0] ? ":" : "",
		     is_cython ? "__pyx_pw_*[0-9]" : "*", name, is_cython ? "" : "*") < 0)
		pattern->hint = NULL;
}

/* The user may know a function by another name than its definition's: inherited, or re-exported. */
static void resolve_alias(struct pytrace *python, struct pattern *pattern)
{
	struct py_function_name name;
	char *scope, *qualname;
	uint64_t code;

	/* Until the script runs, __main__ is there and says nothing. */
	if (strcmp(pattern->scope, "__main__") != 0 &&
	    py_dict__get(&python->runtime, py_heap__modules(&python->runtime), pattern->scope))
		pattern->scope_seen = true;
	code = py_functions__resolve(&python->runtime, pattern->scope, pattern->name, &name);
	if (!code) {
		explain_if_compiled(&python->runtime, pattern);
		return;
	}
	scope = strdup(name.module);
	qualname = strdup(name.qualname);
	if (!scope || !qualname) {
		free(scope);
		free(qualname);
		return;
	}
	if (strcmp(qualname, pattern->name) != 0)
		stats__note(python->stages.stats,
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

/* Returns whether it got through the heap. */
static bool find_functions(void *context)
{
	struct pytrace *python = context;
	const struct py_function_search search = { is_in_scope, declare_function, python };

	return py_functions__search(&python->runtime, &search);
}

static void survey_functions(struct pytrace *python)
{
	/* On 3.10 only this search finds out the qualified names of the functions that are sampled.
	 */
	if (!python->patterns.list.count &&
	    (python->runtime.layout->probe.code_qualname || !python->demand.samples))
		return;
	if (!find_functions(python))
		stats__note(
			python->stages.stats,
			"the heap is too large to search for functions; those that were missed count from their next call");
	array__for_each(pattern, &python->patterns.list) {
		process__begin_caching(python->runtime.process);
		if (!pattern->matched && pattern->need != PATTERN_OFFERED)
			resolve_alias(python, pattern);
		process__end_caching(python->runtime.process);
	}
}

enum instance_kind {
	INSTANCE_OTHER = 1,
	INSTANCE_PIPELINE,
	INSTANCE_MODULE,
};

struct survey {
	struct pytrace *python;
	struct map kinds;     /* by type: the answer for most objects, without another read */
	struct map pipelines; /* a set */
};

static enum instance_kind kind_of(struct survey *survey, uint64_t object, uint64_t type)
{
	struct pytrace *python = survey->python;
	uintptr_t kind = (uintptr_t)map__get_id(&survey->kinds, type);
	struct receiver self;

	if (kind)
		return kind;
	self = receiver__read(&python->runtime, object);
	kind = INSTANCE_OTHER;
	if (classes__find(&python->stages.pipelines.classes, &self))
		kind = INSTANCE_PIPELINE;
	else if (python->has_torch && module_tree__class(&python->calls.modules.tree, &self))
		kind = INSTANCE_MODULE;
	map__put_id(&survey->kinds, type, (void *)kind);
	return kind;
}

static void survey_object(uint64_t object, uint64_t type, void *context)
{
	struct survey *survey = context;
	struct pytrace *python = survey->python;
	const enum instance_kind kind = kind_of(survey, object, type);

	if (kind != INSTANCE_OTHER) { /* a model that generates is both */
		const struct receiver self = receiver__read(&python->runtime, object);

		module_tree__add(&python->calls.modules.tree, &self);
	}
	if (kind == INSTANCE_PIPELINE && map__count(&survey->pipelines) < PIPELINES_MAX &&
	    !map__get_id(&survey->pipelines, object)) {
		map__put_id(&survey->pipelines, object, (void *)object);
	}
}

static bool adopt_pipeline(void *object, void *context)
{
	struct pytrace *python = context;

	python->pipelines_found += stages__adopt(&python->stages, (uintptr_t)object);
	return false;
}

static void survey_instances(struct pytrace *python)
{
	struct module_tree *tree = &python->calls.modules.tree;
	struct survey survey = { python };

	py_heap__for_each(&python->runtime, survey_object, &survey);
	map__clear(&survey.kinds, NULL);
	python->pipelines_found = 0;
	map__filter(&survey.pipelines, adopt_pipeline, python);
	py_calls__refresh(&python->calls);
	module_tree__refresh(tree, 0);
	python->modules_found = map__count(&tree->nodes);
	if (python->pipelines_found)
		pytrace__expect(python, python->stages.framework);
}

void pytrace__survey(struct pytrace *python)
{
	if (!python->runtime.address)
		return;
	pytrace__look(python);
	survey_functions(python);
	if (py_engine__can_probe(python->engine) && (python->demand.instances || python->searches))
		survey_instances(python);
}

uint64_t pytrace__tend(struct pytrace *python)
{
	if (python->attached)
		gil_holders__tend(&python->gil_holders);
	py_engine__offer_search(python->engine, find_functions, python);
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
