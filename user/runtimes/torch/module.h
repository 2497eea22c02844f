/* torch.nn.Module: what one is, and what it holds. */
#pragma once

#include "cpython/object.h"

#define TORCH_MODULE "torch"
#define MODULE_CALL "__call__"
#define MODULE_FORWARD "forward"
#define MODULE_ORIGINAL "_orig_mod" /* the one child of what torch.compile returns */

bool torch_module__is_class(const struct py_runtime *py, uint64_t type);
/* The code that does the work of its class's `forward`, inside any decorators; or 0. */
uint64_t torch_module__forward(const struct py_runtime *py, uint64_t type);
/* Visits its submodules, by name. False if it could not read them all. */
bool torch_module__for_each_child(const struct py_runtime *py, uint64_t module, py_entry_fn *visit,
				  void *context);
/* The module inside what torch.compile returned. Any other object is its own. */
uint64_t torch_module__original(const struct py_runtime *py, uint64_t object);
