#include "attach/births.h"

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
#include "births.skel.h"

#define ROUNDS_MAX 4

struct births {
	struct births_bpf *bpf;
	struct ring_buffer *ring;
	ARRAY(int) events; /* closing one also ends all that were inherited from it */
	births_fn *on_birth;
	void *context;
	uint64_t until_ns;
};

static int deliver(void *context, void *record, size_t size)
{
	const struct births *births = context;
	const struct birth *birth = record;

	births->on_birth(birth, births->context);
	return birth->time_ns > births->until_ns ? -EAGAIN : 0;
}

static int load(struct births *births, struct execprof_error *error)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) || access("/proc/thread-self/children", R_OK))
		return error__set(
			error,
			"--follow needs a kernel with CONFIG_PROC_CHILDREN; name the workers with -p A,B");
	kernel__hush_libbpf();
	births->bpf = births_bpf__open();
	if (!births->bpf)
		return error__no_memory(error);
	births->bpf->rodata->pid_namespace = namespace.st_ino;
	births->bpf->rodata->clock_offset_ns = kernel__clock_offset_ns();
	if (births_bpf__load(births->bpf))
		return kernel__explain_load_failure(errno, error);
	births->ring = ring_buffer__new(births__fd(births), deliver, births, NULL);
	return births->ring ? 0
			    : error__set(error, "cannot open a ring buffer: %s", strerror(errno));
}

struct births *births__open(births_fn *on_birth, void *context, struct execprof_error *error)
{
	struct births *births = calloc(1, sizeof(*births));

	if (!births) {
		error__no_memory(error);
		return NULL;
	}
	births->on_birth = on_birth;
	births->context = context;
	if (!load(births, error))
		return births;
	births__close(births);
	return NULL;
}

struct adoption {
	struct births *births;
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
	struct births *births = adoption->births;
	int fd, *kept;

	if (adoption->status || map__get_id(&adoption->threads, tid))
		return;
	map__put_id(&adoption->threads, tid, adoption);
	fd = perf__open(faults, bpf_program__fd(births->bpf->progs.page_fault), adoption->process,
			tid);
	kept = fd < 0 ? NULL : array__add(&births->events);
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
static int adopt(struct births *births, const struct process *process, struct birth *birth)
{
	struct adoption adoption = { births, process };
	size_t threads = SIZE_MAX;

	*birth = (struct birth){ clock__now(), process->pid, process__program(process),
				 !process__has_called_exec(process) };
	process__thread_name(process, process->pid, birth->name, sizeof(birth->name));
	if (bpf_map_update_elem(bpf_map__fd(births->bpf->maps.images), &process->pidfd,
				&(struct image){ birth->time_ns }, BPF_NOEXIST))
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

int births__adopt(struct births *births, const struct process *process, struct birth *birth,
		  struct execprof_error *error)
{
	const int status = adopt(births, process, birth);

	if (!status || status == -ESRCH || status == -EEXIST)
		return 0;
	return error__set(
		error, "cannot follow the children of process %d: %s; %s", process->pid,
		strerror(-status),
		status == -EMFILE
			? "raise ulimit -n"
			: "allow perf_event_open and add the capability SYS_ADMIN, or name the workers with -p A,B");
}

uint64_t births__image(const struct births *births, const struct process *process)
{
	struct image image = { 0 };

	if (births)
		bpf_map_lookup_elem(bpf_map__fd(births->bpf->maps.images), &process->pidfd, &image);
	return image.time_ns;
}

int births__fd(const struct births *births)
{
	return bpf_map__fd(births->bpf->maps.ring);
}

void births__drain(struct births *births)
{
	births->until_ns = clock__now();
	ring_buffer__consume(births->ring);
}

uint64_t births__lost(const struct births *births)
{
	return __atomic_load_n(&births->bpf->bss->lost, __ATOMIC_RELAXED);
}

void births__close(struct births *births)
{
	if (!births)
		return;
	array__for_each(fd, &births->events)
		close(*fd);
	array__free(&births->events);
	ring_buffer__free(births->ring);
	births_bpf__destroy(births->bpf);
	free(births);
}
