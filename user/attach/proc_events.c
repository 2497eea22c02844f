#include "attach/proc_events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "attach/perf.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "proc_events.skel.h"

#define ROUNDS_MAX 4

struct proc_events {
	struct proc_events_bpf *bpf;
	struct ring_buffer *ring;
	struct perf_events faults; /* closing one also ends all that were inherited from it */
	proc_events_fn *on_event;
	void *context;
	uint64_t until_ns;
};

static int deliver(void *context, void *record, size_t size)
{
	const struct proc_events *proc_events = context;
	const struct proc_event *event = record;

	proc_events->on_event(event, proc_events->context);
	return event->time_ns > proc_events->until_ns ? -EAGAIN : 0;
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
	if (!proc_events->ring)
		return error__set(error, "cannot open a ring buffer: %s", strerror(errno));
	return 0;
}

struct proc_events *proc_events__open(proc_events_fn *on_event, void *context,
				      struct execprof_error *error)
{
	struct proc_events *proc_events = calloc(1, sizeof(*proc_events));

	if (!proc_events) {
		error__no_memory(error);
		return NULL;
	}
	proc_events->on_event = on_event;
	proc_events->context = context;
	if (!load(proc_events, error))
		return proc_events;
	proc_events__close(proc_events);
	return NULL;
}

int proc_events__adopt(struct proc_events *proc_events, const struct process *process,
		       struct proc_event *event, struct execprof_error *error)
{
	static const struct perf_event_attr faults = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(faults),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.exclude_kernel = true,
		.inherit = true,
	};
	const int program = bpf_program__fd(proc_events->bpf->progs.page_fault);
	struct map seen = { 0 };
	int added = 1; /* threads in the latest round, or a negative errno */

	*event = (struct proc_event){ clock__now(), process->pid, process__program(process),
				      !process__has_called_exec(process) };
	process__thread_name(process, process->pid, event->name, sizeof(event->name));
	if (bpf_map_update_elem(bpf_map__fd(proc_events->bpf->maps.images), &process->pidfd,
				&(struct image){ event->time_ns }, BPF_NOEXIST))
		added = errno == ENOENT ? -ESRCH : -errno;
	/* A thread that starts meanwhile may not inherit the event. Having it twice is harmless. */
	for (int round = 0; round < ROUNDS_MAX && added > 0; round++)
		added = perf_events__spread(&proc_events->faults, faults, program, process, &seen);
	map__clear(&seen, NULL);
	if (added >= 0 || added == -ESRCH || added == -EEXIST)
		return 0;
	return error__set(
		error, "cannot follow the children of process %d: %s; %s", process->pid,
		strerror(-added),
		added == -EMFILE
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

uint64_t proc_events__drain(struct proc_events *proc_events)
{
	proc_events->until_ns = clock__now();
	ring_buffer__consume(proc_events->ring);
	return __atomic_load_n(&proc_events->bpf->bss->lost, __ATOMIC_RELAXED);
}

void proc_events__close(struct proc_events *proc_events)
{
	if (!proc_events)
		return;
	array__for_each(fd, &proc_events->faults)
		close(*fd);
	array__free(&proc_events->faults);
	ring_buffer__free(proc_events->ring);
	proc_events_bpf__destroy(proc_events->bpf);
	free(proc_events);
}
