#include "cpython/functions.h"

#include <string.h>

#include "base/array.h"
#include "cpython/heap.h"
#include "cpython/stacks.h"

#define NESTING_MAX 16
#define CONSTANTS_IN_ALL_MAX (1 << 22)
#define WRAPPERS_MAX 16

struct searcher {
	const struct py_runtime *py;
	const struct py_function_search *search;
	struct py_function_name name;
	uint64_t globals; /* those that name.module came from */
	bool look_inside;
	long budget;
};

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than NESTING_MAX */
static void visit_code(struct searcher *searcher, uint64_t code, int nesting)
{
	const struct py_runtime *py = searcher->py;
	uint64_t constants[64], tuple;
	size_t count;

	if (!py_code__qualname(py, code, &searcher->name))
		return;
	if (py_code__flags(py, code) & PY_CO_OPTIMIZED)
		searcher->search->visit(&searcher->name, searcher->search->context);
	if (!searcher->look_inside || nesting == NESTING_MAX)
		return;
	tuple = py__field(py, code, py->layout->code_consts);
	for (size_t first = 0; searcher->budget > 0; first += count) {
		count = py_tuple__read(py, tuple, first, constants, ARRAY_SIZE(constants));
		if (!count)
			break;
		searcher->budget -= (long)count;
		for (size_t i = 0; i < count; i++)
			visit_code(searcher, constants[i], nesting + 1);
	}
}

static void visit_definition(struct searcher *searcher, uint64_t code, uint64_t globals)
{
	if (globals != searcher->globals) {
		if (!py_code__module(searcher->py, globals, &searcher->name)) {
			searcher->globals = 0;
			return;
		}
		searcher->globals = globals;
		searcher->look_inside = searcher->search->look_inside(searcher->name.module,
								      searcher->search->context);
	}
	if (globals)
		visit_code(searcher, code, 0);
}

static void visit_object(uint64_t object, uint64_t type, void *context)
{
	struct searcher *searcher = context;
	const struct py_runtime *py = searcher->py;

	if (type == py->function_type)
		visit_definition(searcher, py__field(py, object, py->layout->function_code),
				 py__field(py, object, py->layout->function_globals));
}

/* A module that is still running, as a script is, holds the code of all that it will define. */
static void visit_frame(const struct py_frame *frame, void *searcher)
{
	visit_definition(searcher, frame->code, frame->globals);
}

void py_functions__search(const struct py_runtime *py, const struct py_function_search *search)
{
	struct searcher searcher = { .py = py, .search = search, .budget = CONSTANTS_IN_ALL_MAX };

	py_stacks__for_each(py, visit_frame, &searcher);
	py_heap__for_each(py, visit_object, &searcher);
}

/* What a decorator or a descriptor wraps, or 0. */
static uint64_t unwrap(const struct py_runtime *py, uint64_t object)
{
	/* Each keeps its function in the first word after the object header. */
	static const char *const holders[] = { "classmethod", "method", "property",
					       "staticmethod" };
	char type[32];

	if (py_type__name(py, py__type_of(py, object), type, sizeof(type))) {
		for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
			if (!strcmp(type, holders[i]))
				return py__field(py, object, py->layout->probe.object_size);
		}
	}
	return py_object__get(py, object, "__wrapped__");
}

bool py_functions__resolve(const struct py_runtime *py, const char *module, const char *path,
			   struct py_function_name *name)
{
	uint64_t object = py_dict__get(py, py_heap__modules(py), module), inner;
	char part[PY_NAME_MAX];

	while (object && *path) {
		const int length = (int)strcspn(path, ".");

		snprintf(part, sizeof(part), "%.*s", length, path);
		object = py_object__lookup(py, object, part);
		path += length + (path[length] == '.');
	}
	for (int i = 0; i < WRAPPERS_MAX && (inner = unwrap(py, object)); i++)
		object = inner;
	return py__type_of(py, object) == py->function_type &&
	       py_code__module(py, py__field(py, object, py->layout->function_globals), name) &&
	       py_code__qualname(py, py__field(py, object, py->layout->function_code), name);
}
