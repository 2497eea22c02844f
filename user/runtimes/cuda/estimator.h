/*
 * Estimates when each of the GPU's operations ended.
 *
 * The GPU is taken to run operations one at a time, in the order of their calls:
 *
 *	end = max(the previous end, when it was enqueued) + its cost
 *
 * Costs are unknown, but the host gets to read the GPU's clock now and then. A sync that had to
 * wait returned when an operation ended, and one that did not wait gives an upper limit. A launch
 * into a full queue returns when the operation one queue's depth earlier ends (queue.h), and any
 * other launch shows that that one had ended already. At each reading, the costs of the operations
 *since the last one are scaled until the recurrence agrees with it. They start from a guess by grid
 *and block, and keep what each fit teaches (costs.h).
 *
 * One reading cannot tell how its time divides among the kernels before it. So all of this is done
 * in 16 scenarios, each with other first guesses and its own depth of the queue. All agree with
 * every reading. Where the readings settle a stage's time the scenarios agree on it, and where they
 * do not, the scenarios spread. Their median is the estimate, and their spread its error.
 *
 * Operations have the numbers that streams.h gives them, and wait for a reading in a ring.
 */
#pragma once

#include "runtimes/cuda/kernels.h"
#include "runtimes/cuda/queue.h"

/* A zeroed one has seen no operation. */
struct estimator {
	struct cost_tree costs;
	struct queue queue;
	struct operation *ring;
	uint64_t last;
	uint64_t solved; /* every scenario has an end for the operations up to this one */
	size_t blocked;	 /* launches that have yet to be used as readings */
	struct scenario {
		uint64_t solved;
		double end_ns; /* of that operation */
		size_t depth;  /* of the queue */
	} scenarios[SCENARIOS];
	struct scenarios solved_end;
};

/* Adds the next operation, as its call begins. False when out of memory. */
bool estimator__add(struct estimator *estimator, uint64_t number, uint64_t now_ns);
/* Whether a full queue has held up the call, which has enqueued its operation. */
bool estimator__check_queue(struct estimator *estimator, const struct gpu_call *call);
/* The call's operation could start at `ready_ns`. Its time will go to `kernel`, if not NULL. */
void estimator__accept(struct estimator *estimator, const struct gpu_call *call, uint64_t ready_ns,
		       struct kernel *kernel);

/* The two kinds of evidence. An upper limit completes a reading, and so advances `solved`. */
void estimator__was_running(struct estimator *estimator, uint64_t number, uint64_t ns);
void estimator__was_done(struct estimator *estimator, uint64_t number, uint64_t ns);
/* Uses the blocked launches so far. They otherwise wait, since more of them tell the depth better.
 */
void estimator__read_queue(struct estimator *estimator);
/* Whether the ring has no room for another operation until `solved` advances. */
bool estimator__is_full(const struct estimator *estimator);

/* How long after `ns` an operation ended, or 0. It must be among the latest that were solved. */
void estimator__lag(const struct estimator *estimator, uint64_t number, uint64_t ns,
		    struct scenarios *lag);
void estimator__free(struct estimator *estimator);
