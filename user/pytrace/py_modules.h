/* Turns calls of torch.nn.Module instances into calls of their rows. */
#pragma once

#include "collect/modules.h"
#include "pipeline/module_tree.h"
#include "pipeline/needs.h"

struct py_modules {
	struct collector *collector;
	struct py_needs *needs;
	struct module_tree tree;
};

/* The module that the thread calls at that time; NULL for anything else, and during a compile. */
struct module_node *py_modules__find(struct py_modules *modules, const struct thread *thread,
				     const struct receiver *self, uint64_t time_ns);
/*
 * Opens the call, unless it is part of the one that is open; `by_name` says that it is a
 * function's. The entry needs no label or subject. Returns whether it did.
 */
bool py_modules__enter(struct py_modules *modules, struct thread *thread, struct module_node *node,
		       struct module_entry entry, bool by_name);
/* The module is called by name. It may have been since `since_ns`, unseen; or that is 0. */
void py_modules__need(struct py_modules *modules, const struct thread *thread,
		      struct module_node *node, uint64_t since_ns);
