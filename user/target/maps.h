/* The files that a process has mapped as code. */
#pragma once

#include <sys/stat.h>

#include "target/process.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	const char *path; /* for people: it may mean another file here, or none */
};

/* Parses a line of /proc/PID/maps in place. False unless it maps a file as code. */
bool mapping__parse(struct mapping *mapping, char *line);
/*
 * Opens the very file that is mapped, even if deleted or in another mount namespace. On failure,
 * returns -1 with errno, which is ENOENT if the mapping has changed or is of no regular file.
 */
int mapping__open(const struct mapping *mapping, const struct process *process);
/* Visits each mapping of code. On failure, returns -1 and sets errno. */
int maps__for_each(const struct process *process,
		   void (*visit)(const struct mapping *mapping, void *context), void *context);
/* Whether the process has this file mapped as code, or may have. */
bool maps__has_file(const struct process *process, const struct stat *file);
/* Opens the regular file that an absolute path means to the process, or else to us; or -1. */
int maps__open_path(const struct process *process, const char *path);
/* Opens a regular file, with `root` as the root of its path and of any link on the way. */
int maps__open_in(int root, const char *path);
