#include "cpython/functions.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "cpython/heap.h"
#include "cpython/stacks.h"
#include "cpython/values.h"

#define NESTING_MAX 16
#define CONSTANTS_IN_ALL_MAX (1 << 22)
#define QUALNAMES_MAX (1 << 18)

struct searcher {
	const struct py_runtime *py;
	const struct py_function_search *search;
	struct py_function_name name;
	uint64_t globals; /* those that name.module came from */
	bool look_inside;
	long budget;
	struct map seen; /* the code within one definition: false constants may lead back to it */
};

/* On 3.10, what is before a code object's name in its qualname has to be found out, and kept. */
static void qualify(struct searcher *searcher, uint64_t code, const char *scope)
{
	struct map *qualnames = searcher->py->qualnames;
	char *qualname = searcher->name.qualname, *whole;

	if (searcher->py->layout->probe.code_qualname || strchr(qualname, '.') || !scope[0] ||
	    asprintf(&whole, "%s%s", scope, qualname) < 0)
		return;
	snprintf(qualname, PY_NAME_MAX, "%s", whole);
	if (qualnames)
		free(map__take_id(qualnames, code));
	if (!qualnames || map__count(qualnames) >= QUALNAMES_MAX ||
	    !map__put_id(qualnames, code, whole))
		free(whole);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than NESTING_MAX */
static void visit_code(struct searcher *searcher, uint64_t code, const char *scope, int nesting)
{
	const struct py_runtime *py = searcher->py;
	char inner_scope[PY_NAME_MAX + sizeof(".<locals>.")] = "";
	uint64_t constants[64], tuple;
	bool is_function;
	size_t count;

	if (map__get_id(&searcher->seen, code) || !py_code__qualname(py, code, &searcher->name))
		return;
	qualify(searcher, code, scope);
	is_function = py_code__flags(py, code) & PY_CO_OPTIMIZED;
	if (is_function)
		searcher->search->visit(&searcher->name, code, searcher->search->context);
	if (!searcher->look_inside || nesting == NESTING_MAX ||
	    !map__put_id(&searcher->seen, code, searcher))
		return;
	if (strcmp(searcher->name.qualname, "<module>") != 0)
		snprintf(inner_scope, sizeof(inner_scope), "%s.%s", searcher->name.qualname,
			 is_function ? "<locals>." : "");
	tuple = py__field(py, code, py->layout->code_consts);
	for (size_t first = 0; searcher->budget > 0; first += count) {
		count = py_tuple__read(py, tuple, first, constants, ARRAY_SIZE(constants));
		if (!count)
			break;
		searcher->budget -= (long)count;
		for (size_t i = 0; i < count; i++)
			visit_code(searcher, constants[i], inner_scope, nesting + 1);
	}
}

static void visit_definition(struct searcher *searcher, uint64_t code, uint64_t globals,
			     const char *scope)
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
		visit_code(searcher, code, scope, 0);
	map__clear(&searcher->seen, NULL);
}

/* Reads the qualname up to the name. False if functools.wraps has put another function's there. */
static bool read_scope(const struct py_runtime *py, uint64_t function, char scope[PY_NAME_MAX])
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint64_t code = py__field(py, function, layout->function_code);
	char *dot;

	if (py__field(py, function, layout->function_name) !=
		    py__field(py, code, layout->code_name) ||
	    !py_str__read(py, py__field(py, function, layout->function_qualname), scope,
			  PY_NAME_MAX))
		return false;
	dot = strrchr(scope, '.');
	*(dot ? dot + 1 : scope) = '\0';
	return true;
}

static void visit_object(uint64_t object, uint64_t type, void *context)
{
	struct searcher *searcher = context;
	const struct py_runtime *py = searcher->py;
	const struct py_probe_layout *layout = &py->layout->probe;
	char scope[PY_NAME_MAX];

	scope[0] = '\0';
	if (type == py->function_type && (layout->code_qualname || read_scope(py, object, scope)))
		visit_definition(searcher, py__field(py, object, layout->function_code),
				 py__field(py, object, layout->function_globals), scope);
}

/* A module that is still running, as a script is, holds the code of all that it will define. */
static void visit_stack(const struct py_stack *stack, void *context)
{
	struct searcher *searcher = context;
	const struct py_runtime *py = searcher->py;

	array__for_each(frame, &stack->frames) {
		if (py->layout->probe.code_qualname ||
		    !(py_code__flags(py, frame->code) & PY_CO_OPTIMIZED))
			visit_definition(searcher, frame->code, frame->globals, "");
	}
}

bool py_functions__search(const struct py_runtime *py, const struct py_function_search *search)
{
	struct searcher searcher = { .py = py, .search = search, .budget = CONSTANTS_IN_ALL_MAX };

	py_stacks__for_each(py, visit_stack, &searcher);
	return py_heap__for_each(py, visit_object, &searcher);
}

uint64_t py_functions__unwrap(const struct py_runtime *py, uint64_t object)
{
	/* Each of these types keeps its function in the first word after the object header. */
	static const char *const holders[] = { "classmethod", "functools.partial", "method",
					       "property", "staticmethod" };
	char type[32];

	if (py_type__name(py, py__type_of(py, object), type, sizeof(type))) {
		for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
			if (!strcmp(type, holders[i]))
				return py__field(py, object, py->layout->probe.object_size);
		}
	}
	return py_object__get(py, object, "__wrapped__");
}

size_t py_functions__layers(const struct py_runtime *py, uint64_t callable,
			    uint64_t functions[PY_LAYERS_MAX])
{
	size_t count = 0;

	for (int i = 0; callable && i < PY_LAYERS_MAX;
	     i++, callable = py_functions__unwrap(py, callable)) {
		if (py__type_of(py, callable) == py->function_type)
			functions[count++] = callable;
	}
	return count;
}

bool py_function__is_named(const struct py_runtime *py, uint64_t function, const char *name)
{
	const uint64_t code = py_function__code(py, function);
	char own[PY_NAME_MAX];

	return py_str__read(py, py__field(py, code, py->layout->probe.code_name), own,
			    sizeof(own)) &&
	       !strcmp(own, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than PY_CLOSURE_DEPTH */
static size_t layers_to(const struct py_runtime *py, uint64_t callable, const char *name,
			uint64_t *functions, size_t room, int depth)
{
	uint64_t own[PY_LAYERS_MAX];
	const size_t count = py_functions__layers(py, callable, own);
	struct py_objects cells;
	size_t more = 0;

	if (!count || count > room)
		return 0;
	memcpy(functions, own, count * sizeof(*own));
	if (py_function__is_named(py, own[count - 1], name))
		return count;
	if (depth == PY_CLOSURE_DEPTH)
		return 0;
	cells = py_function__closure(py, own[count - 1]);
	for (size_t i = 0; !more && i < MIN(cells.count, PY_CLOSURE_CELLS); i++)
		more = layers_to(py, cells.items[i], name, functions + count, room - count,
				 depth + 1);
	array__free(&cells);
	return more ? count + more : 0;
}

size_t py_functions__layers_of(const struct py_runtime *py, uint64_t callable, const char *name,
			       uint64_t functions[PY_LAYERS_MAX])
{
	return layers_to(py, callable, name, functions, PY_LAYERS_MAX, 0)
		       ?: py_functions__layers(py, callable, functions);
}

static uint64_t wrapped_by(const struct py_runtime *py, uint64_t function)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	struct py_objects cells = py_function__closure(py, function);
	uint64_t wrapped = 0;

	for (size_t i = 0; !wrapped && i < MIN(cells.count, PY_CLOSURE_CELLS); i++) {
		const uint64_t type = py__type_of(py, cells.items[i]);

		wrapped = cells.items[i];
		if (type != py->function_type && py__field(py, type, layout->type_call))
			wrapped = py__field(py, wrapped, layout->object_size);
		if (py__type_of(py, wrapped) != py->function_type)
			wrapped = 0;
	}
	array__free(&cells);
	return wrapped;
}

uint64_t py_functions__innermost(const struct py_runtime *py, uint64_t function)
{
	uint64_t wrapped;

	for (int i = 0; i < PY_CLOSURE_DEPTH && (wrapped = wrapped_by(py, function)); i++)
		function = wrapped;
	return function;
}

struct package_search {
	const struct py_runtime *py;
	const char *package;
	const char *name;
	uint64_t found;
};

static bool look_in_submodule(const char *name, uint64_t module, void *context)
{
	struct package_search *search = context;

	if (text__begins(name, search->package) && name[strlen(search->package)] == '.')
		search->found = py_object__get(search->py, module, search->name);
	return !search->found;
}

/* A package that has __getattr__ holds a name only once somebody has asked for it there. */
static uint64_t find_lazy_export(const struct py_runtime *py, const char *package, uint64_t module,
				 const char *name)
{
	struct package_search search = { py, package, name };

	if (py_object__lookup(py, module, "__getattr__"))
		py_dict__for_each(py, py_heap__modules(py), look_in_submodule, &search);
	return search.found;
}

uint64_t py_functions__follow(const struct py_runtime *py, const char *module, const char *path)
{
	const uint64_t start = py_dict__get(py, py_heap__modules(py), module);
	uint64_t object = start;
	char part[PY_NAME_MAX];

	while (object && *path) {
		const int length = (int)strcspn(path, ".");
		const uint64_t owner = object;

		snprintf(part, sizeof(part), "%.*s", length, path);
		object = py_object__lookup(py, owner, part);
		if (!object && owner == start)
			object = find_lazy_export(py, module, start, part);
		path += length + (path[length] == '.');
	}
	return object;
}

uint64_t py_functions__resolve(const struct py_runtime *py, const char *module, const char *path,
			       struct py_function_name *name)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const char *last = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
	uint64_t object = py_functions__follow(py, module, path), layers[PY_LAYERS_MAX], code;
	const size_t count = py_functions__layers_of(py, object, last, layers);

	object = count ? layers[count - 1] : 0;
	code = py__field(py, object, layout->function_code);
	if (!py_code__module(py, py__field(py, object, layout->function_globals), name) ||
	    !py_code__qualname(py, code, name))
		return 0;
	return code;
}
