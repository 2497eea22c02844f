/* Perf events that run a BPF program, each in one thread. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "base/map.h"
#include "target/process.h"

NAMED_ARRAY(perf_events, int); /* descriptors */

/* Returns a descriptor, with the event switched off, or a negative errno. */
int perf__open(struct perf_event_attr attr, int program, const struct process *process, pid_t tid);
/*
 * Adds an enabled event for each thread that is not in the set `seen`, and puts the thread there.
 * Returns how many threads were new, or a negative errno.
 */
int perf_events__spread(struct perf_events *events, struct perf_event_attr attr, int program,
			const struct process *process, struct map *seen);
