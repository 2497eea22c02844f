/*
 * A process seen from outside. Nothing here writes to it, stops it or signals it.
 *
 * Once a process has ended, its PID may be given to another. So whoever hands the kernel a PID or a
 * thread's id checks afterwards that the process is still there, and else undoes what was done.
 */
#pragma once

#include <dirent.h>

#include "base/cleanup.h"
#include "base/tool.h"
#include "execprof.h"

struct process {
	pid_t pid; /* as we know it */
	int pidfd;
	int directory; /* /proc/PID, which never comes to mean another process */

	uint32_t own_pid; /* as its own PID namespace knows it */
	uint64_t pidns_dev;
	uint64_t pidns_ino;

	pid_t reader_tid; /* through which its memory is read, if not through `pid` */
	struct page_cache *cache;
};

#define PROCESS_CLOSED ((struct process){ .pidfd = -1, .directory = -1 })

int process__open(struct process *process, pid_t pid, struct execprof_error *error);
/* The process that the thread with this id belongs to; or the id itself if that is not known. */
pid_t process__id_of(pid_t id);
void process__close(struct process *process);
bool process__has_ended(const struct process *process);

/* Opens a file under /proc/PID for reading, or returns NULL. */
FILE *process__fopen(const struct process *process, const char *name);
/* The command line without values or arguments: see base/command_line.h. */
void process__command(const struct process *process, char *out, size_t size);
/* The first character of a variable in the environment that the process started with, or 0. */
char process__variable(const struct process *process, const char *name);
bool process__has_environment(const struct process *process);
/* False once the process has ended. */
bool process__credentials(const struct process *process, struct credentials *credentials);
/* Opens each child of the thread `tid`, or with 0 of all threads. `visit` must close the child. */
void process__for_each_child(const struct process *process, pid_t tid,
			     void (*visit)(struct process *child, void *context), void *context);
/* Visits the open or mapped files whose names have this ending, some more than once. */
void process__for_each_file(const struct process *process, const char *suffix,
			    void (*visit)(const char *path, uint64_t bytes, void *context),
			    void *context);
/* The low half of its executable's inode number, or 0. */
uint32_t process__program(const struct process *process);
/* False for a fork that has not called exec since. */
bool process__has_called_exec(const struct process *process);
/* A descriptor, to be closed, of its root directory. */
int process__open_root(const struct process *process);
/* A descriptor, to be closed, that stands for its present address space. */
int process__open_image(const struct process *process);
/* Whether the process has called exec since `image` was opened. */
bool process__has_other_image(const struct process *process, int image);
/* Whether any thread has one. */
bool process__has_seccomp_filter(const struct process *process);

/* A walk over a directory under /proc/PID. */
struct entry_walk {
	DIR *list;
	const char *name;
	pid_t tid; /* the name as a number */
};

/* Loops over the threads, oldest first, as `walk`.tid. The body may leave the loop in any way. */
#define process__for_each_tid(walk, process) process__for_each_entry(walk, process, "task")
#define process__for_each_entry(walk, process, directory)                                          \
	for (CLEANUP(entry_walk__end) struct entry_walk walk =                                     \
		     entry_walk__begin(process, directory);                                        \
	     entry_walk__next(&(walk));)
struct entry_walk entry_walk__begin(const struct process *process, const char *directory);
bool entry_walk__next(struct entry_walk *walk);
void entry_walk__end(struct entry_walk *walk);
/*
 * A thread through which the kernel shows its memory: the main thread, or once that has exited the
 * oldest of the others.
 */
pid_t process__live_thread(const struct process *process);
bool process__has_thread(const struct process *process, pid_t tid);
/* What we know a thread as, given its id in the process's own PID namespace; or 0. */
pid_t process__thread(const struct process *process, uint32_t own_tid);
/* Returns the thread's id in the process's own PID namespace, or 0 if it has ended. */
uint32_t process__thread_name(const struct process *process, pid_t tid, char *name, size_t size);

/* Summed over all threads. */
struct process_usage {
	uint64_t cpu_ns;
	uint64_t page_faults;
	uint64_t reaped_faults; /* those of the children that it has waited for */
};

/* Both are 0 if unknown. The second is of the CPUs that it may run on. */
uint64_t process__thread_count(const struct process *process);
uint64_t process__cpu_count(const struct process *process);
/* To the nanosecond, unlike process__usage(). 0 once the process has been waited for. */
uint64_t process__cpu_ns(const struct process *process);
/* False once the process has ended. */
bool process__usage(const struct process *process, struct process_usage *usage);
/* A number that is cheap to read and changes when the process maps or unmaps code. */
uint64_t process__code_stamp(const struct process *process);

/* Reads a whole range of memory, or fails. The process runs meanwhile, so trust nothing read. */
bool process__read(struct process *process, uint64_t address, void *out, size_t size);
/* The 64-bit word at `address`, or 0. */
uint64_t process__word(struct process *process, uint64_t address);
/* Between these two, reads may be served from pages copied earlier: for walking a whole heap. */
void process__begin_caching(struct process *process);
void process__end_caching(struct process *process);
/* For work in between that needs the memory as it is now. */
void process__without_cache(struct process *process, void (*work)(void *context), void *context);
