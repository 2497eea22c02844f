/*
 * What the command traces: one process, several, or those and all their descendants. Each has a
 * session of its own, and their snapshots are merged. The calls mirror those of execprof.h, but
 * none of this is a public interface.
 */
#pragma once

#include "collect/period.h"
#include "session/shared.h"
#include "snapshot/snapshot.h"

/* Where a period begins or ends. A zeroed one stands for the start. */
struct marker {
	uint64_t time_ns;
	ARRAY(struct baseline) baselines; /* by place on the roster */
};

/* A snapshot for each place on the roster, or NULL. */
struct parts {
	struct execprof_snapshot **items;
	size_t count;
};

/* Sets `follow` in a plan that `may_follow`, if the model is in a descendant. */
struct process_group *process_group__open(struct group_plan *plan, struct execprof_error *error);
void process_group__list(struct process_group *group, FILE *out);
/* Before the start: streams a timeline to the empty file. Returns -1, with errno, on failure. */
int process_group__begin_timeline(struct process_group *group, FILE *file);
int process_group__start(struct process_group *group, struct execprof_error *error);
/* Starts to time a Python function exactly, in each process that is being traced. */
int process_group__time_function(struct process_group *group, const char *module,
				 const char *qualname, struct execprof_error *error);
/* Readable once all of the processes have ended. */
int process_group__exit_fd(const struct process_group *group);
int process_group__stop(struct process_group *group, struct execprof_error *error);
/* Once it has stopped. False when out of memory. */
bool process_group__tensors(struct process_group *group, struct tensors *tensors);
/* After the last snapshot. Returns -1, with errno, if the timeline could not all be written. */
int process_group__end_timeline(struct process_group *group);
void process_group__close(struct process_group *group);

/* Since `from`, or with NULL the whole run. `to` is an empty one to fill in, or NULL. */
struct execprof_snapshot *process_group__snapshot(struct process_group *group,
						  const struct marker *from, struct marker *to);
/* Of the whole run, unmerged, and without the processes that ended before `since_ns`. */
bool process_group__parts(struct process_group *group, uint64_t since_ns, struct parts *parts);
/* Starts the statistics afresh. */
void process_group__reset(struct process_group *group);
void parts__free(struct parts *parts);
/* How many bytes it holds. */
size_t marker__size(const struct marker *marker);
/* Leaves it zeroed. */
void marker__free(struct marker *marker);
