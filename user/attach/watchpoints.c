#include "attach/watchpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"

static struct perf_event_attr attributes(uint64_t address, bool shared)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(struct perf_event_attr),
		.bp_type = shared ? HW_BREAKPOINT_W : HW_BREAKPOINT_RW,
		.bp_addr = address,
		.bp_len = shared ? HW_BREAKPOINT_LEN_4 : HW_BREAKPOINT_LEN_8,
		.sample_period = 1,
		.exclude_kernel = true,
		.exclude_hv = true,
		.inherit = shared,
		.inherit_thread = shared,
		.remove_on_exec = true,
	};
}

int watchpoint__open(int program, const struct process *process, pid_t tid, uint64_t address,
		     unsigned int hits)
{
	const int fd = perf__open(attributes(address, false), program, process, tid);
	const int status = fd < 0 ? 0 : watchpoint__allow(fd, hits);

	if (status)
		close(fd);
	return status ?: fd;
}

int watchpoint__allow(int watchpoint, unsigned int more_hits)
{
	return ioctl(watchpoint, PERF_EVENT_IOC_REFRESH, more_hits) ? -errno : 0;
}

uint64_t watchpoint__hits(int watchpoint)
{
	uint64_t hits;

	return read(watchpoint, &hits, sizeof(hits)) == sizeof(hits) ? hits : 0;
}

uint64_t watchpoint__close(int watchpoint)
{
	uint64_t hits;

	ioctl(watchpoint, PERF_EVENT_IOC_DISABLE, 0);
	hits = watchpoint__hits(watchpoint);
	close(watchpoint);
	return hits;
}

int shared_watchpoint__open(struct shared_watchpoint *watchpoint, int program,
			    const struct process *process, uint64_t address)
{
	struct map seen = { 0 };
	int status = perf_events__spread(&watchpoint->threads, attributes(address, true), program,
					 process, &seen);

	if (status >= 0)
		status = watchpoint->threads.count ? 0 : -EAGAIN;
	process__for_each_tid(walk, process) {
		if (!status && !map__get_id(&seen, walk.tid))
			status = -EAGAIN;
	}
	map__clear(&seen, NULL);
	if (status)
		shared_watchpoint__close(watchpoint);
	return status;
}

uint64_t shared_watchpoint__close(struct shared_watchpoint *watchpoint)
{
	uint64_t hits = 0;

	array__for_each(fd, &watchpoint->threads)
		hits += watchpoint__close(*fd);
	array__free(&watchpoint->threads);
	return hits;
}
