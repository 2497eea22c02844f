/* Tells from how long launches take whether the driver's queue is full, and how deep that is. */
#pragma once

#include "runtimes/cuda/costs.h"

#define QUEUE_DEPTH_MAX 4608
#define QUEUE_SAMPLES 2048
#define QUEUE_WINDOWS 2

enum queue_wait {
	QUEUE_NO_WAIT,
	QUEUE_LIKELY_WAIT, /* not sure enough to read the GPU's clock by */
	QUEUE_BLOCKED,
};

/* A zeroed one has seen no launch. */
struct queue {
	unsigned int doublings;		     /* of its depth, that the environment asks for */
	uint64_t quickest_ns[UINT8_MAX + 1]; /* of the calls of each entry point */

	/* Since the GPU last caught up. The sums give less weight to older operations. */
	struct queue_load {
		bool began_empty; /* it was seen to catch up */
		size_t operations;
		size_t first_blocked; /* of those; or 0 */
		size_t refill;	      /* the latest of them that came after a long pause; or 0 */
		uint64_t latest_ns;
		struct queue_window {
			double elapsed_ns;
			double slow_calls, slow_ns;
			double longest_ns;
		} windows[QUEUE_WINDOWS];
	} load;

	size_t evidence;		/* the blocked launches that the misfits rest on */
	float misfits[QUEUE_DEPTH_MAX]; /* how much they speak against each depth */
};

/* An operation, as evidence of the depth. */
struct queue_sample {
	struct cost *kind;
	uint64_t blocked_ns;
};

/* Takes in a call that has enqueued an operation. Returns whether a full queue held it up. */
enum queue_wait queue__accept(struct queue *queue, const struct gpu_call *call,
			      struct cost *function);
bool queue__is_full(const struct queue *queue);
/* The GPU has caught up. */
void queue__empty(struct queue *queue);

/* Whether that many blocked launches would be worth the work of queue__calibrate(). */
bool queue__wants_evidence(const struct queue *queue, size_t blocked);
/* Judges by `count` operations, up to QUEUE_SAMPLES. The QUEUE_DEPTH_MAX before them come first. */
void queue__calibrate(struct queue *queue, const struct queue_sample *samples, size_t count,
		      size_t blocked);
/* Gives each scenario a depth, so that they spread as the evidence does. */
void queue__draw_depths(const struct queue *queue, size_t depths[SCENARIOS]);
