/* The functions that an interpreter has, or is about to define. */
#pragma once

#include "cpython/code.h"

struct py_function_search {
	/* Whether to look inside this module's functions for the ones that they define. */
	bool (*look_inside)(const char *module, void *context);
	void (*visit)(const struct py_function_name *name, void *context);
	void *context;
};

/* Visits each function, some more than once. */
void py_functions__search(const struct py_runtime *py, const struct py_function_search *search);
/* Follows attributes from a module, through base classes and decorators, to a definition. */
bool py_functions__resolve(const struct py_runtime *py, const char *module, const char *path,
			   struct py_function_name *name);
