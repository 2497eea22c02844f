#include "attach/waits.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "protocol.h"

#define ROUNDS_MAX 8
#define DESCRIPTORS_PART 4 /* of the limit: the rest is for probes and watchpoints */

/* A thread that starts meanwhile may not inherit the event, so it looks until none is new. */
static int spread(struct perf_events *events, const struct process *process, uint64_t config,
		  uint64_t period, int program)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = config,
		.sample_period = period,
		.inherit = true,
		.inherit_thread = true,
	};
	struct map seen = { 0 };
	int added = 1;

	for (int round = 0; added > 0 && round < ROUNDS_MAX; round++)
		added = perf_events__spread(events, attr, program, process, &seen);
	map__clear(&seen, NULL);
	return added < 0 ? added : 0;
}

static bool has_descriptors(const struct process *process)
{
	struct rlimit limit;
	const int next = dup(STDERR_FILENO);

	close(next);
	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       next + 2 * process__thread_count(process) < limit.rlim_cur / DESCRIPTORS_PART;
}

int waits__open(struct perf_events *events, const struct process *process, int on_switch,
		int on_sample)
{
	int status = has_descriptors(process) ? 0 : -EMFILE;

	status = status ?: spread(events, process, PERF_COUNT_SW_CONTEXT_SWITCHES, 1, on_switch);
	status = status
			 ?: spread(events, process, PERF_COUNT_SW_TASK_CLOCK, CPU_SAMPLE_NS,
				   on_sample);
	if (status)
		waits__close(events);
	return status;
}

void waits__close(struct perf_events *events)
{
	array__for_each(fd, events)
		close(*fd);
	array__free(events);
}

const char *waits__explain(int status)
{
	if (status == -ENOTSUP)
		return "the kernel needs CONFIG_SCHED_INFO and CONFIG_FAIR_GROUP_SCHED";
	if (status == -EMFILE)
		return "there are too many threads; raise ulimit -n";
	return "perf events are refused; in a container, allow perf_event_open";
}
