/*
 * A process's threads and their children. /proc/PID/task lists only the process's own threads, even
 * once an id has been given away, so it is also how an id is checked.
 */
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void visit_children(const struct process *parent, pid_t tid,
			   void (*visit)(struct process *child, void *context), void *context)
{
	struct execprof_error ignored;
	struct process child;
	char name[32];

	snprintf(name, sizeof(name), "task/%d/children", tid);
	procfs__for_each_record(number, parent, name, ' ') {
		if (process__open(&child, (pid_t)strtol(number.text, NULL, 10), &ignored))
			continue;
		if (child.pid != getpid() &&
		    (pid_t)procfs__status(&child, "PPid:") == parent->pid &&
		    !process__has_ended(parent))
			visit(&child, context);
		else
			process__close(&child);
	}
}

void process__for_each_child(const struct process *process, pid_t tid,
			     void (*visit)(struct process *child, void *context), void *context)
{
	if (tid) {
		visit_children(process, tid, visit, context);
		return;
	}
	process__for_each_tid(walk, process)
		visit_children(process, walk.tid, visit, context);
}

/* A thread that has exited has no executable. */
static bool has_exited(const struct process *process, const char *link)
{
	char first;

	return readlinkat(process->directory, link, &first, 1) < 0 && errno == ENOENT;
}

pid_t process__live_thread(const struct process *process)
{
	char link[32];

	if (!has_exited(process, "exe"))
		return process->pid;
	process__for_each_tid(walk, process) {
		snprintf(link, sizeof(link), "task/%d/exe", walk.tid);
		if (!has_exited(process, link))
			return walk.tid;
	}
	return process->pid;
}

bool process__has_thread(const struct process *process, pid_t tid)
{
	char name[32];

	snprintf(name, sizeof(name), "task/%d", tid);
	return !faccessat(process->directory, name, F_OK, 0);
}

pid_t process__thread(const struct process *process, uint32_t own_tid)
{
	const pid_t likeliest = (pid_t)(own_tid + process->pid - process->own_pid);

	if (procfs__thread_status(process, likeliest, "NSpid:") == own_tid)
		return likeliest;
	process__for_each_tid(walk, process) {
		if (procfs__thread_status(process, walk.tid, "NSpid:") == own_tid)
			return walk.tid;
	}
	return 0;
}

uint32_t process__thread_name(const struct process *process, pid_t tid, char *name, size_t size)
{
	char file[32];

	snprintf(file, sizeof(file), "task/%d/comm", tid);
	if (!procfs__read(process, file, name, size))
		return 0;
	name[strcspn(name, "\n")] = '\0';
	return procfs__thread_status(process, tid, "NSpid:");
}

bool process__has_seccomp_filter(const struct process *process)
{
	process__for_each_tid(walk, process) {
		if (procfs__thread_status(process, walk.tid, "Seccomp:") != SECCOMP_MODE_DISABLED)
			return true;
	}
	return false;
}
