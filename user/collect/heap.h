/*
 * What the runs of a label with `has_heap` allocate. A run's tasks go to a pool of threads, so a
 * thread that is in no run allocates for the one that is open elsewhere.
 */
#pragma once

#include "collect/collector.h"

/* Returns whose it is. Its key is 0 if it is nobody's. */
struct heap_owner heap__allocate(struct collector *collector, struct thread *thread,
				 uint64_t bytes);
void heap__release(struct collector *collector, struct heap_owner owner, uint64_t bytes);
/* For a span that has just ended, and has been counted unless it is cut. */
void heap__settle(struct collector *collector, const struct span *span);
