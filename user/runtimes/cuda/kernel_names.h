/*
 * What a kernel's handle stands for. The driver's handles are opaque, so a kernel has a name only
 * if the program was seen to ask for it by that name. Any other goes by the code that launches it.
 */
#pragma once

#include "runtimes/cuda/callers.h"

struct kernel_name {
	const struct caller *launcher; /* NULL if it has a name, or if that too is unknown */
	bool is_graph;
	char name[]; /* mangled; empty if unknown */
};

/* A zeroed one is empty. The names last as long as it does. */
struct kernel_names {
	struct map all;
	struct map by_handle;
};

void kernel_names__note_lookup(struct kernel_names *names, const struct cuda_kernel_event *event);
/* For a launch. NULL if nothing is known. */
const struct kernel_name *kernel_names__find(struct kernel_names *names, struct callers *callers,
					     const struct cuda_event *event, uint64_t handle,
					     bool is_graph);
void kernel_names__free(struct kernel_names *names);
