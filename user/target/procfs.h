/* Reading the files under /proc/PID, for those that implement target/process.h. */
#pragma once

#include <sys/stat.h>

#include "target/process.h"

/* A descriptor of /proc/ID, or -1. */
int procfs__open_process(pid_t id);
/* As openat() and fstatat() in the process's directory. Both work without its main thread. */
int procfs__open(const struct process *process, const char *name, int flags);
int procfs__stat(const struct process *process, const char *name, struct stat *status);
/* NULL on failure. */
DIR *procfs__open_directory(const struct process *process, const char *name);
/* Reads the start of a file as a string, and returns its length. */
size_t procfs__read(const struct process *process, const char *name, char *out, size_t size);
/* The last number on the line of its status that starts with `key`, or 0. */
uint64_t procfs__status(const struct process *process, const char *key);
uint64_t procfs__thread_status(const struct process *process, pid_t tid, const char *key);
