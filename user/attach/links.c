#include "attach/links.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "base/clock.h"
#include "base/text_file.h"
#include "base/worker.h"
#include "target/process.h"

#define PATH_BYTES 32
#define CLOSING_THREADS 32
#define CLOSING_NS_MAX NS_PER_S

/* Linux 6.6's interface, which is newer than the headers and the libbpf of Debian 12. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)
#define UPROBE_MULTI_RETURN 1

struct uprobe_multi_request {
	__u32 program;
	__u32 unused_target;
	__u32 attach_type;
	__u32 unused_link_flags;
	__u64 path;
	__u64 offsets;
	__u64 unused_counters;
	__u64 cookies;
	__u32 count;
	__u32 flags;
	__u32 pid;
	__u32 padding;
};

struct link {
	int fd; /* a uprobe_multi link, or a perf event of insert_breakpoints() */
	struct bpf_link *classic;
	/* Where the probes of a uprobe_multi link are, for links__open_flush(). */
	struct binary *binary;
	uint64_t *offsets;
	size_t count;
};

static int create_multi(struct uprobe_multi_request *request)
{
	int fd;

	request->attach_type = ATTACH_UPROBE_MULTI;
	fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
	return fd < 0 ? -errno : fd;
}

/*
 * A kernel that has uprobe_multi gets as far as objecting that "/" is no regular file. The first
 * kernels filtered by thread instead of by process; the fix also made a negative PID invalid.
 */
static bool multi_works(void)
{
	const int program = kernel__load_empty_uprobe(ATTACH_UPROBE_MULTI, 0);
	const __u64 offset = 0;
	struct uprobe_multi_request request = {
		.program = program,
		.path = (uintptr_t) "/",
		.offsets = (uintptr_t)&offset,
		.count = 1,
	};
	bool works;

	if (program < 0)
		return false;
	works = create_multi(&request) == -EBADF;
	request.pid = -1;
	works = works && create_multi(&request) == -EINVAL;
	close(program);
	return works;
}

void links__init(struct links *links)
{
	*links = (struct links){ .multi = !getenv("EXECPROF_CLASSIC_UPROBES") && multi_works() };
}

void links__prepare(const struct links *links, struct bpf_program *program)
{
	if (links->multi)
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

static void close_link(const void *item)
{
	const struct link *link = item;

	if (link->classic)
		bpf_link__destroy(link->classic);
	else
		close(link->fd);
	binary__put(link->binary);
	free(link->offsets);
}

static int keep(struct links *links, struct link link)
{
	struct link *slot = array__add(&links->open);

	if (!slot) {
		close_link(&link);
		return -ENOMEM;
	}
	*slot = link;
	return 0;
}

void links__take(struct links *links, struct links *other)
{
	array__for_each(link, &other->open)
		keep(links, *link);
	array__free(&other->open);
}

static void name_file(const struct binary *binary, char path[PATH_BYTES])
{
	snprintf(path, PATH_BYTES, "/proc/self/fd/%d", binary->fd);
}

/* One probe set, in the kernel's terms. */
struct request {
	char path[PATH_BYTES];
	uint64_t *offsets;
	uint64_t *cookies;
};

static int attach_multi(struct links *links, const struct bpf_program *program, pid_t pid,
			const struct probe_set *set, struct request *request)
{
	const int fd = create_multi(&(struct uprobe_multi_request){
		.program = bpf_program__fd(program),
		.path = (uintptr_t)request->path,
		.offsets = (uintptr_t)request->offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = set->count,
		.flags = set->on_return ? UPROBE_MULTI_RETURN : 0,
		.pid = pid,
	});
	uint64_t *offsets = request->offsets;

	if (fd < 0)
		return fd;
	request->offsets = NULL;
	return keep(links,
		    (struct link){ fd, NULL, binary__get(set->binary), offsets, set->count });
}

void links__open_flush(const struct links *links, struct links *flush)
{
	const int program = links->multi ? kernel__load_empty_uprobe(ATTACH_UPROBE_MULTI, 0) : -1;
	char path[PATH_BYTES];

	if (program < 0)
		return;
	array__for_each(link, &links->open) {
		int fd;

		if (!link->binary)
			continue;
		name_file(link->binary, path);
		fd = create_multi(&(struct uprobe_multi_request){
			.program = program,
			.path = (uintptr_t)path,
			.offsets = (uintptr_t)link->offsets,
			.count = link->count,
			.pid = getpid(),
		});
		if (fd >= 0)
			keep(flush, (struct link){ .fd = fd });
	}
	close(program);
}

static int attach_classic(struct links *links, const struct bpf_program *program, pid_t pid,
			  const struct probe_set *set, struct request *request)
{
	int status = 0;

	for (size_t i = 0; !status && i < set->count; i++) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = request->cookies[i],
			    .retprobe = set->on_return);
		struct bpf_link *link = bpf_program__attach_uprobe_opts(
			program, pid, request->path, request->offsets[i], &options);

		status = link ? keep(links, (struct link){ .classic = link }) : -errno;
	}
	return status;
}

static int uprobe_event_type(void)
{
	char text[16] = "-1";

	text_file__first_line("/sys/bus/event_source/devices/uprobe/type", text, sizeof(text));
	return (int)strtol(text, NULL, 10);
}

/*
 * A uprobe_multi link runs for every thread of its process, but puts its breakpoints only into the
 * main thread's memory, and that has none once it has exited. A perf event on another thread, which
 * stays disabled, puts the same breakpoint in.
 */
static int insert_breakpoints(struct links *links, pid_t tid, const struct probe_set *set,
			      const struct request *request)
{
	struct perf_event_attr attr = { .type = uprobe_event_type(),
					.size = sizeof(attr),
					.disabled = true,
					.uprobe_path = (uintptr_t)request->path };
	int status = 0;

	for (size_t i = 0; !status && i < set->count; i++) {
		int fd;

		attr.probe_offset = request->offsets[i];
		fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
		status = fd < 0 ? -errno : keep(links, (struct link){ .fd = fd });
	}
	return status;
}

static pid_t live_thread_of(pid_t pid)
{
	struct execprof_error ignored;
	struct process process;
	pid_t tid;

	if (process__open(&process, pid, &ignored))
		return pid;
	tid = process__live_thread(&process);
	process__close(&process);
	return tid;
}

static int attach(struct links *links, const struct bpf_program *program, pid_t pid,
		  const struct probe_set *set, struct request *request)
{
	const pid_t tid = live_thread_of(pid);
	int status = 0;

	if (!links->multi)
		return attach_classic(links, program, tid, set, request);
	if (tid != pid)
		status = insert_breakpoints(links, tid, set, request);
	return status ?: attach_multi(links, program, pid, set, request);
}

int links__attach(struct links *links, const struct bpf_program *program, pid_t pid,
		  const struct probe_set *set)
{
	struct request request;
	int status = 0;

	if (!set->count)
		return 0;
	request.offsets = calloc(2 * set->count, sizeof(*request.offsets));
	if (!request.offsets)
		return -ENOMEM;
	request.cookies = request.offsets + set->count;
	name_file(set->binary, request.path);
	for (size_t i = 0; i < set->count; i++) {
		request.cookies[i] = set->probes[i].cookie.raw;
		if (!binary__offset(set->binary, set->probes[i].address, &request.offsets[i]))
			status = -EFAULT;
	}
	if (!status)
		status = attach(links, program, pid, set, &request);
	free(request.offsets);
	return status;
}

/* Holds the links, and nothing else of ours, until `gate` is closed. Its exit then closes them. */
static _Noreturn void run_close_helper(const struct links *links, int gate)
{
	unsigned int first = STDIN_FILENO + 1;
	char nothing;

	dup2(gate, STDIN_FILENO);
	/* The links are sorted, so all other descriptors lie in the gaps between them. */
	array__for_each(link, &links->open) {
		const unsigned int fd = bpf_link__fd(link->classic);

		syscall(SYS_close_range, first, fd - 1, 0);
		first = fd + 1;
	}
	syscall(SYS_close_range, first, ~0U, 0);
	_exit(read(STDIN_FILENO, &nothing, 1) != 0);
}

static int by_descriptor(const void *a, const void *b)
{
	return COMPARE(bpf_link__fd(((const struct link *)a)->classic),
		       bpf_link__fd(((const struct link *)b)->classic));
}

/* Returns the descriptor to close once our copies of the links are closed, or -1. */
static int start_close_helper(struct links *links)
{
	int gate[2];
	pid_t child;

	if (pipe2(gate, O_CLOEXEC))
		return -1;
	array__sort(&links->open, by_descriptor);
	child = fork();
	if (!child) {
		if (!fork()) /* a grandchild, which nobody has to wait for */
			run_close_helper(links, gate[0]);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	close(gate[0]);
	return gate[1];
}

/*
 * Perf events wait for their grace periods under one lock, so a hundred take ten seconds however
 * they are closed. The latest, which are Python's and the busiest, go at once. Only the last close
 * of a descriptor waits, so the rest are left to a process that does nothing else.
 */
static void close_classic(struct links *links)
{
	const uint64_t deadline_ns = clock__now() + CLOSING_NS_MAX;
	int gate;

	while (links->open.count && clock__now() < deadline_ns)
		close_link(&links->open.items[--links->open.count]);
	if (!links->open.count)
		return;
	gate = start_close_helper(links);
	array__for_each(link, &links->open)
		close_link(link);
	if (gate >= 0)
		close(gate);
}

void links__close(struct links *links)
{
	/* Each close waits some 100 ms for a grace period. Side by side, they wait for the same. */
	if (links->multi)
		workers__for_each(&links->open, CLOSING_THREADS, close_link);
	else
		close_classic(links);
	array__free(&links->open);
}
