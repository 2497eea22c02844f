/* The part of target/process.h that goes through threads, and their children. */
#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void process__for_each_thread(const struct process *process,
			      void (*visit)(pid_t tid, void *context), void *context)
{
	DIR *threads = procfs__open_directory(process, "task");
	const struct dirent *entry;

	while (threads && (entry = readdir(threads))) {
		if (entry->d_name[0] != '.')
			visit((pid_t)strtol(entry->d_name, NULL, 10), context);
	}
	if (threads)
		closedir(threads);
}

struct child_search {
	const struct process *parent;
	void (*visit)(struct process *child, void *context);
	void *context;
};

static void visit_children(pid_t tid, void *context)
{
	const struct child_search *search = context;
	struct execprof_error ignored;
	char name[32], *number = NULL;
	struct process child;
	size_t size = 0;
	FILE *list;

	snprintf(name, sizeof(name), "task/%d/children", tid);
	list = process__fopen(search->parent, name);
	while (list && getdelim(&number, &size, ' ', list) > 0) {
		if (process__open(&child, (pid_t)strtol(number, NULL, 10), &ignored))
			continue;
		if (child.pid != getpid() &&
		    (pid_t)procfs__status(&child, "PPid:") == search->parent->pid &&
		    !process__has_ended(search->parent))
			search->visit(&child, search->context);
		else
			process__close(&child);
	}
	free(number);
	if (list)
		fclose(list);
}

void process__for_each_child(const struct process *process, pid_t tid,
			     void (*visit)(struct process *child, void *context), void *context)
{
	struct child_search search = { process, visit, context };

	if (tid)
		visit_children(tid, &search);
	else
		process__for_each_thread(process, visit_children, &search);
}

struct thread_search {
	const struct process *process;
	uint32_t own_tid;
	pid_t found;
};

static void try_thread(pid_t tid, void *context)
{
	struct thread_search *search = context;

	if (!search->found &&
	    procfs__thread_status(search->process, tid, "NSpid:") == search->own_tid)
		search->found = tid;
}

/* A thread that has exited has no executable. */
static bool has_exited(const struct process *process, const char *link)
{
	char first;

	return readlinkat(process->directory, link, &first, 1) < 0 && errno == ENOENT;
}

static void take_if_alive(pid_t tid, void *context)
{
	struct thread_search *search = context;
	char link[32];

	snprintf(link, sizeof(link), "task/%d/exe", tid);
	if (!search->found && !has_exited(search->process, link))
		search->found = tid;
}

pid_t process__live_thread(const struct process *process)
{
	struct thread_search search = { process };

	if (has_exited(process, "exe"))
		process__for_each_thread(process, take_if_alive, &search);
	return search.found ?: process->pid;
}

bool process__has_thread(const struct process *process, pid_t tid)
{
	char name[32];

	snprintf(name, sizeof(name), "task/%d", tid);
	return !faccessat(process->directory, name, F_OK, 0);
}

pid_t process__thread(const struct process *process, uint32_t own_tid)
{
	struct thread_search search = { process, own_tid, 0 };

	try_thread((pid_t)(own_tid + process->pid - process->own_pid), &search); /* the likeliest */
	if (!search.found)
		process__for_each_thread(process, try_thread, &search);
	return search.found;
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

struct filter_search {
	const struct process *process;
	bool found;
};

static void find_filter(pid_t tid, void *context)
{
	struct filter_search *search = context;

	search->found = search->found || procfs__thread_status(search->process, tid, "Seccomp:") !=
						 SECCOMP_MODE_DISABLED;
}

bool process__has_seccomp_filter(const struct process *process)
{
	struct filter_search search = { process, false };

	process__for_each_thread(process, find_filter, &search);
	return search.found;
}
