/* What torch.compile holds in a process, read from its memory. See docs/torch-compile.md. */
#pragma once

#include <jansson.h>

#include "execprof.h"

struct inspect_options {
	const char *name; /* a glob that selects functions; NULL for all */
	bool generated;	  /* Inductor's source too */
	bool strings;	  /* the program's own strings, in place of '...' */
	bool brief;	  /* only what the summary needs */
};

/* The caller owns the document. */
json_t *inspect__process(pid_t pid, const struct inspect_options *options,
			 struct execprof_error *error);
/* Prints a summary of each function and then, unless `brief`, the whole document as a tree. */
void inspect__print(const json_t *document, bool brief, FILE *out);
