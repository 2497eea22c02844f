/*
 * A call is pending until something has waited for its work, and until then it has no shift
 * (breakdown.h). Its row takes it to be like the other calls. This carries that guess into the call
 * tree and the totals, so that the rows stay shares of the whole.
 */
#pragma once

#include "snapshot/snapshot.h"

/* What the pending calls add to the summary. */
struct pending_time {
	uint64_t requests_ns;
	uint64_t ops_ns;
};

/* The rows and the branches must have their settled times. */
struct pending_time pending__add_to_tree(struct execprof_snapshot *snapshot);
