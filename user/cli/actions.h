/* The command's actions. Each prints its own failures, and returns an exit status. */
#pragma once

#include "cli/options.h"

/* tracing.c: also --list. */
int action__trace(const struct options *options);
/* saved.c: report and diff, which need no privileges. */
int action__on_files(const struct options *options);
/* inspect.c */
int action__inspect(const struct options *options);

#define STATUS_USAGE 2

/* Prints an error, and returns the exit status that goes with it. */
static inline int print_error(const struct execprof_error *error)
{
	fprintf(stderr, PROGRAM ": %s\n", error->message);
	if (error->usage)
		fputs("Try '" PROGRAM " --help'.\n", stderr);
	return error->usage ? STATUS_USAGE : EXIT_FAILURE;
}
