/* Reading the files under /proc/PID, for the rest of target/. */
#pragma once

#include <sys/stat.h>

#include "target/process.h"

/* A descriptor of /proc/ID, or -1. */
int procfs__open_process(pid_t id);
/* As openat() and fstatat() in the process's directory. Both work without its main thread. */
int procfs__open(const struct process *process, const char *name, int flags);
int procfs__stat(const struct process *process, const char *name, struct stat *status);

struct record_walk {
	FILE *file;
	char *text;
	size_t size;
};

/* Loops over a file's records as `walk`.text. Each ends in `end`. The body may leave early. */
#define procfs__for_each_record(walk, process, name, end)                                          \
	for (CLEANUP(record_walk__end) struct record_walk walk = { process__fopen(process,         \
										  name) };         \
	     (walk).file && getdelim(&(walk).text, &(walk).size, end, (walk).file) > 0;)
void record_walk__end(struct record_walk *walk);
/* Reads the start of a file as a string, and returns its length. */
size_t procfs__read(const struct process *process, const char *name, char *out, size_t size);
/* The last number on the line of its status that starts with `key`, or 0. */
uint64_t procfs__status(const struct process *process, const char *key);
uint64_t procfs__thread_status(const struct process *process, pid_t tid, const char *key);
