#include "gpu/queue.h"

#include <sys/param.h>

#include "base/clock.h"

/* A launch is blocked when it takes several times as long as the quickest, within these limits. */
#define BLOCKED_TIMES_QUICKEST 5
#define BLOCKED_NS_MIN 5000
#define BLOCKED_NS_MAX 20000

#define MEMORY (1 - 1.0 / 1024)
#define FULL_SHARE_MIN 0.1

bool queue__blocked(const struct queue *queue, const struct gpu_call *call)
{
	const uint64_t limit_ns = BLOCKED_TIMES_QUICKEST * (queue->quickest_ns ?: BLOCKED_NS_MAX);

	return since(call->begin_ns + call->delay_ns, call->end_ns) >
	       MAX(MIN(limit_ns, BLOCKED_NS_MAX), BLOCKED_NS_MIN);
}

bool queue__accept(struct queue *queue, const struct gpu_call *call)
{
	const uint64_t ns = since(call->begin_ns, call->end_ns);

	queue->elapsed_ns = MEMORY * queue->elapsed_ns +
			    (double)since(queue->latest_ns ?: call->begin_ns, call->end_ns);
	queue->blocked_ns *= MEMORY;
	queue->latest_ns = call->end_ns;
	/* A graph is slow to launch, and a copy waits for other reasons. */
	if (call->verb == GPU_LAUNCH) {
		queue->blocked_ns += queue__blocked(queue, call) ? (double)ns : 0;
		queue->quickest_ns = MIN(queue->quickest_ns ?: ns, ns);
	}
	return queue->blocked_ns > FULL_SHARE_MIN * queue->elapsed_ns;
}

void queue__empty(struct queue *queue)
{
	*queue = (struct queue){ .quickest_ns = queue->quickest_ns };
}
