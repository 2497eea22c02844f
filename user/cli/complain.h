/* The one place where errors are printed. */
#pragma once

#include "cli/options.h"

#define STATUS_USAGE 2

/* Returns the exit status that goes with it. */
static inline int complain(const struct execprof_error *error)
{
	fprintf(stderr, PROGRAM ": %s\n", error->message);
	if (error->usage)
		fputs("Try '" PROGRAM " --help'.\n", stderr);
	return error->usage ? STATUS_USAGE : EXIT_FAILURE;
}
