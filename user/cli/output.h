/* Where the report goes. A file is opened before tracing, and overwritten only at the end. */
#pragma once

#include "cli/options.h"

struct output {
	const char *path;
	FILE *file;
	bool created; /* by us, and still empty */
};

int output__open(struct output *output, const char *path, struct execprof_error *error);
/* If a file cannot be written, the text report goes to standard output so as not to be lost. */
int output__write(struct output *output, const struct execprof_snapshot *snapshot,
		  const struct options *options, struct execprof_error *error);
void output__close(struct output *output);
