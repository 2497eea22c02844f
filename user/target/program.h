/*
 * The files that a program will map when it is started. Uprobes belong to a file and not to a
 * mapping, so these can be probed before the exec, and the program need never be stopped.
 */
#pragma once

#include "base/tool.h"
#include "target/binary.h"

struct program {
	const char *path;
	struct credentials user; /* who will run it, and so who runs its loader for us */
};

/* Visits the executable, past any #! line, and the libraries that it is linked to. */
void program__for_each_file(const struct program *program,
			    void (*visit)(struct binary *binary, void *context), void *context);
/* Looks a command up as execvp does. The caller frees the result. NULL, with errno, if none. */
char *program__find(const char *command);
/* The library that its loader would find by that name, which it need not be linked to; or NULL. */
struct binary *program__find_library(const struct program *program, const char *name);
