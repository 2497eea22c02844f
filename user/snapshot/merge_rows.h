/* The tables of a merged snapshot, in which each row also has every process's part. */
#pragma once

#include "snapshot/snapshot.h"

/* `sum` has no rows yet, and has the processes of these parts, in this order. */
void snapshot__merge_rows(struct execprof_snapshot *sum,
			  const struct execprof_snapshot *const *parts, size_t count);
