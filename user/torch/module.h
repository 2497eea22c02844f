/* torch.nn.Module: what compiling and hooks do to the way that one is called. */
#pragma once

#include "cpython/object.h"

#define MODULE_CALL "__call__"
#define MODULE_FORWARD "forward"

/* Any other object counts as a plain one. */
struct module_state {
	uint64_t original; /* the one inside what torch.compile returned; or else itself */
	uint64_t compiled; /* the function that leads into compiled code, or 0 */
	uint64_t forward;  /* what has been put in the place of its class's, or 0 */
};

/* Start with the module as `original`, and give this each of its own attributes. */
void module_state__take(struct module_state *state, const struct py_runtime *py, const char *name,
			uint64_t value);
struct module_state module_state__read(const struct py_runtime *py, uint64_t module);
/*
 * Of a compiled one: the function whose frame Dynamo takes over, which is still pushed and popped
 * at each call. 0 if that is traced into a graph with its caller.
 */
uint64_t module_state__top_function(const struct module_state *state, const struct py_runtime *py);
