/*
 * The processes that look like inference, for a user who has no PID at hand. They are told by the
 * names of the files that they have mapped, so only /proc is read, and no process's memory.
 */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "target/process.h"

#define CONTAINER_ID_SHOWN 12 /* characters, as docker ps has it */

/* The texts are the target's, and not yet escaped. */
struct candidate {
	pid_t pid;
	const char *framework; /* NULL if only CUDA is known */
	bool has_cuda;	       /* the driver is loaded */
	/* The start of its container's ID, "yes" if that is not known, or "" if it is in ours. */
	char container[CONTAINER_ID_SHOWN + 1];
	uint64_t resident_bytes;
	char command[512]; /* without the values of arguments */

	uint64_t cpu_ns; /* since it started */
	uint64_t read_ns;
	double cores; /* in use since the scan before; 0 if it was not in that */
};

/* A zeroed list is empty. */
struct candidates {
	ARRAY(struct candidate) list; /* the busiest first */
	size_t hidden;		      /* processes that we may not look into */
};

/* Brings the list up to date. */
int candidates__scan(struct candidates *candidates, struct execprof_error *error);
/* Whether any of the process's descendants has a framework. */
bool candidates__are_below(const struct process *process);
