/* The launches of each kernel or graph from each row, and their time on the GPU. */
#pragma once

#include "base/map.h"
#include "runtimes/cuda/call.h"
#include "runtimes/cuda/scenarios.h"

struct kernel {
	struct kernel_key {
		const struct row *row;		/* NULL outside all rows */
		const struct kernel_name *name; /* NULL if unknown, and for any beyond the limit */
	} key;
	uint64_t launches;
	uint64_t timed_launches; /* those in `time`: something has waited for them */
	struct scenarios time;
};

/* A zeroed one is empty. */
struct kernels {
	struct map all;
};

/* Counts a launch. NULL when out of memory. */
struct kernel *kernels__count(struct kernels *kernels, const struct gpu_call *call);
/* Empties the counts. The kernels stay, since operations point to them. */
void kernels__reset(struct kernels *kernels);
void kernels__free(struct kernels *kernels);
