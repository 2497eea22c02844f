/* Tells from how long launches take whether they were blocked, and the driver's queue is full. */
#pragma once

#include "gpu/call.h"

/* A zeroed one has seen no launch. */
struct queue {
	uint64_t quickest_ns; /* of the launches so far */
	uint64_t latest_ns;
	/* Over about the last thousand operations. */
	double elapsed_ns;
	double blocked_ns;
};

/* Whether the call took longer than one that returns at once. */
bool queue__blocked(const struct queue *queue, const struct gpu_call *call);
/* Takes in an operation that was accepted, and returns whether the queue seems to be full. */
bool queue__accept(struct queue *queue, const struct gpu_call *call);
/* The GPU has caught up. */
void queue__empty(struct queue *queue);
