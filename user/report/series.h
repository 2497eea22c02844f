/*
 * Chooses the rows that get Prometheus series. Each series costs the server memory,
 * and one that comes and goes breaks rate(). So the choice is small, and stable between writes.
 */
#pragma once

#include "snapshot/snapshot.h"

#define SERIES_STAGES_MAX 200 /* in each table */
#define SERIES_MODULES_MAX 100

/* The rows of one process that have series. */
struct series {
	struct execprof_snapshot *stages; /* all rows, but of the modules only the roots */
	struct execprof_snapshot *groups; /* the modules, with siblings grouped */
	ARRAY(const struct snapshot_row *) modules; /* the groups nearest to the roots */
};

/* False when out of memory. The series must be freed either way. */
bool series__choose(struct series *series, const struct execprof_snapshot *snapshot);
void series__free(struct series *series);
