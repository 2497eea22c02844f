/* The functions that an interpreter has, or is about to define. */
#pragma once

#include "cpython/code.h"

struct py_function_search {
	/* Whether to look inside this module's functions for the ones that they define. */
	bool (*look_inside)(const char *module, void *context);
	void (*visit)(const struct py_function_name *name, uint64_t code, void *context);
	void *context;
};

/* Visits each function, some more than once. */
void py_functions__search(const struct py_runtime *py, const struct py_function_search *search);
/* Follows attributes from a module, through base classes and decorators, to a definition's code. */
uint64_t py_functions__resolve(const struct py_runtime *py, const char *module, const char *path,
			       struct py_function_name *name);

#define PY_LAYERS_MAX 16

/* What a decorator or a descriptor wraps, or 0. */
uint64_t py_functions__unwrap(const struct py_runtime *py, uint64_t object);
/* The functions that a call of this object passes through, outermost first. Returns how many. */
size_t py_functions__layers(const struct py_runtime *py, uint64_t callable,
			    uint64_t functions[PY_LAYERS_MAX]);
