/*
 * Finds out the modules and pipelines that are called by name.
 *
 * `module(x)` is a call of an instance, and always seen. `module.forward(x)` and
 * `module.__call__(x)` are calls of plain functions, which show only where those are probed or
 * watched. But they leave traces: a child's call has that `forward` as its caller, and a sample has
 * its frame. Either marks the module's row, and adds the function to the needs.
 */
#pragma once

#include "pytrace/py_calls.h"
#include "pytrace/sampler.h"

/* `node` is the module that the event calls, or NULL. Returns whether its caller is such a module.
 */
bool by_name__check_caller(struct py_calls *calls, const struct thread *thread,
			   const struct module_node *node, const struct instance_event *event);
/* For the modules that call no child. It may handle events, so no event handler may call it. */
void by_name__check_sample(struct py_calls *calls, const struct sample *sample);
