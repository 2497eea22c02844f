/* A file to write. It is opened early, but emptied only when there is something for it. */
#pragma once

#include "cli/options.h"

struct output {
	const char *path; /* NULL for standard output */
	FILE *file;
	bool created; /* by us, and still empty */
	bool begun;
};

int output__open(struct output *output, const char *path, struct execprof_error *error);
/* Empties it, the first time. Returns -1, with errno, on failure; as does the next. */
int output__begin(struct output *output);
int output__append(struct output *output, const struct execprof_snapshot *snapshot,
		   struct report_style style);
/* The last report. If it cannot be written, it goes to the terminal as text. */
int output__finish(struct output *output, const struct execprof_snapshot *snapshot,
		   struct report_style style, struct execprof_error *error);
/* Describes a failure to write the file, which may be NULL, by errno. Returns -1. */
int output__fail(const char *path, const char *consequence, struct execprof_error *error);
void output__close(struct output *output);
