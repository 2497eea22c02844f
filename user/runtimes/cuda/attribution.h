/*
 * Gives the GPU's work, and the waits for it, to the rows that caused them.
 *
 * This is the collector's observer for CUDA. It tells the model in gpu.h of each call of CUDA, and
 * of the entry and exit of each other span and module, from which the model works out each row's
 * settled time.
 */
#pragma once

#include "collect/collector.h"
#include "runtimes/cuda/gpu.h"
#include "runtimes/cuda/kernel_names.h"

struct attribution {
	struct observer observer;
	struct collector *collector;
	struct gpu gpu;
	struct callers callers;
	struct kernel_names kernel_names;
	struct map sites; /* see sites.h */
};

struct cuda_thread {
	/* The source fills these in before a span of CUDA's begins, and before it ends. */
	struct gpu_call call;
	const struct caller *caller;

	bool in_call;
	uint64_t stage_ns; /* when any other span last began or ended */
};

/* For a zeroed attribution. */
void attribution__init(struct attribution *attribution, struct collector *collector,
		       const struct py_runtime *py);
/* NULL when out of memory. It must have succeeded before a span of CUDA's begins. */
struct cuda_thread *attribution__thread(struct attribution *attribution, struct thread *thread);
/* Whether a call of CUDA that had begun by then is still open. */
bool attribution__has_call_from(const struct attribution *attribution, uint64_t time_ns);
/* Work may have gone to the GPU unseen since then. */
void attribution__doubt(struct attribution *attribution, uint64_t since_ns);
void attribution__free(struct attribution *attribution);
