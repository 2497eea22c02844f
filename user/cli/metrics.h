/* --metrics FILE: replaced whole each time, so that a reader never sees a part of it. */
#pragma once

#include "cli/options.h"

/* Fails unless the file could be replaced. It changes nothing. */
int metrics__check(const char *path, struct execprof_error *error);
/* Returns -1, with errno, on failure, and leaves the old file. */
int metrics__write(const char *path, const struct execprof_snapshot *snapshot, bool tracing);
