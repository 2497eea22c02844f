#include "runtimes/cuda/queue.h"

#include <sys/param.h>

#include "base/clock.h"

/* A launch is blocked when it takes longer than any of these, and than the least. */
#define BLOCKED_TIMES_QUICKEST 5
#define BLOCKED_TIMES_USUAL 3
#define BLOCKED_NS_MAX 20000
#define BLOCKED_NS_MIN 3000

#define SURE_ROOM 64
#define DEPTH_MAX 2048
#define USUAL_MEMORY 16
#define MEMORY (1 - 1.0 / 1024)
#define FULL_SHARE_MIN 0.1
/* Their time is also what makes a pause, or a run of blocking, more than noise. */
#define PACED_OPERATIONS_MIN 32

bool queue__blocked(const struct queue *queue, const struct gpu_call *call)
{
	const uint64_t limit_ns =
		MIN(BLOCKED_TIMES_QUICKEST * (queue->quickest_ns ?: BLOCKED_NS_MAX),
		    BLOCKED_TIMES_USUAL * (queue->usual_ns ?: BLOCKED_NS_MAX));

	return since(call->begin_ns + call->delay_ns, call->end_ns) >
	       MAX(MIN(limit_ns, BLOCKED_NS_MAX), BLOCKED_NS_MIN);
}

/* The GPU's time for an operation; 0 if unknown. */
static double pace_ns(const struct queue *queue)
{
	return queue->paced_operations < PACED_OPERATIONS_MIN
		       ? 0
		       : queue->paced_ns / queue->paced_operations;
}

static void take_blocked(struct queue *queue, double ns, uint64_t end_ns)
{
	queue->blocked_ns += ns;
	queue->longest_ns = MAX(queue->longest_ns, ns);
	if (queue->doubt_ns > ns) { /* with cold caches, any launch is slow */
		queue->doubt_ns -= ns;
		return;
	}
	if (queue->full_ns && queue->doubt_ns == 0) {
		queue->paced_ns += (double)since(queue->full_ns, end_ns);
		queue->paced_operations += (double)queue->since_full;
	}
	queue->doubt_ns = 0;
	queue->full_ns = end_ns;
	queue->since_full = 0;
}

static void time_launch(struct queue *queue, const struct gpu_call *call)
{
	const uint64_t ns = since(call->begin_ns, call->end_ns);

	if (queue__blocked(queue, call))
		take_blocked(queue, (double)ns, call->end_ns);
	queue->quickest_ns = MIN(queue->quickest_ns ?: ns, ns);
	if (queue->sure_room && ns < BLOCKED_NS_MAX)
		queue->usual_ns =
			((USUAL_MEMORY - 1) * (queue->usual_ns ?: ns) + ns) / USUAL_MEMORY;
}

/* While the host does something else the GPU goes on, so room may have been made long before. */
static uint64_t room_ns(const struct queue *queue)
{
	const uint64_t paced_ns = (uint64_t)((double)queue->since_full * pace_ns(queue));

	return paced_ns ? MIN(queue->full_ns + paced_ns, queue->latest_ns) : queue->latest_ns;
}

uint64_t queue__accept(struct queue *queue, const struct gpu_call *call)
{
	const uint64_t latest_ns = queue->latest_ns ?: call->begin_ns;
	const double pause_ns = PACED_OPERATIONS_MIN * pace_ns(queue);

	if ((double)since(latest_ns, call->begin_ns) > pause_ns)
		queue->doubt_ns = pause_ns;
	queue->elapsed_ns = MEMORY * queue->elapsed_ns + (double)since(latest_ns, call->end_ns);
	queue->blocked_ns *= MEMORY;
	queue->longest_ns *= MEMORY;
	queue->paced_ns *= MEMORY;
	queue->paced_operations *= MEMORY;
	queue->latest_ns = call->end_ns;
	queue->since_full++;
	if (call->verb == GPU_LAUNCH) /* a graph is slow to launch, and a copy has other reasons */
		time_launch(queue, call);
	queue->sure_room -= queue->sure_room > 0;
	/* How much of the queue a graph takes is unknown. */
	queue->graph_ahead = call->verb == GPU_LAUNCH_GRAPH
				     ? DEPTH_MAX
				     : queue->graph_ahead - !!queue->graph_ahead;
	if (queue->graph_ahead ||
	    queue->blocked_ns - queue->longest_ns <= FULL_SHARE_MIN * queue->elapsed_ns)
		return 0;
	return room_ns(queue);
}

void queue__empty(struct queue *queue)
{
	*queue = (struct queue){ queue->quickest_ns, queue->usual_ns, .sure_room = SURE_ROOM };
}
