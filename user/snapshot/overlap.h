/*
 * Finds the reports of a merge that hold the same calls: a file given twice, a merged report and
 * one of its parts, a run and one of its intervals. Two reports do if they have one process, on one
 * host, at one time.
 */
#pragma once

#include "snapshot/snapshot.h"

struct overlap {
	bool left_out; /* of the merge, because it shares calls with a report that is in it */
	size_t other;  /* the index of that one */
	bool is_lost;  /* it also has calls that none in the merge has */
};

/* Fills in one overlap for each report. The longer of two stays. False when out of memory. */
bool snapshot__find_overlaps(const struct execprof_snapshot *const *parts, size_t count,
			     struct overlap *overlaps);
/* The one process of a snapshot that is not merged. Its texts are the snapshot's. */
struct snapshot_process snapshot__as_process(const struct execprof_snapshot *snapshot);
/* Gives a snapshot that was just taken its host_id. Containers may share a host name and PIDs. */
void snapshot__identify_host(struct execprof_snapshot *snapshot);
