/*
 * Describes what a backend made of one graph. A backend returns a function, with the graph
 * somewhere in the wrappers and closures beneath it. We search those breadth first.
 */
#include "inspect/inspector.h"

#include <string.h>

#include "cpython/functions.h"

#define OBJECTS_MAX 4096
#define GENERATED_PACKAGE "torch._inductor.runtime.compile_tasks"
#define MAGI_PREFIX "Athena_CUDAGraph_"

struct found {
	uint64_t module;   /* a torch.fx.GraphModule */
	uint64_t inductor; /* a CompiledFxGraph */
	uint64_t magi;
};

struct search {
	const struct py_runtime *py;
	struct map seen;
	struct py_objects queue;
	struct found found;
	bool is_original; /* found.module is Dynamo's original, not one derived from it */
};

static bool enqueue(const char *name, uint64_t object, void *context)
{
	struct search *search = context;
	uint64_t *slot = NULL;

	if (object && search->queue.count < OBJECTS_MAX && !map__get_id(&search->seen, object) &&
	    map__put_id(&search->seen, object, search))
		slot = array__add(&search->queue);
	if (slot)
		*slot = object;
	return true;
}

static void open_function(struct search *search, uint64_t function)
{
	const struct py_runtime *py = search->py;
	const uint64_t globals = py__field(py, function, py->layout->probe.function_globals);
	struct py_objects cells = py_function__closure(py, function);

	array__for_each(cell, &cells)
		enqueue(NULL, *cell, search);
	array__free(&cells);
	if (!py_dict__get(py, globals, "__spec__")) /* generated code keeps its captures there */
		py_dict__for_each(py, globals, enqueue, search);
}

static void take_module(struct search *search, uint64_t module)
{
	if (search->is_original || !py_object__get(search->py, module, "_graph"))
		return;
	search->is_original = py_object__get(search->py, module, "compile_subgraph_reason");
	if (search->is_original || !search->found.module)
		search->found.module = module;
}

static void visit(struct search *search, uint64_t object)
{
	const struct py_runtime *py = search->py;

	if (py__is(py, object, PY_TYPE_TYPE)) { /* with gradients, a class has the graph */
		enqueue(NULL, py_object__get(py, object, "compiled_fw"), search);
	} else if (py__has_type(py, object, "method") ||
		   py__has_type(py, object, "builtin_function_or_method")) {
		enqueue(NULL, py__field(py, object, py->layout->method_self), search);
	} else if (py__has_type(py, object, "CompiledFxGraph")) {
		search->found.inductor = search->found.inductor ?: object;
	} else if (py__type_of(py, object) == py->function_type) {
		open_function(search, object);
		py_object__for_each(py, object, enqueue, search);
	} else if (py_object__get(py, object, "optimized_call") &&
		   py_object__get(py, object, "graph_module")) {
		search->found.magi = object;
	} else if (py_object__get(py, object, "_modules")) {
		take_module(search, object);
	} else if (!py__has_type(py, object, "module")) {
		enqueue(NULL, py_functions__unwrap(py, object), search);
		py_object__for_each(py, object, enqueue, search);
	}
}

static struct found search_from(struct inspector *inspector, uint64_t callable)
{
	struct search search = { inspector->py };
	const struct found *found = &search.found;

	enqueue(NULL, callable, &search);
	for (size_t next = 0; next < search.queue.count && inspector__may_go_on(inspector);
	     next++) {
		visit(&search, search.queue.items[next]);
		if (found->magi || (found->inductor && search.is_original))
			break;
	}
	map__clear(&search.seen, NULL);
	array__free(&search.queue);
	return search.found;
}

/* Inductor imports its generated source as a module that is named for the key. */
static json_t *find_path(struct inspector *inspector, const json_t *key)
{
	char module[PY_NAME_MAX];

	snprintf(module, sizeof(module), GENERATED_PACKAGE ".%s", json_string_value(key) ?: "");
	return inspector__str(inspector, py_module__get(inspector->py, module, "__file__"));
}

static void describe_code(struct inspector *inspector, uint64_t module, json_t *out)
{
	json__put(out, "fx_code", inspector__attribute(inspector, module, "_code"));
	json__put(out, "readable", graph__readable(inspector, module));
}

static void describe_inductor(struct inspector *inspector, uint64_t graph, json_t *out)
{
	static const char *const members[][2] = {
		{ "post_grad_graph", "inductor_post_grad_graph_str" },
		{ "runnable_graph", "runnable_graph_str" },
		{ "cache_key", "cache_key" },
		{ "fx_graph_cache_key", "_fx_graph_cache_key" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		json__put(out, members[i][0],
			  inspector__attribute(inspector, graph, members[i][1]));
	json__put(out, "generated_path", find_path(inspector, json_object_get(out, "cache_key")));
	if (inspector->generated)
		json__put(out, "generated_source",
			  inspector__attribute(inspector, graph, "source_code"));
}

static bool is_wrapped_for(const struct py_runtime *py, uint64_t callable, const char *prefix)
{
	const uint64_t qualname =
		py__type_of(py, callable) == py->function_type
			? py__field(py, callable, py->layout->probe.function_qualname)
			: py_object__get(py, callable, "__qualname__");
	char name[PY_NAME_MAX];

	return py_str__read(py, qualname, name, sizeof(name)) &&
	       !strncmp(name, prefix, strlen(prefix));
}

struct split_graph {
	struct inspector *inspector;
	uint64_t whole;
	json_t *subgraphs;
	bool piecewise;
};

/*
 * A compiled subgraph has an attribute of the same name as its module. The others split the graph.
 */
static bool add_subgraph(const char *name, uint64_t module, void *context)
{
	struct split_graph *split = context;
	struct inspector *inspector = split->inspector;
	const uint64_t compiled = py_object__get(inspector->py, split->whole, name);
	uint64_t inductor;
	json_t *out;

	if (strncmp(name, "submod_", strlen("submod_")) != 0)
		return true;
	split->piecewise |= is_wrapped_for(inspector->py, compiled, MAGI_PREFIX "piecewise");
	out = json_pack("{s:o?, s:b}", "name", inspector__lines(inspector, name), "splitting",
			!compiled);
	describe_code(inspector, module, out);
	inductor = compiled ? search_from(inspector, compiled).inductor : 0;
	if (inductor) /* else its backend is eager */
		describe_inductor(inspector, inductor, out);
	json__add(split->subgraphs, out);
	return inspector__may_go_on(inspector);
}

static void describe_magi(struct inspector *inspector, uint64_t magi, json_t *out)
{
	const struct py_runtime *py = inspector->py;
	struct split_graph split = { inspector, py_object__value(py, magi, "optimized_call"),
				     json_array() };
	const bool whole = py_dict__for_each(py, py_object__get(py, split.whole, "_modules"),
					     add_subgraph, &split);
	/* A wrapper for a CUDA graph has a copy of the module's attributes, from before it had
	 * code. */
	const uint64_t module =
		py_object__get(py, py_object__get(py, split.whole, "_graph"), "_owning_module");
	const char *mode = whole ? "NONE" : NULL;

	if (is_wrapped_for(py, split.whole, MAGI_PREFIX "full"))
		mode = "FULL";
	else if (split.piecewise)
		mode = "PIECEWISE";
	json__put(out, "cuda_graph_mode", mode ? json_string(mode) : NULL);
	json__put(out, "split_graph", graph__readable(inspector, module));
	json__put(out, "subgraphs", whole ? json_incref(split.subgraphs) : NULL);
	json_decref(split.subgraphs);
}

json_t *graph__describe(struct inspector *inspector, uint64_t callable, const char *backend)
{
	struct found found = search_from(inspector, callable);
	json_t *out = json_object();

	if (found.magi) {
		found.module = py_object__get(inspector->py, found.magi, "graph_module");
		backend = "MagiCompiler";
	} else if (found.inductor) {
		backend = "inductor";
	}
	json__put(out, "backend", backend ? json_string(backend) : NULL);
	if (inspector->brief)
		return out;
	describe_code(inspector, found.module, out);
	if (found.magi)
		describe_magi(inspector, found.magi, out);
	else if (backend && !strcmp(backend, "inductor"))
		describe_inductor(inspector, found.inductor, out);
	return out;
}
