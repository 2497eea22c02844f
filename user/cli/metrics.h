/* --metrics FILE: replaced whole each time, so that a reader never sees a part of it. */
#pragma once

#include "cli/options.h"

struct metrics {
	const char *path;
	uint64_t resets, total_ns, ops_ns; /* as last written */
};

/* Fails unless the file could be replaced. It changes nothing. */
int metrics__open(struct metrics *metrics, const char *path, struct execprof_error *error);
/* Returns -1, with errno, on failure, and leaves the old file. */
int metrics__write(struct metrics *metrics, const struct execprof_snapshot *snapshot, bool tracing);
