/*
 * What the runs of ahead-of-time pipelines allocate, by halide_malloc and halide_free.
 *
 * A run's tasks go to a pool of threads, so a thread that is in no run allocates for the run that
 * is open elsewhere. If several are open, the allocation goes to none, and all are marked partial.
 */
#pragma once

#include "native/calls.h"

struct heap {
	struct observer observer;
	struct collector *collector;
	struct map pipelines; /* the set of their labels */
	struct map blocks;    /* that are live, by address */
	struct map rows;      /* of heap_sum, by row */
	bool pool_allocated;  /* a thread has allocated for another thread's run */
	bool is_partial;      /* in all rows */
};

/* For a zeroed heap. */
void heap__init(struct heap *heap, struct collector *collector);
void heap__add_pipeline(struct heap *heap, struct label *label);
/*
 * The entry of halide_malloc, a return that may be its own, and the entry of halide_free. The
 * context of their sites is the heap.
 */
native_hook_fn heap__allocate, heap__take_block, heap__free_block;
/* Forgets a call of halide_malloc with a key below `limit`. */
void heap__unwind(const struct heap *heap, struct thread *thread, uint64_t limit);
void heap__free(struct heap *heap);
