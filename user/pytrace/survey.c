#include "pytrace/survey.h"

#include <string.h>

#include "base/text.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "cpython/values.h"

#define DECLARED_MAX 1000 /* a glob's further functions get their rows as they run */

static bool is_in_scope(const char *module, void *context)
{
	const struct py_codes *codes = &((struct survey *)context)->calls->codes;
	bool any = false;

	array__for_each(pattern, &codes->patterns->list) {
		if (pattern__names_module(pattern, module))
			any = pattern->scope_seen = true;
	}
	return any;
}

/* A function that was named has a row from the start, and one that a glob matches once it runs. */
static void declare_function(const struct py_function_name *name, uint64_t code, void *context)
{
	struct survey *survey = context;
	struct py_codes *codes = &survey->calls->codes;
	const struct pattern *pattern = py_codes__match(codes, name);

	if (pattern && !pattern__is_glob(pattern) && !pattern->namer)
		label__row(py_codes__label(codes, pattern, name, code), NULL);
	else if (pattern && survey->declared++ < DECLARED_MAX)
		py_codes__label(codes, pattern, name, code);
	else if (pattern)
		survey->undeclared++;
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
static void resolve_alias(struct survey *survey, const struct py_runtime *py,
			  struct pattern *pattern)
{
	struct py_function_name name;
	char *scope, *qualname;
	uint64_t code;

	/* Until the script runs, __main__ is there and says nothing. */
	if (strcmp(pattern->scope, "__main__") != 0 &&
	    py_dict__get(py, py_heap__modules(py), pattern->scope))
		pattern->scope_seen = true;
	code = py_functions__resolve(py, pattern->scope, pattern->name, &name);
	if (!code) {
		explain_if_compiled(py, pattern);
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
		stats__note(survey->stages->stats,
			    "%s is defined as %s:%s; all calls of that are counted",
			    pattern->option, scope, qualname);
	free(pattern->scope);
	if (pattern->label)
		free(pattern->name);
	else
		pattern->label = pattern->name;
	pattern->scope = scope;
	pattern->name = qualname;
	declare_function(&name, code, survey);
}

bool survey__find_functions(struct survey *survey)
{
	const struct py_function_search search = { is_in_scope, declare_function, survey };

	return py_functions__search(survey->calls->codes.py, &search);
}

void survey__resolve_patterns(struct survey *survey)
{
	const struct py_codes *codes = &survey->calls->codes;

	if (!survey__find_functions(survey))
		stats__note(
			survey->stages->stats,
			"the heap is too large to search for functions; those that were missed count from their next call");
	array__for_each(pattern, &codes->patterns->list) {
		process__begin_caching(codes->py->process);
		if (!pattern->matched && pattern->need != PATTERN_OFFERED)
			resolve_alias(survey, codes->py, pattern);
		process__end_caching(codes->py->process);
	}
}

enum instance_kind {
	INSTANCE_OTHER = 1,
	INSTANCE_PIPELINE,
	INSTANCE_MODULE,
};

struct instance_search {
	const struct py_runtime *py;
	struct classes *classes;
	struct module_tree *tree;
	bool with_modules;
	struct map kinds;     /* by type: the answer for most objects, without another read */
	struct map pipelines; /* their addresses, each as its own value */
};

static enum instance_kind kind_of(struct instance_search *search, uint64_t object, uint64_t type)
{
	uintptr_t kind = (uintptr_t)map__get_id(&search->kinds, type);
	struct receiver self;

	if (kind)
		return kind;
	self = receiver__read(search->py, object);
	kind = INSTANCE_OTHER;
	if (classes__find(search->classes, &self))
		kind = INSTANCE_PIPELINE;
	else if (search->with_modules && module_tree__class(search->tree, &self))
		kind = INSTANCE_MODULE;
	map__put_id(&search->kinds, type, (void *)kind);
	return kind;
}

static void visit_object(uint64_t object, uint64_t type, void *context)
{
	struct instance_search *search = context;
	const enum instance_kind kind = kind_of(search, object, type);

	if (kind != INSTANCE_OTHER) { /* a model that generates is both */
		const struct receiver self = receiver__read(search->py, object);

		module_tree__add(search->tree, &self);
	}
	if (kind == INSTANCE_PIPELINE && map__count(&search->pipelines) < PIPELINES_MAX &&
	    !map__get_id(&search->pipelines, object))
		map__put_id(&search->pipelines, object, (void *)object);
}

void survey__find_instances(struct survey *survey, bool with_modules)
{
	struct py_calls *calls = survey->calls;
	struct instance_search search = { calls->codes.py, &survey->stages->pipelines.classes,
					  &calls->modules.tree, with_modules };

	py_heap__for_each(search.py, visit_object, &search);
	survey->pipelines = 0;
	map__for_each(void, object, &search.pipelines)
		survey->pipelines += stages__adopt(survey->stages, (uintptr_t)object);
	map__clear(&search.kinds, NULL);
	map__clear(&search.pipelines, NULL);
	py_calls__refresh(calls);
	module_tree__refresh(search.tree, 0);
	survey->modules = map__count(&search.tree->nodes);
	map__for_each(const struct module_node, node, &search.tree->nodes)
		survey->has_model |= node->parent != 0;
}
