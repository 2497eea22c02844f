/* Finding objects in a running interpreter: by module, or all that the garbage collector tracks. */
#pragma once

#include "cpython/object.h"

/* The main PyInterpreterState, or 0 before it exists. */
uint64_t py_heap__interpreter(const struct py_runtime *py);
/* Whether the interpreter is being taken down, or cannot be read any more. */
bool py_heap__is_ending(const struct py_runtime *py);
/* sys.modules, or 0. */
uint64_t py_heap__modules(const struct py_runtime *py);
/*
 * Visits functions, classes, instances and containers, some more than once. Objects that are being
 * made or freed meanwhile may be missed. False if it gave up, after seconds of processor time.
 */
bool py_heap__for_each(const struct py_runtime *py,
		       void (*visit)(uint64_t object, uint64_t type, void *context), void *context);
