/*
 * What the metrics give series to. Each series costs the server memory, and one that comes and goes
 * breaks rate(), so the choice is small, and changes as little as it can from one write to the
 * next.
 */
#pragma once

#include "snapshot/snapshot.h"

#define SERIES_STAGES_MAX 200 /* in each table */
#define SERIES_MODULES_MAX 100
#define SERIES_FUNCTIONS_MAX 100

/* The rows of one process that have series. */
struct series {
	struct execprof_snapshot *stages;	    /* of the modules, it has only the roots */
	struct execprof_snapshot *groups;	    /* the modules, with siblings grouped */
	ARRAY(const struct snapshot_row *) modules; /* those of them near the top */
};

/* False when out of memory. It must be freed either way. */
bool series__choose(struct series *series, const struct execprof_snapshot *snapshot);
void series__free(struct series *series);

/*
 * A function gets series once it has been seen to be hot, and keeps them. `chosen` remembers which
 * have, from one call to the next. This leaves only those in the snapshot.
 */
void series__keep_hot_functions(struct map *chosen, struct execprof_snapshot *snapshot);
