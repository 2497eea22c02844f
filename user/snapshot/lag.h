/* Which process of a merged snapshot holds the others up. */
#pragma once

#include "snapshot/snapshot.h"

/* These have no row's name unless one process is slower by enough to matter. */
struct lag snapshot__find_lag(const struct execprof_snapshot *snapshot,
			      const struct snapshot_row *entry);
struct lag snapshot__find_straggler(const struct execprof_snapshot *snapshot);
