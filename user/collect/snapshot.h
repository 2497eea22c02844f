/* An immutable copy of the collector's state, which outlives it. All output is made from one. */
#pragma once

#include "collect/collector.h"

#define SNAPSHOT_TABLES (EXECPROF_CUDA + 1)

struct snapshot_row {
	struct execprof_row row;
	uint64_t rank_ns;	    /* what its table is sorted by */
	const struct row *original; /* good only while the snapshot is being taken */
};

struct snapshot_group {
	struct execprof_group group;
	struct execprof_member members[GROUP_MEMBERS_MAX];
	size_t size;
};

struct execprof_snapshot {
	struct execprof_overview overview;
	ARRAY(struct snapshot_row) tables[SNAPSHOT_TABLES];
	ARRAY(struct execprof_call) running;
	ARRAY(struct execprof_site) sites;
	ARRAY(struct snapshot_group) groups;
	ARRAY(const char *) notes;
	ARRAY(char *) strings; /* owns the text of all of the above */
	bool incomplete;       /* memory ran out */
};

/*
 * `facts` holds what the collector cannot know: the process, the engine, the probes' hits and
 * cost, and events lost on the way to it. NULL when out of memory.
 */
struct execprof_snapshot *snapshot__take(struct collector *collector,
					 const struct execprof_overview *facts, uint64_t now_ns);
/* Adds a note of its own to a snapshot that has not been handed out yet. */
bool snapshot__add_note(struct execprof_snapshot *snapshot, const char *note);
/* Whether any call was seen, whole or in part. */
bool snapshot__has_calls(const struct execprof_snapshot *snapshot);

/* For snapshot.c and snapshot_cuda.c. A copy of the text that is safe to show; NULL stays NULL. */
const char *snapshot__keep(struct execprof_snapshot *snapshot, const char *raw);
void snapshot__copy_cuda(const struct gpu *gpu, const struct row *row, bool lossy,
			 struct execprof_row *copy);
/* Once the tables are complete. */
void snapshot__add_cuda(struct execprof_snapshot *snapshot, struct collector *collector);
