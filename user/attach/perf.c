#include "attach/perf.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf__open(struct perf_event_attr attr, int program, const struct process *process, pid_t tid)
{
	int fd, cause = ESRCH;

	attr.disabled = true;
	fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (process__has_thread(process, tid)) {
		if (!ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
			return fd;
		cause = errno;
	}
	close(fd);
	return -cause;
}

int perf_events__spread(struct perf_events *events, struct perf_event_attr attr, int program,
			const struct process *process, struct map *seen)
{
	const size_t before = map__count(seen);

	process__for_each_tid(walk, process) {
		int fd;

		if (map__get_id(seen, walk.tid))
			continue;
		fd = map__put_id(seen, walk.tid, seen)
			     ? perf__open(attr, program, process, walk.tid)
			     : -ENOMEM;
		if (fd == -ESRCH) /* the thread has ended */
			continue;
		if (fd < 0)
			return fd;
		if (!array__push(events, fd)) {
			close(fd);
			return -ENOMEM;
		}
		if (ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
			return -errno;
	}
	return (int)(map__count(seen) - before);
}
