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
	int fd; /* a uprobe_multi link, or a perf event of insert_breakpoint() */
	struct bpf_link *classic;
	/* Where the probes of a uprobe_multi link are, for links__open_flush(). */
	struct binary *binary;
	uint64_t *offsets;
	size_t count;
};

/* Returns a descriptor, or a negative errno. `cookies` may be NULL. */
static int create_multi(int program, const char *path, const uint64_t *offsets,
			const uint64_t *cookies, size_t count, bool on_return, pid_t pid)
{
	const struct uprobe_multi_request request = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = count,
		.flags = on_return ? UPROBE_MULTI_RETURN : 0,
		.pid = pid,
	};
	const int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return fd < 0 ? -errno : fd;
}

/*
 * A kernel that has uprobe_multi gets as far as objecting that "/" is no regular file. The first
 * kernels filtered by thread instead of by process; the fix also made a negative PID invalid.
 */
static bool multi_works(void)
{
	SCOPED_FD program = kernel__load_empty_uprobe(ATTACH_UPROBE_MULTI, 0);
	const uint64_t offset = 0;

	return program >= 0 && create_multi(program, "/", &offset, NULL, 1, false, 0) == -EBADF &&
	       create_multi(program, "/", &offset, NULL, 1, false, -1) == -EINVAL;
}

bool links__are_multi(void)
{
	static _Atomic int answer = -1;

	if (answer < 0)
		answer = !getenv("EXECPROF_CLASSIC_UPROBES") && multi_works();
	return answer;
}

void links__prepare(struct bpf_program *program)
{
	if (links__are_multi())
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
	if (array__push(links, link))
		return 0;
	close_link(&link);
	return -ENOMEM;
}

void links__take(struct links *links, struct links *other)
{
	array__for_each(link, other)
		keep(links, *link);
	array__free(other);
}

static void name_file(const struct binary *binary, char path[PATH_BYTES])
{
	snprintf(path, PATH_BYTES, "/proc/self/fd/%d", binary->fd);
}

void links__open_flush(const struct links *links, struct links *flush)
{
	SCOPED_FD program = kernel__load_empty_uprobe(ATTACH_UPROBE_MULTI, 0);
	char path[PATH_BYTES];
	int fd;

	array__for_each(link, links) {
		if (program < 0 || !link->binary)
			continue;
		name_file(link->binary, path);
		fd = create_multi(program, path, link->offsets, NULL, link->count, false, getpid());
		if (fd >= 0)
			keep(flush, (struct link){ .fd = fd });
	}
}

static int attach_classic(struct links *links, const struct bpf_program *program, pid_t tid,
			  const char *path, uint64_t offset, uint64_t cookie, bool on_return)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie, .retprobe = on_return);
	struct bpf_link *link =
		bpf_program__attach_uprobe_opts(program, tid, path, offset, &options);

	return link ? keep(links, (struct link){ .classic = link }) : -errno;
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
static int insert_breakpoint(struct links *links, pid_t tid, const char *path, uint64_t offset)
{
	const struct perf_event_attr attr = { .type = uprobe_event_type(),
					      .size = sizeof(attr),
					      .disabled = true,
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = offset };
	const int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : keep(links, (struct link){ .fd = fd });
}

int links__attach(struct links *links, const struct bpf_program *program,
		  const struct process *process, const struct probe_set *set)
{
	const pid_t tid = process__live_thread(process);
	uint64_t *offsets = calloc(2 * set->count + 1, sizeof(*offsets)), *cookies;
	char path[PATH_BYTES];
	int status = 0;

	if (!offsets)
		return -ENOMEM;
	cookies = offsets + set->count;
	name_file(set->binary, path);
	for (size_t i = 0; !status && i < set->count; i++) {
		cookies[i] = set->probes[i].cookie.raw;
		if (!binary__offset(set->binary, set->probes[i].address, &offsets[i]))
			status = -EFAULT;
		else if (!links__are_multi())
			status = attach_classic(links, program, tid, path, offsets[i], cookies[i],
						set->on_return);
		else if (tid != process->pid)
			status = insert_breakpoint(links, tid, path, offsets[i]);
	}
	if (!status && set->count && links__are_multi()) {
		status = create_multi(bpf_program__fd(program), path, offsets, cookies, set->count,
				      set->on_return, process->pid);
		if (status >= 0)
			return keep(links, (struct link){ status, NULL, binary__get(set->binary),
							  offsets, set->count });
	}
	free(offsets);
	return status;
}

/* Holds the links, and nothing else of ours, until `gate` is closed. Its exit then closes them. */
static _Noreturn void run_close_helper(const struct links *links, int gate)
{
	unsigned int first = STDIN_FILENO + 1;
	char nothing;

	dup2(gate, STDIN_FILENO);
	/* The links are sorted, so all other descriptors lie in the gaps between them. */
	array__for_each(link, links) {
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
	array__sort(links, by_descriptor);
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

	while (links->count && clock__now() < deadline_ns)
		close_link(&links->items[--links->count]);
	if (!links->count)
		return;
	gate = start_close_helper(links);
	array__for_each(link, links)
		close_link(link);
	close_fd(&gate);
}

void links__close(struct links *links)
{
	/* Each close waits some 100 ms for a grace period. Side by side, they wait for the same. */
	if (links__are_multi())
		workers__for_each(links, CLOSING_THREADS, close_link);
	else
		close_classic(links);
	array__free(links);
}
