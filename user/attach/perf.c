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
