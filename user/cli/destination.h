/*
 * Where the name of an output leads: a directory that we hold open, and an entry in it.
 *
 * Under sudo we write as root, so a symbolic link could aim us at any file of the system. Links are
 * therefore followed once, here, and only to where the user who ran sudo could write too. All later
 * work goes through the directory's descriptor and follows no link, so changing one does nothing.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "execprof.h"

struct destination {
	int directory;
	char name[NAME_MAX + 1];
	bool exists;
	struct stat status; /* if the entry exists */
	int inherited; /* for a name such as /dev/stdout, the descriptor that it means; or -1 */
};

#define DESTINATION_CLOSED ((struct destination){ .directory = -1, .inherited = -1 })

/* Resolves `path`. The destination must be closed even if this fails. */
int destination__find(struct destination *destination, const char *path,
		      struct execprof_error *error);
/* An entry of a directory that is open already. Returns -1, with errno, on failure. */
int destination__find_in(struct destination *destination, int directory, const char *name);
/* Opens a device or a pipe for writing, unless the entry has been swapped since it was found. */
int destination__open_device(const struct destination *destination);
/* Whether the destination is this regular file. */
bool destination__holds(const struct destination *destination, const struct stat *file);
/* Whether writing one would overwrite the other. A device or a pipe may be shared. */
bool destination__is_same(const struct destination *a, const struct destination *b);
void destination__close(struct destination *destination);
