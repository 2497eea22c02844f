/* Finds the straggler: the process of a merged snapshot that holds the others up. */
#pragma once

#include "snapshot/snapshot.h"

/* The straggler in one row, and in the whole snapshot. Its row.name is NULL if there is none. */
struct straggler snapshot__straggler_in(const struct execprof_snapshot *snapshot,
					const struct snapshot_row *entry);
struct straggler snapshot__find_straggler(const struct execprof_snapshot *snapshot);
