#include "attach/watchpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "attach/perf.h"
#include "base/map.h"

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
	return status ? status : fd;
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

struct spread {
	struct shared_watchpoint *watchpoint;
	struct perf_event_attr attr;
	int program;
	const struct process *process;
	struct map listed;
	int status;
};

static void list_thread(pid_t tid, void *context)
{
	struct spread *spread = context;

	if (!map__get_id(&spread->listed, tid) &&
	    !map__put_id(&spread->listed, tid, (void *)(intptr_t)tid))
		spread->status = -ENOMEM;
}

static bool open_in_thread(void *tid, void *context)
{
	struct spread *spread = context;
	const int fd = spread->status ? spread->status
				      : perf__open(spread->attr, spread->program, spread->process,
						   (intptr_t)tid);
	int *kept = fd < 0 ? NULL : array__add(&spread->watchpoint->threads);

	if (kept) {
		*kept = fd;
		spread->status = ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
	} else if (fd >= 0) {
		close(fd);
		spread->status = -ENOMEM;
	} else if (fd != -ESRCH) { /* else the thread has ended */
		spread->status = fd;
	}
	return true;
}

int shared_watchpoint__open(struct shared_watchpoint *watchpoint, int program,
			    const struct process *process, uint64_t address)
{
	struct spread spread = { watchpoint, attributes(address, true), program, process };
	size_t threads;

	process__for_each_thread(process, list_thread, &spread);
	threads = map__count(&spread.listed);
	map__filter(&spread.listed, open_in_thread, &spread);
	process__for_each_thread(process, list_thread, &spread);
	if (!spread.status && (map__count(&spread.listed) != threads || !watchpoint->threads.count))
		spread.status = -EAGAIN;
	map__clear(&spread.listed, NULL);
	if (spread.status)
		shared_watchpoint__close(watchpoint);
	return spread.status;
}

uint64_t shared_watchpoint__close(struct shared_watchpoint *watchpoint)
{
	uint64_t hits = 0;

	array__for_each(fd, &watchpoint->threads)
		hits += watchpoint__close(*fd);
	array__free(&watchpoint->threads);
	return hits;
}
