/* The target's constants, written as Python. */
#pragma once

#include "inspect/inspector.h"

/*
 * Writes None, a bool, a number, a string, or a tuple or slice of those. Returns NULL for any other
 * object, and for one that is long. The caller frees the text.
 *
 * A string may be a prompt, so it becomes '...' unless it is in the set `literals`, which may be
 * NULL, or the user has asked for strings.
 */
char *constant__text(const struct inspector *inspector, uint64_t object,
		     const struct map *literals);
/* Adds to the set `literals` the strings that a function's source holds. */
void constant__find_literals(struct inspector *inspector, uint64_t code, struct map *literals);
/* A slice's start, stop or step, for `index` 0 to 2. */
uint64_t constant__slice_part(const struct py_runtime *py, uint64_t slice, int index);
