/*
 * What the command traces: one process, several, or those and all their descendants. Each has a
 * session of its own, and their snapshots are merged. The calls mirror those of execprof.h, but
 * none of this is a public interface.
 */
#pragma once

#include "collect/period.h"
#include "native/tensors.h"
#include "snapshot/snapshot.h"

/* All that it points to must last as long as the family. */
struct family_plan {
	struct execprof_options options; /* whose `pid` is not used */
	const pid_t *pids;
	size_t count;
	bool follow;
	uint64_t skip; /* so many requests of each process stay out of the statistics */
	const char *note;
	bool by_instruction;
	uint64_t dump_limit; /* 0 unless the tensors of a single process are dumped */
};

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

struct family *family__open(const struct family_plan *plan, struct execprof_error *error);
void family__list(struct family *family, FILE *out);
/* Before the start: streams a timeline to the empty file. Returns -1, with errno, on failure. */
int family__begin_timeline(struct family *family, FILE *file);
int family__start(struct family *family, struct execprof_error *error);
/* Starts to time a Python function exactly, in each process that is being traced. */
int family__time_function(struct family *family, const char *module, const char *qualname,
			  struct execprof_error *error);
/* Readable once all of the processes have ended. */
int family__exit_fd(const struct family *family);
int family__stop(struct family *family, struct execprof_error *error);
/* Once it has stopped. False when out of memory. */
bool family__tensors(struct family *family, struct tensors *tensors);
/* After the last snapshot. Returns -1, with errno, if the timeline could not all be written. */
int family__end_timeline(struct family *family);
void family__close(struct family *family);

/* --- results.c --- */

/* Since `from`, or with NULL the whole run. `to` is an empty one to fill in, or NULL. */
struct execprof_snapshot *family__snapshot(struct family *family, const struct marker *from,
					   struct marker *to);
/* Of the whole run, unmerged, and without the processes that ended before `since_ns`. */
bool family__parts(struct family *family, uint64_t since_ns, struct parts *parts);
/* Starts the statistics afresh. */
void family__reset(struct family *family);
void parts__free(struct parts *parts);
/* How many bytes it holds. */
size_t marker__size(const struct marker *marker);
/* Leaves it zeroed. */
void marker__free(struct marker *marker);
