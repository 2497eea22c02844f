/* Notices the children of a process that is traced without them. */
#pragma once

#include "attach/tracer.h"

/* Zeroed at first. */
struct children {
	bool any; /* the process has had one */

	uint64_t looked_ns;
	uint64_t searched_ns;	/* in all threads, and not only the first */
	uint64_t swept[2];	/* a hash of the forks at the latest sweep, by kind of look */
	uint64_t reaped_faults; /* at the latest look */
	pid_t twin;		/* one that ran the same program at the latest look, or 0 */
};

/*
 * Returns whether a child may have done work that the user would miss. Given a tracer, it also
 * takes the inherited breakpoints out of forks.
 */
bool children__look(struct children *children, const struct process *process, struct tracer *tracer,
		    bool has_patterns, uint64_t now_ns);
