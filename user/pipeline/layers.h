/* The functions that a call of a stage passes through: its decorators and hooks, and its own. */
#pragma once

#include "cpython/functions.h"
#include "presets/presets.h"

struct layers {
	uint64_t items[PY_LAYERS_MAX]; /* the outermost first */
	size_t count;
};

struct layers layers__of(const struct py_runtime *py, uint64_t callable, const struct rule *rule);
/* The index of the one that should get a watchpoint. */
size_t layers__to_watch(const struct py_runtime *py, const struct layers *layers);
/* These two give 0 if there is no layer. */
uint64_t layers__code_to_watch(const struct py_runtime *py, const struct layers *layers);
uint64_t layers__innermost_code(const struct py_runtime *py, const struct layers *layers);
