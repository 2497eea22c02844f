/* Searches the target's heap for what exists already: the user's functions, pipelines, modules. */
#pragma once

#include "pytrace/py_calls.h"

/* Set the first two members, and zero the rest. */
struct survey {
	struct py_calls *calls;
	struct stages *stages;

	/* What the searches have found. */
	size_t pipelines, modules;
	bool has_model; /* some module holds another, which those that an import makes do not */
	size_t declared, undeclared; /* the functions that globs match and that have yet to run */
};

/* Gives the patterns' functions their labels. Returns whether it got through the heap. */
bool survey__find_functions(struct survey *survey);
/* The same, and then it tries the patterns that match nothing as inherited or re-exported names. */
void survey__resolve_patterns(struct survey *survey);
/* Hands the pipelines to the stages and, `with_modules`, the other modules to the module tree. */
void survey__find_instances(struct survey *survey, bool with_modules);
