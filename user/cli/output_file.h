/*
 * A file that the command writes. Every output goes through here.
 *
 * A regular file is never written in place. The text goes to a draft beside it,
 * NAME.XXXXXX.partial, which is renamed over it on a commit. Until then the old file is whole,
 * whatever fails. A pipe, a device and a descriptor that we were given, such as /dev/stdout, are
 * written directly.
 */
#pragma once

#include <stdio.h>

#include "cli/destination.h"

/* A zeroed one is closed. */
struct output_file {
	const char *path; /* NULL for standard output */
	FILE *stream;	  /* from the begin to the end */
	mode_t mode;	  /* the permissions to give it, or 0 for the old file's or the usual */

	struct destination destination;
	bool is_open;
	bool is_direct;
	char draft[NAME_MAX + 1]; /* its name while there is one */
	off_t committed_size;	  /* of a draft that has become the file, or else 0 */
};

/* Fails unless the file could be written. It changes nothing, so it can come before any work. */
int output_file__open(struct output_file *file, const char *path, struct execprof_error *error);
/* A new file in a directory. Returns -1, with errno, on failure; as do the begin and the commit. */
int output_file__open_in(struct output_file *file, int directory, const char *name);
/* Fails if it is the file at `input`, which may be NULL, or "-" for standard input. */
int output_file__spare_input(const struct output_file *file, const char *input,
			     struct execprof_error *error);
/* Fails if the two are one file. Either may be closed. */
int output_file__spare_output(const struct output_file *file, const struct output_file *other,
			      struct execprof_error *error);
/* Whether a commit would take the place of something worth keeping. */
bool output_file__would_replace(const struct output_file *file);

/* Makes `stream` ready, unless it is. */
int output_file__begin(struct output_file *file);
/* Makes what has been written the file. Later writes add to it. */
int output_file__commit(struct output_file *file);
/* Drops what has not been committed. Another begin starts an empty draft. It keeps errno. */
void output_file__end(struct output_file *file);
void output_file__close(struct output_file *file);

/* Describes a failure to write the file at `path`, which may be NULL, by errno. Returns -1. */
int output_file__fail(const char *path, const char *consequence, struct execprof_error *error);
