#include "attach/proc_events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "attach/perf.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"
#include "proc_events.skel.h"

#define ROUNDS_MAX 4

struct proc_events {
	struct proc_events_bpf *bpf;
	struct ring_buffer *ring;
	ARRAY(int) events; /* closing one also ends all that were inherited from it */
	proc_events_fn *on_proc_event;
	void *context;
	uint64_t until_ns;
};

static int deliver(void *context, void *record, size_t size)
{
	const struct proc_events *proc_events = context;
	const struct proc_event *proc_event = record;

	proc_events->on_proc_event(proc_event, proc_events->context);
	return proc_event->time_ns > proc_events->until_ns ? -EAGAIN : 0;
}

static int load(struct proc_events *proc_events, struct execprof_error *error)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) || access("/proc/thread-self/children", R_OK))
		return error__set(
			error,
			"--follow needs a kernel with CONFIG_PROC_CHILDREN; name the workers with -p A,B");
	kernel__hush_libbpf();
	proc_events->bpf = proc_events_bpf__open();
	if (!proc_events->bpf)
		return error__no_memory(error);
	proc_events->bpf->rodata->pid_namespace = namespace.st_ino;
	proc_events->bpf->rodata->clock_offset_ns = kernel__clock_offset_ns();
	if (proc_events_bpf__load(proc_events->bpf))
		return kernel__explain_load_failure(errno, error);
	proc_events->ring =
		ring_buffer__new(proc_events__fd(proc_events), deliver, proc_events, NULL);
	return proc_events->ring
		       ? 0
		       : error__set(error, "cannot open a ring buffer: %s", strerror(errno));
}

struct proc_events *proc_events__open(proc_events_fn *on_proc_event, void *context,
				      struct execprof_error *error)
{
	struct proc_events *proc_events = calloc(1, sizeof(*proc_events));

	if (!proc_events) {
		error__no_memory(error);
		return NULL;
	}
	proc_events->on_proc_event = on_proc_event;
	proc_events->context = context;
	if (!load(proc_events, error))
		return proc_events;
	proc_events__close(proc_events);
	return NULL;
}

struct adoption {
	struct proc_events *proc_events;
	const struct process *process;
	struct map threads;
	int status;
};

static void adopt_thread(pid_t tid, void *context)
{
	static const struct perf_event_attr faults = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(faults),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.exclude_kernel = true,
		.inherit = true,
	};
	struct adoption *adoption = context;
	struct proc_events *proc_events = adoption->proc_events;
	int fd, *kept;

	if (adoption->status || map__get_id(&adoption->threads, tid))
		return;
	map__put_id(&adoption->threads, tid, adoption);
	fd = perf__open(faults, bpf_program__fd(proc_events->bpf->progs.page_fault),
			adoption->process, tid);
	kept = fd < 0 ? NULL : array__add(&proc_events->events);
	if (kept) {
		*kept = fd;
		adoption->status = ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
	} else if (fd >= 0) {
		close(fd);
		adoption->status = -ENOMEM;
	} else if (fd != -ESRCH) { /* else the thread has ended */
		adoption->status = fd;
	}
}

/* Returns 0 or a negative errno. */
static int adopt(struct proc_events *proc_events, const struct process *process,
		 struct proc_event *proc_event)
{
	struct adoption adoption = { proc_events, process };
	size_t threads = SIZE_MAX;

	*proc_event = (struct proc_event){ clock__now(), process->pid, process__program(process),
					   !process__has_called_exec(process) };
	process__thread_name(process, process->pid, proc_event->name, sizeof(proc_event->name));
	if (bpf_map_update_elem(bpf_map__fd(proc_events->bpf->maps.images), &process->pidfd,
				&(struct image){ proc_event->time_ns }, BPF_NOEXIST))
		return errno == ENOENT ? -ESRCH : -errno;
	/* A thread that starts meanwhile may not inherit the event. Having it twice does no harm.
	 */
	for (int round = 0; round < ROUNDS_MAX && threads != map__count(&adoption.threads);
	     round++) {
		threads = map__count(&adoption.threads);
		process__for_each_thread(process, adopt_thread, &adoption);
	}
	map__clear(&adoption.threads, NULL);
	return adoption.status;
}

int proc_events__adopt(struct proc_events *proc_events, const struct process *process,
		       struct proc_event *proc_event, struct execprof_error *error)
{
	const int status = adopt(proc_events, process, proc_event);

	if (!status || status == -ESRCH || status == -EEXIST)
		return 0;
	return error__set(
		error, "cannot follow the children of process %d: %s; %s", process->pid,
		strerror(-status),
		status == -EMFILE
			? "raise ulimit -n"
			: "allow perf_event_open and add the capability SYS_ADMIN, or name the workers with -p A,B");
}

uint64_t proc_events__image(const struct proc_events *proc_events, const struct process *process)
{
	struct image image = { 0 };

	if (proc_events)
		bpf_map_lookup_elem(bpf_map__fd(proc_events->bpf->maps.images), &process->pidfd,
				    &image);
	return image.time_ns;
}

int proc_events__fd(const struct proc_events *proc_events)
{
	return bpf_map__fd(proc_events->bpf->maps.ring);
}

void proc_events__drain(struct proc_events *proc_events)
{
	proc_events->until_ns = clock__now();
	ring_buffer__consume(proc_events->ring);
}

uint64_t proc_events__lost(const struct proc_events *proc_events)
{
	return __atomic_load_n(&proc_events->bpf->bss->lost, __ATOMIC_RELAXED);
}

void proc_events__close(struct proc_events *proc_events)
{
	if (!proc_events)
		return;
	array__for_each(fd, &proc_events->events)
		close(*fd);
	array__free(&proc_events->events);
	ring_buffer__free(proc_events->ring);
	proc_events_bpf__destroy(proc_events->bpf);
	free(proc_events);
}
