#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"

#define STAT_FIELDS_TO_FLAGS 7
#define PF_FORKNOEXEC 0x40
#define CACHE_PAGE 4096
#define CACHE_PAGES 2048

struct page_cache {
	uint64_t addresses[CACHE_PAGES];
	char pages[CACHE_PAGES][CACHE_PAGE];
};

FILE *process__fopen(const struct process *process, const char *name)
{
	int fd = openat(process->directory, name, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

/* The last number on a line of /proc/PID/status, or 0. */
static uint64_t status_value(const struct process *process, const char *key)
{
	FILE *status = process__fopen(process, "status");
	uint64_t value = 0;
	char line[256];

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status)) {
		const char *last = strrchr(line, '\t');

		if (last && !strncmp(line, key, strlen(key))) {
			value = strtoull(last, NULL, 10);
			break;
		}
	}
	fclose(status);
	return value;
}

static int identify(struct process *process, struct execprof_error *error)
{
	const pid_t pid = process->pid, leader = (pid_t)status_value(process, "Tgid:");
	struct stat pidns;

	if (leader && leader != pid)
		return error__set(error, "%d is a thread of process %d; use -p %d", pid, leader,
				  leader);
	process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process->pidfd < 0 && errno != ESRCH)
		return error__set(error,
				  "cannot watch process %d: %s; Linux 5.15 or later is needed", pid,
				  strerror(errno));
	if (process->pidfd < 0 || process__has_ended(process))
		return error__set(error, "process %d has already ended; check the PID with ps",
				  pid);
	if (fstatat(process->directory, "ns/pid", &pidns, 0))
		return error__set(
			error,
			"no privileges to look into process %d: %s; run as root (sudo), and in a container add the capability SYS_PTRACE",
			pid, strerror(errno));
	process->own_pid = status_value(process, "NStgid:");
	process->pidns_dev = pidns.st_dev;
	process->pidns_ino = pidns.st_ino;
	return 0;
}

int process__open(struct process *process, pid_t pid, struct execprof_error *error)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	*process = (struct process){ .pid = pid, .pidfd = -1 };
	process->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (process->directory < 0)
		return error__set(
			error,
			"no such process: %d; check the PID with ps, run where execprof-bpf runs (a container has PIDs of its own)",
			pid);
	if (!identify(process, error))
		return 0;
	process__close(process);
	return -1;
}

void process__close(struct process *process)
{
	if (process->pidfd >= 0)
		close(process->pidfd);
	if (process->directory >= 0)
		close(process->directory);
	process->pidfd = process->directory = -1;
}

bool process__has_ended(const struct process *process)
{
	struct pollfd ended = { .fd = process->pidfd, .events = POLLIN };

	return poll(&ended, 1, 0) > 0;
}

/* Reads the start of a file under /proc/PID as a string, and returns its length. */
static size_t read_text(const struct process *process, const char *name, char *out, size_t size)
{
	FILE *file = process__fopen(process, name);
	size_t length = 0;

	if (file) {
		length = fread(out, 1, size - 1, file);
		fclose(file);
	}
	out[length] = '\0';
	return length;
}

void process__command(const struct process *process, char *out, size_t size)
{
	size_t length = read_text(process, "cmdline", out, size);

	while (length && !out[length - 1])
		length--;
	for (size_t i = 0; i < length; i++) {
		if (!out[i] || out[i] == '\n')
			out[i] = ' ';
	}
}

pid_t process__child(const struct process *process)
{
	char name[64], children[32];

	snprintf(name, sizeof(name), "task/%d/children", process->pid);
	read_text(process, name, children, sizeof(children));
	return (pid_t)strtol(children, NULL, 10);
}

bool process__has_called_exec(const struct process *process)
{
	char stat[512];
	const char *field;

	read_text(process, "stat", stat, sizeof(stat));
	field = strrchr(stat, ')'); /* the end of the name, which may hold anything */
	for (int skipped = 0; field && skipped < STAT_FIELDS_TO_FLAGS; skipped++)
		field = strchr(field + 1, ' ');
	return field && !(strtoul(field, NULL, 10) & PF_FORKNOEXEC);
}

bool process__has_seccomp_filter(const struct process *process)
{
	return status_value(process, "Seccomp:") != SECCOMP_MODE_DISABLED;
}

uint64_t process__code_stamp(const struct process *process)
{
	return status_value(process, "VmExe:") << 32 ^ status_value(process, "VmLib:");
}

/* Unlike /proc/PID/mem, process_vm_readv refuses device memory, where a read could have effects. */
static bool read_now(const struct process *process, uint64_t address, void *out, size_t size)
{
	const struct iovec here = { out, size }, there = { (void *)address, size };

	return process_vm_readv(process->pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

bool process__read(struct process *process, uint64_t address, void *out, size_t size)
{
	const size_t offset = address % CACHE_PAGE, slot = address / CACHE_PAGE % CACHE_PAGES;
	const uint64_t page = address - offset;
	struct page_cache *cache = process->cache;

	if (!page)
		return false;
	if (!cache || size > CACHE_PAGE - offset)
		return read_now(process, address, out, size);
	if (cache->addresses[slot] != page) {
		cache->addresses[slot] = 0;
		if (!read_now(process, page, cache->pages[slot], CACHE_PAGE))
			return false;
		cache->addresses[slot] = page;
	}
	memcpy(out, cache->pages[slot] + offset, size);
	return true;
}

uint64_t process__word(struct process *process, uint64_t address)
{
	uint64_t word;

	return process__read(process, address, &word, sizeof(word)) ? word : 0;
}

void process__begin_caching(struct process *process)
{
	process->cache = calloc(1, sizeof(*process->cache)); /* without it, reads are just slower */
}

void process__end_caching(struct process *process)
{
	free(process->cache);
	process->cache = NULL;
}
