/* Tells from how long launches take whether they were blocked, and the driver's queue is full. */
#pragma once

#include "runtimes/cuda/call.h"

/* A zeroed one has seen no launch. */
struct queue {
	/* Of a launch that returns at once. */
	uint64_t quickest_ns;
	uint64_t usual_ns;
	unsigned int sure_room; /* operations that cannot fill it, since it was seen to be empty */

	unsigned int graph_ahead; /* operations until the latest graph has surely left it */
	uint64_t latest_ns;
	/* Over about the last thousand operations. */
	double elapsed_ns;
	double blocked_ns;
	double longest_ns; /* of those blocked: one alone may be a module that loads */

	/* The latest launch that was blocked, and the GPU's pace between such launches. */
	uint64_t full_ns;
	uint64_t since_full; /* operations */
	double paced_ns, paced_operations;
	double doubt_ns; /* after a pause of the host: the blocking that shows a full queue */
};

/* Whether the call took longer than one that returns at once. */
bool queue__blocked(const struct queue *queue, const struct gpu_call *call);
/*
 * Takes in an operation that was accepted. If the queue is full, returns about when the one that
 * made room for it ended; and else 0.
 */
uint64_t queue__accept(struct queue *queue, const struct gpu_call *call);
/* The GPU has caught up. */
void queue__empty(struct queue *queue);
