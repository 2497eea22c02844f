/*
 * The compiled functions. Dynamo rewrites a function's code to call globals that it has made: one
 * for each graph, and after a graph break one that resumes, which is compiled in its turn.
 */
#include "inspect/inspector.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/heap.h"
#include "cpython/lines.h"
#include "target/source.h"

#define GRAPH_PREFIX "__compiled_fn"
#define RESUME_PREFIX "__resume_at"
#define RESUME_NAME "torch_dynamo_resume_in"
#define NESTING_MAX 64 /* what lies deeper begins a tree of its own */

struct function {
	uint64_t code;
	struct py_objects compiled;
	struct py_objects resumes;
	bool described;
};

struct walk {
	struct inspector *inspector;
	const struct py_runtime *py;
	struct map functions; /* by code, in the order of compiling */
	json_t *roots;
	bool takes_resumes;
};

static bool begins(const struct py_runtime *py, uint64_t str, const char *prefix)
{
	char text[PY_NAME_MAX];

	return py_str__read_beginning(py, str, text, sizeof(text)) &&
	       !strncmp(text, prefix, strlen(prefix));
}

static bool is_resume(const struct py_runtime *py, uint64_t code)
{
	return py__type_of(py, code) == py->code_type &&
	       begins(py, py__field(py, code, py->layout->probe.code_name), RESUME_NAME);
}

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

static void take_resumes(const struct py_runtime *py, struct py_objects candidates,
			 struct function *function)
{
	array__for_each(candidate, &candidates) {
		if (is_resume(py, *candidate))
			add_once(&function->resumes, *candidate);
	}
	array__free(&candidates);
}

/* Finds the resume code in a global, which is the resume function or a factory for it. */
static void take_resume(const struct py_runtime *py, uint64_t global, struct function *function)
{
	const uint64_t code = py__field(py, global, py->layout->probe.function_code);

	if (py__type_of(py, global) != py->function_type)
		return;
	if (is_resume(py, code))
		add_once(&function->resumes, code);
	else
		take_resumes(py, py_function__closure(py, global), function);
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
			take_resume(py, find_global(py, globals, name), function);
		if (!text__begins(name, GRAPH_PREFIX))
			continue;
		graph = graph__describe(walk->inspector, find_global(py, globals, name), backend);
		json__put(graph, "name", inspector__lines(walk->inspector, name));
		json__add(graphs, graph);
	}
	array__free(&names);
	take_resumes(py,
		     py_sequence__items(py, py__field(py, entry->code, py->layout->code_consts)),
		     function);
	return graphs;
}

static json_t *describe_entry(struct walk *walk, const struct cache_entry *entry,
			      struct function *function)
{
	json_t *backend = inspector__attribute(walk->inspector, entry->backend, "compiler_name");
	json_t *out = json_object();
	char id[48];

	snprintf(id, sizeof(id), "%" PRIu64 "/%" PRIu64, entry->frame_id, entry->attempt);
	json__put(out, "id", entry->has_id ? json_string(id) : NULL);
	guards__describe(walk->inspector, entry->guard_manager, entry->has_id ? id : NULL, out);
	json__put(out, "graphs",
		  describe_graphs(walk, entry, json_string_value(backend), function));
	json_decref(backend);
	return out;
}

/* --- A function --- */

static bool stack_has_line(const struct py_runtime *py, uint64_t stack, const char *file,
			   uint32_t line)
{
	struct py_objects frames = py_sequence__items(py, stack);
	char other_file[PY_NAME_MAX];
	uint64_t other_line;
	bool found = false;

	array__for_each(frame, &frames) {
		found = found ||
			(py_int__read(py, py_object__value(py, *frame, "lineno"), &other_line) &&
			 other_line == line &&
			 py_str__read(py, py_object__value(py, *frame, "filename"), other_file,
				      sizeof(other_file)) &&
			 !strcmp(other_file, file));
	}
	array__free(&frames);
	return found;
}

/* The reasons for a graph break, or NULL. A resume function's first line is that of its break. */
static json_t *describe_breaks(struct inspector *inspector, const char *file, uint32_t line)
{
	const struct py_runtime *py = inspector->py;
	json_t *reasons = NULL, *known = json_object(), *reason;

	array__for_each(each, &inspector->breaks) {
		if (!inspector__may_go_on(inspector) ||
		    !stack_has_line(py, py_object__value(py, *each, "user_stack"), file, line) ||
		    !(reason = inspector__without_values(
			      inspector, py_object__value(inspector->py, *each, "reason"))))
			continue;
		if (!json_object_get(known, json_string_value(reason)))
			json_array_append(reasons = reasons ?: json_array(), reason);
		json_object_set_new(known, json_string_value(reason), reason);
	}
	json_decref(known);
	return reasons;
}

static json_t *describe_definition(struct inspector *inspector, uint64_t code)
{
	const struct py_runtime *py = inspector->py;
	const uint32_t line = py__int(py, code, py->layout->probe.code_first_line);
	struct py_objects free_names = py_code__free_names(py, code);
	json_t *out = json_object(), *variables = json_array();
	char file[PY_NAME_MAX], *source;
	struct py_function_name name;

	if (!py_code__file(py, code, file, sizeof(file)))
		file[0] = '\0';
	json__put(out, "name",
		  inspector__lines(inspector,
				   py_code__qualname(py, code, &name) ? name.qualname : NULL));
	json__put(out, "file", inspector__lines(inspector, file));
	json__put(out, "line", json_integer(line));
	if (is_resume(py, code)) {
		json__put(out, "graph_breaks", describe_breaks(inspector, file, line));
	} else {
		source = source__read(py->process, file, line, py_code__last_line(py, code));
		json__put(out, "source", inspector__lines(inspector, source));
		free(source);
	}
	array__for_each(variable, &free_names)
		json__add(variables, inspector__str(inspector, *variable));
	json__put(out, "free_variables", variables);
	array__free(&free_names);
	return out;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than NESTING_MAX */
static json_t *describe_function(struct walk *walk, struct function *function, int nesting)
{
	json_t *out, *entries, *resumes;
	struct cache_entries cache;

	if (!function || function->described || nesting == NESTING_MAX ||
	    !inspector__may_go_on(walk->inspector))
		return NULL;
	function->described = true;
	out = describe_definition(walk->inspector, function->code);
	cache = cache_entries__find(walk->inspector, function->code, &function->compiled);
	entries = json_array();
	array__for_each(entry, &cache)
		json__add(entries, describe_entry(walk, entry, function));
	array__free(&cache);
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

static bool describe_root(uint64_t key, uint64_t original, void *context)
{
	struct walk *walk = context;

	if (walk->takes_resumes || !is_resume(walk->py, original))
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

json_t *functions__describe(struct inspector *inspector, uint64_t utils)
{
	const struct py_runtime *py = inspector->py;
	const uint64_t originals =
		py_object__get(py, py_object__get(py, utils, "orig_code_map"), "values");
	struct walk walk = { inspector, py };

	if (py_dict__for_each_pair(py, originals, take_compiled, &walk)) {
		walk.roots = json_array();
		py_dict__for_each_pair(py, originals, describe_root, &walk);
		walk.takes_resumes = true; /* resume functions that no entry has led to */
		py_dict__for_each_pair(py, originals, describe_root, &walk);
	}
	map__clear(&walk.functions, free_function);
	return walk.roots;
}
