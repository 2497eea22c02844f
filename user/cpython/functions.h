/* The functions that an interpreter has, or is about to define. */
#pragma once

#include "cpython/code.h"

struct py_function_search {
	/* Whether to look inside this module's functions for the ones that they define. */
	bool (*look_inside)(const char *module, void *context);
	void (*visit)(const struct py_function_name *name, uint64_t code, void *context);
	void *context;
};

/* Visits each function, some more than once. False if the heap is too large to get through. */
bool py_functions__search(const struct py_runtime *py, const struct py_function_search *search);
/* Follows attributes from a module, through base classes and lazy re-exports; or returns 0. */
uint64_t py_functions__follow(const struct py_runtime *py, const char *module, const char *path);
/* The same, and on through decorators, to a definition's code. */
uint64_t py_functions__resolve(const struct py_runtime *py, const char *module, const char *path,
			       struct py_function_name *name);

#define PY_LAYERS_MAX 16

/* What a decorator or a descriptor wraps, or 0. */
uint64_t py_functions__unwrap(const struct py_runtime *py, uint64_t object);
/* The functions that a call of this object passes through, outermost first. Returns how many. */
size_t py_functions__layers(const struct py_runtime *py, uint64_t callable,
			    uint64_t functions[PY_LAYERS_MAX]);
/*
 * The same for what stands in the place of the function `name`. Decorators that do not use
 * functools.wraps are followed through their closures, where that leads to a function of this name.
 */
size_t py_functions__layers_of(const struct py_runtime *py, uint64_t callable, const char *name,
			       uint64_t functions[PY_LAYERS_MAX]);
/* Whether the function was defined by this name, whatever functools.wraps has called it. */
bool py_function__is_named(const struct py_runtime *py, uint64_t function, const char *name);
/* The function that decorators' closures lead to, as BPF finds it for py_event.innermost. */
uint64_t py_functions__innermost(const struct py_runtime *py, uint64_t function);

static inline uint64_t py_function__code(const struct py_runtime *py, uint64_t function)
{
	return py__field(py, function, py->layout->probe.function_code);
}
