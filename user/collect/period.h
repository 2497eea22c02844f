/*
 * Snapshots of a stretch of time: the last ten seconds, or one --interval.
 *
 * The collector's counters only rise. A baseline records them as a snapshot is taken, and a later
 * snapshot subtracts them. So a call belongs, whole, to the period in which it ends, and periods
 * that follow each other add up to the whole run.
 */
#pragma once

#include "base/map.h"

/* A zeroed one stands for the start. */
struct baseline {
	struct map counters; /* by the address or number that tells whose they are */
	uint64_t time_ns;
	uint64_t resets; /* one from before a reset stands for the start too */
};

struct period {
	const struct baseline *from; /* NULL for the whole run */
	struct baseline *to;	     /* an empty one to fill in, or NULL */
	bool incomplete;	     /* memory ran out */
};

/* Records a value. Returns what it was at the start of the period, or NULL. */
const void *period__recall(struct period *period, uint64_t id, const void *value, size_t size);
/* Records a run of uint64_t, then takes from each what it was at the start of the period. */
void period__clip(struct period *period, uint64_t id, void *counters, size_t size);
/* Leaves it zeroed. */
void baseline__free(struct baseline *baseline);
