/* --metrics FILE: replaced whole each time, so that a reader never sees a part of it. */
#pragma once

#include "cli/options.h"
#include "cli/output_file.h"
#include "session/group.h"

struct metrics {
	struct output_file file;
	ARRAY(struct written) written; /* one for each process of the group */
};

/* Checks that the file could be replaced, and changes nothing. */
int metrics__open(struct metrics *metrics, const char *path, struct execprof_error *error);
/* Returns -1, with errno, on failure, and leaves the old file. */
int metrics__write(struct metrics *metrics, struct process_group *group, bool tracing);
void metrics__close(struct metrics *metrics);
