/* An immutable copy of the collector's state, which outlives it. All output is made from one. */
#pragma once

#include "collect/collector.h"

#define SNAPSHOT_TABLES (EXECPROF_CUDA + 1)

struct execprof_snapshot {
	struct execprof_overview overview;
	ARRAY(struct execprof_row) tables[SNAPSHOT_TABLES];
	ARRAY(struct execprof_call) running;
	ARRAY(char *) notes;
	ARRAY(char *) strings; /* owns the text of all of the above */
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
