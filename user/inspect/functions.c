/*
 * The compiled functions. Dynamo rewrites a function's code to call globals that it has made: one
 * for each graph, and after a graph break one that resumes, which is compiled in its turn.
 */
#include "inspect/inspector.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "inspect/constants.h"
#include "presets/pattern.h"

#define GRAPH_PREFIX "__compiled_fn"
#define RESUME_PREFIX "__resume_at"
#define NESTING_MAX 64 /* what lies deeper begins a tree of its own */

struct function {
	uint64_t code;
	struct py_objects compiled;
	struct py_objects resumes;
	uint64_t global; /* of a resume function: the name by which rewritten code calls it, or 0 */
	bool described;
};

struct walk {
	struct inspector *inspector;
	const struct py_runtime *py;
	struct map functions;  /* by code, in the order of compiling */
	const char *selection; /* may be NULL */
	json_t *roots;
	bool takes_resumes;
};

static void add_once(struct py_objects *objects, uint64_t object)
{
	uint64_t *slot;

	array__for_each(other, objects) {
		if (*other == object)
			return;
	}
	slot = array__add(objects);
	if (slot)
		*slot = object;
}

static struct function *function_of(struct walk *walk, uint64_t code)
{
	struct function *function =
		map__get_id(&walk->functions, code)
			?: map__add_id(&walk->functions, code, sizeof(*function));

	if (function)
		function->code = code;
	return function;
}

/* --- An entry --- */

struct global_search {
	const struct py_runtime *py;
	const char *name;
	uint64_t value;
};

static bool look_in_module(const char *name, uint64_t module, void *context)
{
	struct global_search *search = context;

	search->value = py_object__get(search->py, module, search->name);
	return !search->value;
}

/* Dynamo's globals have unique names, so if `globals` is unknown, every module is searched. */
static uint64_t find_global(const struct py_runtime *py, uint64_t globals, const char *name)
{
	struct global_search search = { py, name, py_dict__get(py, globals, name) };

	if (!globals)
		py_dict__for_each(py, py_heap__modules(py), look_in_module, &search);
	return search.value;
}

static void take_resume(struct walk *walk, uint64_t code, uint64_t global, struct function *caller)
{
	struct function *resume =
		definition__is_resume(walk->py, code) ? function_of(walk, code) : NULL;

	if (!resume)
		return;
	add_once(&caller->resumes, code);
	resume->global = resume->global ?: global;
}

static void take_resumes(struct walk *walk, struct py_objects candidates, uint64_t global,
			 struct function *caller)
{
	array__for_each(candidate, &candidates)
		take_resume(walk, *candidate, global, caller);
	array__free(&candidates);
}

/* A global holds the resume function, or a factory that has its code in a cell. */
static void take_global(struct walk *walk, uint64_t name, uint64_t value, struct function *caller)
{
	const struct py_runtime *py = walk->py;

	if (py__type_of(py, value) != py->function_type)
		return;
	if (definition__is_resume(py, py_function__code(py, value)))
		take_resume(walk, py_function__code(py, value), name, caller);
	else
		take_resumes(walk, py_function__closure(py, value), name, caller);
}

static json_t *describe_graphs(struct walk *walk, const struct cache_entry *entry,
			       const char *backend, struct function *function)
{
	const struct py_runtime *py = walk->py;
	const uint64_t globals =
		py_dict__get(py, py_object__value(py, entry->guard_manager, "global_scope"), "G");
	struct py_objects names =
		py_sequence__items(py, py__field(py, entry->code, py->layout->probe.code_names));
	json_t *graphs = json_array(), *graph;
	char name[PY_NAME_MAX];

	array__for_each(str, &names) {
		if (!inspector__may_go_on(walk->inspector) ||
		    !py_str__read(py, *str, name, sizeof(name)))
			continue;
		if (text__begins(name, RESUME_PREFIX))
			take_global(walk, *str, find_global(py, globals, name), function);
		if (!text__begins(name, GRAPH_PREFIX))
			continue;
		graph = graph__describe(walk->inspector, find_global(py, globals, name), backend);
		json__put(graph, "name", inspector__lines(walk->inspector, name));
		json__add(graphs, graph);
	}
	array__free(&names);
	take_resumes(walk,
		     py_sequence__items(py, py__field(py, entry->code, py->layout->code_consts)), 0,
		     function);
	return graphs;
}

static json_t *describe_entry(struct walk *walk, const struct cache_entry *entry,
			      struct function *function, const struct map *literals)
{
	json_t *backend = inspector__attribute(walk->inspector, entry->backend, "compiler_name");
	json_t *out = json_object();
	char id[48];

	snprintf(id, sizeof(id), "%" PRIu64 "/%" PRIu64, entry->frame_id, entry->attempt);
	json__put(out, "id", entry->has_id ? json_string(id) : NULL);
	guards__describe(walk->inspector, entry->guard_manager, entry->has_id ? id : NULL, out);
	if (!walk->inspector->brief)
		json__put(out, "decompiled",
			  code__decompile(walk->inspector, entry->code, literals));
	json__put(out, "graphs",
		  describe_graphs(walk, entry, json_string_value(backend), function));
	json_decref(backend);
	return out;
}

/* --- A function --- */

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than NESTING_MAX */
static json_t *describe_function(struct walk *walk, struct function *function, int nesting)
{
	json_t *out, *entries, *resumes;
	struct map literals = { NULL };
	struct cache_entries cache;

	if (!function || function->described || nesting == NESTING_MAX ||
	    !inspector__may_go_on(walk->inspector))
		return NULL;
	function->described = true;
	out = definition__describe(walk->inspector, function->code);
	if (definition__is_resume(walk->py, function->code))
		json__put(out, "called_as", inspector__str(walk->inspector, function->global));
	constant__find_literals(walk->inspector, function->code, &literals);
	cache = cache_entries__find(walk->inspector, function->code, &function->compiled);
	entries = json_array();
	array__for_each(entry, &cache)
		json__add(entries, describe_entry(walk, entry, function, &literals));
	array__free(&cache);
	map__clear(&literals, NULL);
	json__put(out, "entries", entries);
	resumes = json_array();
	array__for_each(code, &function->resumes)
		json__add(resumes, describe_function(walk, function_of(walk, *code), nesting + 1));
	json__put(out, "resumes", resumes);
	return out;
}

/* --- All functions --- */

/* An item of orig_code_map. The key is the address of the rewritten code. */
static bool take_compiled(uint64_t key, uint64_t original, void *context)
{
	struct walk *walk = context;
	const struct py_runtime *py = walk->py;
	struct function *function;
	uint64_t compiled;

	if (py_int__read(py, key, &compiled) && py__type_of(py, compiled) == py->code_type &&
	    py__type_of(py, original) == py->code_type && (function = function_of(walk, original)))
		add_once(&function->compiled, compiled);
	return inspector__may_go_on(walk->inspector);
}

/* The selection may leave out any classes and functions that a name begins with. */
static bool is_selected(const struct walk *walk, uint64_t code)
{
	struct py_function_name name;
	const char *part = name.qualname;

	if (!walk->selection || !py_code__qualname(walk->py, code, &name))
		return !walk->selection;
	while (!glob__matches(walk->selection, part)) {
		if (!(part = strchr(part, '.')))
			return false;
		part++;
	}
	return true;
}

static bool describe_root(uint64_t key, uint64_t original, void *context)
{
	struct walk *walk = context;

	if ((walk->takes_resumes || !definition__is_resume(walk->py, original)) &&
	    is_selected(walk, original))
		json__add(walk->roots,
			  describe_function(walk, map__get_id(&walk->functions, original), 0));
	return true;
}

static void free_function(void *value)
{
	struct function *function = value;

	array__free(&function->compiled);
	array__free(&function->resumes);
	free(function);
}

json_t *functions__describe(struct inspector *inspector, uint64_t utils, const char *selection)
{
	const struct py_runtime *py = inspector->py;
	const uint64_t originals =
		py_object__get(py, py_object__get(py, utils, "orig_code_map"), "values");
	struct walk walk = { inspector, py, .selection = selection };

	if (py_dict__for_each_pair(py, originals, take_compiled, &walk)) {
		walk.roots = json_array();
		py_dict__for_each_pair(py, originals, describe_root, &walk);
		walk.takes_resumes = true; /* resume functions that no entry has led to */
		py_dict__for_each_pair(py, originals, describe_root, &walk);
	}
	map__clear(&walk.functions, free_function);
	return walk.roots;
}
