/*
 * A process seen from outside. Nothing here writes to it, stops it or signals it.
 *
 * Once it has ended, its number may come to mean another. So whoever hands the kernel that number,
 * or a thread's, checks afterwards that it is still there, and else undoes what was done.
 */
#pragma once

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
/* Its command line without values or arguments: see base/command_line.h. */
void process__command(const struct process *process, char *out, size_t size);
/* The first character of a variable in the environment that it was started with, or 0. */
char process__variable(const struct process *process, const char *name);
bool process__has_environment(const struct process *process);
/* Who it runs as. False once it has ended. */
bool process__credentials(const struct process *process, struct credentials *credentials);
/* Opens each child of one of its threads, or with 0 of all of them. `visit` takes them over. */
void process__for_each_child(const struct process *process, pid_t tid,
			     void (*visit)(struct process *child, void *context), void *context);
/* Visits the files with this ending that it has open or mapped, some more than once. */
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
/* Whether it has called exec since then. */
bool process__has_other_image(const struct process *process, int image);
/* In any of its threads. */
bool process__has_seccomp_filter(const struct process *process);
void process__for_each_thread(const struct process *process,
			      void (*visit)(pid_t tid, void *context), void *context);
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

/* Of all its threads. */
struct process_usage {
	uint64_t cpu_ns;
	uint64_t page_faults;
	uint64_t reaped_faults; /* those of the children that it has waited for */
};

/* To the nanosecond, unlike the next. 0 once it has been waited for. */
uint64_t process__cpu_ns(const struct process *process);
/* False once it has ended. */
bool process__usage(const struct process *process, struct process_usage *usage);
/* A number that is cheap to read and changes when it maps or unmaps code. */
uint64_t process__code_stamp(const struct process *process);

/* Reads all of a range of its memory, or fails. It runs meanwhile, so trust nothing you read. */
bool process__read(struct process *process, uint64_t address, void *out, size_t size);
/* The 64-bit word at `address`, or 0. */
uint64_t process__word(struct process *process, uint64_t address);
/* Between these two, reads may be served from pages copied earlier: for walking a whole heap. */
void process__begin_caching(struct process *process);
void process__end_caching(struct process *process);
/* For work in between that needs the memory as it is now. */
void process__without_cache(struct process *process, void (*work)(void *context), void *context);
