/* Finds the reports of a merge that hold the same calls, and would count them twice. */
#pragma once

#include "snapshot/snapshot.h"

struct overlap {
	bool left_out; /* of the merge, because it shares calls with a report that is in it */
	size_t other;  /* the index of that report */
	bool is_lost;  /* it also has calls that no report in the merge has */
};

/* Fills in one overlap for each report. False when out of memory. */
bool snapshot__find_overlaps(const struct execprof_snapshot *const *parts, size_t count,
			     struct overlap *overlaps);
/* Describes the one process of an unmerged snapshot. The texts stay the snapshot's. */
struct snapshot_process snapshot__as_process(const struct execprof_snapshot *snapshot);
/* Sets host_id from the boot and the PID namespace. Containers may share a host name and PIDs. */
void snapshot__identify_host(struct execprof_snapshot *snapshot);
