#include "attach/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "attach/cost.h"
#include "attach/kernel.h"
#include "base/error.h"
#include "execprof.skel.h"

#define KERNEL_MINOR_BITS 20

struct tracer {
	struct execprof_bpf *bpf;
	struct bpf_program *programs[TRACER_PROGRAMS];
	struct links links;
	pid_t pid;
	uint64_t hit_ns[HIT_KINDS];

	struct ring_buffer *ring;
	int wakeups;
	tracer_event_fn *on_event;
	void *context;
	uint64_t until_ns;
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_DEBUG || !getenv("EXECPROF_DEBUG"))
		return 0;
	return vfprintf(stderr, format, args);
}

static int deliver(void *context, void *record, size_t size)
{
	const struct tracer *tracer = context;
	const struct event *event = record;

	tracer->on_event(event, size, tracer->context);
	/* libbpf reads for as long as there is more, which under a storm is for ever. */
	return event->time_ns > tracer->until_ns ? -EAGAIN : 0;
}

static int load_programs(struct tracer *tracer, struct execprof_error *error)
{
	libbpf_set_print(print_if_debugging);
	tracer->bpf = execprof_bpf__open();
	if (!tracer->bpf)
		return error__no_memory(error);
	tracer->programs[TRACER_NATIVE] = tracer->bpf->progs.native_site;
	tracer->programs[TRACER_PY_HANDLER] = tracer->bpf->progs.py_handler;
	tracer->programs[TRACER_PY_TRACEBACK] = tracer->bpf->progs.py_traceback;
	tracer->programs[TRACER_PY_CODE_FREED] = tracer->bpf->progs.py_code_freed;
	links__init(&tracer->links);
	tracer->bpf->rodata->may_sleep = kernel__uprobes_may_sleep();
	for (int i = 0; i < TRACER_PROGRAMS; i++) {
		links__prepare(&tracer->links, tracer->programs[i]);
		if (tracer->bpf->rodata->may_sleep &&
		    i != TRACER_NATIVE) /* that one reads nothing */
			bpf_program__set_flags(tracer->programs[i], BPF_F_SLEEPABLE);
	}
	if (execprof_bpf__load(tracer->bpf))
		return kernel__explain_load_failure(errno, error);
	return 0;
}

/* The ring's own descriptor is readable whenever it holds anything; an edge is a real wake-up. */
static int open_ring(struct tracer *tracer, struct execprof_error *error)
{
	struct epoll_event edges = { .events = EPOLLIN | EPOLLET };
	const int ring = bpf_map__fd(tracer->bpf->maps.ring);

	tracer->ring = ring_buffer__new(ring, deliver, tracer, NULL);
	tracer->wakeups = tracer->ring ? epoll_create1(EPOLL_CLOEXEC) : -1;
	if (tracer->wakeups < 0 || epoll_ctl(tracer->wakeups, EPOLL_CTL_ADD, ring, &edges))
		return error__set(error, "cannot open the ring buffer: %s", strerror(errno));
	return 0;
}

static int explain_attach_failure(int cause, const char *path, struct execprof_error *error)
{
	const char *remedy = "the kernel needs CONFIG_UPROBE_EVENTS, and its log may say more";

	if (cause == EMFILE)
		remedy = "raise ulimit -n, or name fewer functions";
	else if (cause == EPERM || cause == EACCES)
		remedy = "run as root (sudo), and in a container add the capability SYS_ADMIN";
	else if (cause == ESRCH)
		remedy = "the process has ended";
	return error__set(error, "cannot place probes in %s: %s; %s", path, strerror(cause),
			  remedy);
}

static int calibrate(struct tracer *tracer, struct execprof_error *error)
{
	int status = cost__measure(&tracer->links, tracer->programs[TRACER_NATIVE], tracer->hit_ns);

	return status ? explain_attach_failure(-status, "execprof-bpf itself", error) : 0;
}

struct tracer *tracer__load(const struct process *process, bool await_exec,
			    tracer_event_fn *on_event, void *context, struct execprof_error *error)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));
	const dev_t pidns_dev = process->pidns_dev;

	if (!tracer) {
		error__no_memory(error);
		return NULL;
	}
	tracer->pid = process->pid;
	tracer->wakeups = -1;
	tracer->on_event = on_event;
	tracer->context = context;
	if (load_programs(tracer, error) || open_ring(tracer, error) || calibrate(tracer, error)) {
		tracer__free(tracer);
		return NULL;
	}
	tracer->bpf->bss->control = (struct control){
		.pidns_dev = major(pidns_dev) << KERNEL_MINOR_BITS | minor(pidns_dev),
		.pidns_ino = process->pidns_ino,
		.pid = process->own_pid,
		.await_exec = await_exec,
	};
	return tracer;
}

int tracer__attach(struct tracer *tracer, enum tracer_program program, const struct probe_set *set,
		   struct execprof_error *error)
{
	int status = links__attach(&tracer->links, tracer->programs[program], tracer->pid, set);

	return status ? explain_attach_failure(-status, set->binary->path, error) : 0;
}

void tracer__enable(struct tracer *tracer, bool enabled)
{
	__atomic_store_n(&tracer->bpf->bss->control.enabled, enabled, __ATOMIC_SEQ_CST);
}

void tracer__free(struct tracer *tracer)
{
	if (!tracer)
		return;
	links__close(&tracer->links);
	if (tracer->wakeups >= 0)
		close(tracer->wakeups);
	ring_buffer__free(tracer->ring);
	execprof_bpf__destroy(tracer->bpf);
	free(tracer);
}

int tracer__wakeup_fd(const struct tracer *tracer)
{
	return tracer->wakeups;
}

void tracer__drain(struct tracer *tracer, uint64_t until_ns)
{
	struct epoll_event edge;

	epoll_wait(tracer->wakeups, &edge, 1, 0);
	tracer->until_ns = until_ns;
	ring_buffer__consume(tracer->ring);
}

void tracer__health(const struct tracer *tracer, struct execprof_overview *facts)
{
	const int cpus = libbpf_num_possible_cpus();
	uint64_t *hits = cpus > 0 ? calloc(cpus, sizeof(*hits)) : NULL;

	facts->lost_events = __atomic_load_n(&tracer->bpf->bss->lost_events, __ATOMIC_RELAXED);
	for (uint32_t kind = 0; hits && kind < HIT_KINDS; kind++) {
		if (bpf_map_lookup_elem(bpf_map__fd(tracer->bpf->maps.hits), &kind, hits))
			continue;
		for (int cpu = 0; cpu < cpus; cpu++) {
			facts->probe_hits += hits[cpu];
			facts->overhead_ns += hits[cpu] * tracer->hit_ns[kind];
		}
	}
	free(hits);
}

void tracer__set_py_layout(struct tracer *tracer, const struct py_probe_layout *layout)
{
	tracer->bpf->bss->py_layout = *layout;
}

void tracer__set_py_verdict(struct tracer *tracer, uint32_t serial, enum py_verdict verdict)
{
	__atomic_store_n(&tracer->bpf->bss->py_verdicts[serial % PY_VERDICT_SLOTS],
			 PY_VERDICT(serial, verdict), __ATOMIC_RELAXED);
}
