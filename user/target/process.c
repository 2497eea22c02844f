#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/command_line.h"
#include "base/error.h"
#include "base/text.h"
#include "target/platform.h"
#include "target/procfs.h"

#define PF_FORKNOEXEC 0x40
#define DELETED " (deleted)"

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	STAT_FLAGS = 7,
	STAT_MINOR_FAULTS = 8,
	STAT_REAPED_FAULTS = 9,
	STAT_USER_TICKS = 12,
	STAT_SYSTEM_TICKS = 13,
};

/* With another namespace's /proc, a PID would mean one process there and another to the kernel. */
static bool is_proc_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static int identify(struct process *process, struct execprof_error *error)
{
	const pid_t pid = process->pid, leader = (pid_t)procfs__status(process, "Tgid:");
	struct stat pidns;

	if (leader && leader != pid)
		return error__set(error, "%d is a thread of process %d; use -p %d", pid, leader,
				  leader);
	process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process->pidfd < 0 && errno != ESRCH) {
		error__set(error, "cannot watch process %d: %s; Linux 5.15 or later is needed", pid,
			   strerror(errno));
		platform__check_sandbox(error); /* the truer cause, if it is one */
		return -1;
	}
	if (process->pidfd < 0 || process__has_ended(process))
		return error__set(error, "process %d has already ended; check the PID with ps",
				  pid);
	/* Since the directory still answers, the number was not given away before the pidfd. */
	if (procfs__stat(process, "ns/pid", &pidns))
		return error__set(
			error,
			"no privileges to look into process %d: %s; run as root (sudo), or add the capabilities SYS_PTRACE and DAC_READ_SEARCH",
			pid, strerror(errno));
	process->own_pid = procfs__status(process, "NStgid:");
	process->pidns_dev = pidns.st_dev;
	process->pidns_ino = pidns.st_ino;
	return 0;
}

int process__open(struct process *process, pid_t pid, struct execprof_error *error)
{
	*process = (struct process){ .pid = pid, .pidfd = -1, .directory = -1 };
	if (!is_proc_ours())
		return error__set(
			error,
			"/proc is missing, or belongs to another PID namespace; mount one for this namespace (unshare --mount-proc, nsenter --mount)");
	process->directory = procfs__open_process(pid);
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

pid_t process__id_of(pid_t id)
{
	CLEANUP(process__close) struct process thread = { id, -1, procfs__open_process(id) };

	return (is_proc_ours() ? (pid_t)procfs__status(&thread, "Tgid:") : 0) ?: id;
}

void process__close(struct process *process)
{
	close_fd(&process->pidfd);
	close_fd(&process->directory);
	process->pidfd = process->directory = -1;
}

bool process__has_ended(const struct process *process)
{
	struct pollfd ended = { .fd = process->pidfd, .events = POLLIN };

	return process->pidfd < 0 || poll(&ended, 1, 0) > 0;
}

/* A first argument with a space in it is a title that the process has set, unless it is a file. */
static bool is_title(const struct process *process, const char *first)
{
	char path[PATH_MAX];

	if (!strpbrk(first, " \t\n"))
		return false;
	snprintf(path, sizeof(path), "%s/%.4000s", first[0] == '/' ? "root" : "cwd", first);
	return procfs__stat(process, path, &(struct stat){ 0 }) != 0;
}

void process__command(const struct process *process, char *out, size_t size)
{
	char line[COMMAND_LINE_BYTES_MAX];
	const size_t length = procfs__read(process, "cmdline", line, sizeof(line));

	if (is_title(process, line))
		command_line__redact_text(out, size, line);
	else
		command_line__redact(out, size, line, length);
}

char process__variable(const struct process *process, const char *name)
{
	const size_t length = strlen(name);

	procfs__for_each_record(entry, process, "environ", '\0') {
		if (text__begins(entry.text, name) && entry.text[length] == '=' &&
		    entry.text[length + 1])
			return entry.text[length + 1];
	}
	return '\0';
}

bool process__has_environment(const struct process *process)
{
	char start[2];

	procfs__read(process, "environ", start, sizeof(start));
	return start[0];
}

bool process__credentials(const struct process *process, struct credentials *credentials)
{
	procfs__for_each_record(line, process, "status", '\n') {
		const char *value = line.text + strcspn(line.text, "\t");

		if (text__begins(line.text, "Uid:"))
			credentials->uid = strtoul(value, NULL, 10);
		if (text__begins(line.text, "Gid:"))
			credentials->gid = strtoul(value, NULL, 10);
		if (text__begins(line.text, "Groups:")) {
			credentials__read_groups(credentials, value);
			return true;
		}
	}
	return false;
}

void process__for_each_file(const struct process *process, const char *suffix,
			    void (*visit)(const char *path, uint64_t bytes, void *context),
			    void *context)
{
	static const char *const lists[] = { "fd", "map_files" };
	char path[PATH_MAX];
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		process__for_each_entry(link, process, lists[i]) {
			const ssize_t length =
				readlinkat(dirfd(link.list), link.name, path, sizeof(path) - 1);

			path[length > 0 ? length : 0] = '\0';
			if (text__ends(path, DELETED))
				path[length - strlen(DELETED)] = '\0';
			if (text__ends(path, suffix) &&
			    !fstatat(dirfd(link.list), link.name, &status, 0))
				visit(path, status.st_size, context);
		}
	}
}

uint32_t process__program(const struct process *process)
{
	struct stat status;

	return procfs__stat(process, "exe", &status) ? 0 : status.st_ino;
}

static uint64_t stat_field(const char *stat, int number)
{
	const char *field = strrchr(stat, ')'); /* the end of the name, which may hold anything */

	for (int skipped = 0; field && skipped < number; skipped++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

bool process__has_called_exec(const struct process *process)
{
	char stat[512];

	return procfs__read(process, "stat", stat, sizeof(stat)) &&
	       !(stat_field(stat, STAT_FLAGS) & PF_FORKNOEXEC);
}

uint64_t process__cpu_ns(const struct process *process)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(process->pid, &clock) || clock_gettime(clock, &time) ||
	    faccessat(process->directory, "stat", F_OK, 0)) /* the number may be another's by now */
		return 0;
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

bool process__usage(const struct process *process, struct process_usage *usage)
{
	char stat[512];

	if (!procfs__read(process, "stat", stat, sizeof(stat)))
		return false;
	usage->cpu_ns = (stat_field(stat, STAT_USER_TICKS) + stat_field(stat, STAT_SYSTEM_TICKS)) *
			(NS_PER_S / sysconf(_SC_CLK_TCK));
	usage->page_faults = stat_field(stat, STAT_MINOR_FAULTS);
	usage->reaped_faults = stat_field(stat, STAT_REAPED_FAULTS);
	return true;
}

uint64_t process__thread_count(const struct process *process)
{
	return procfs__status(process, "Threads:");
}

uint64_t process__cpu_count(const struct process *process)
{
	cpu_set_t allowed;

	return sched_getaffinity(process->pid, sizeof(allowed), &allowed) ? 0 : CPU_COUNT(&allowed);
}

int process__open_root(const struct process *process)
{
	return procfs__open(process, "root", O_PATH);
}

int process__open_image(const struct process *process)
{
	return procfs__open(process, "maps", O_RDONLY);
}

static bool is_alive(int image)
{
	char first;

	return pread(image, &first, 1, 0) == 1;
}

bool process__has_other_image(const struct process *process, int image)
{
	SCOPED_FD present = is_alive(image) ? -1 : process__open_image(process);

	return present >= 0 && is_alive(present); /* else it is ending */
}

uint64_t process__code_stamp(const struct process *process)
{
	return procfs__status(process, "VmExe:") << 32 ^ procfs__status(process, "VmLib:");
}
