/*
 * A file that the command writes. Every output goes through here.
 *
 * A regular file is never written in place. The text goes to a temporary file beside it,
 * NAME.XXXXXX.partial, which a commit renames over it. Until then the old file is intact, whatever
 * fails. A pipe, a device or an inherited descriptor, such as /dev/stdout, is written directly.
 */
#pragma once

#include "cli/destination.h"
#include "report/report.h"

/* A zeroed output_file is closed. */
struct output_file {
	const char *path; /* NULL for standard output */
	FILE *stream;	  /* valid from output_file__begin() to output_file__end() */
	mode_t mode;	  /* the permissions to give it, or 0 for the old file's or the usual */

	struct destination destination;
	bool is_open;
	bool is_direct;
	char temp_name[NAME_MAX + 1]; /* empty while there is no temporary file */
	off_t committed_size;	      /* at the last commit, or 0 */
};

/* Fails unless the file could be written. It changes nothing, so it can come before any work. */
int output_file__open(struct output_file *file, const char *path, struct execprof_error *error);
/* Opens a new file in a directory. Like begin and commit, it fails with -1 and errno. */
int output_file__open_in(struct output_file *file, int directory, const char *name);
/* Fails if writing would overwrite `input`, which may be NULL, or "-" for standard input. */
int output_file__check_not_input(const struct output_file *file, const char *input,
				 struct execprof_error *error);
/* Fails if the two are one file. Either may be closed. */
int output_file__check_distinct(const struct output_file *file, const struct output_file *other,
				struct execprof_error *error);
/* Whether a commit would replace an old file that is not empty. */
bool output_file__would_replace(const struct output_file *file);

/* Opens `stream`, unless it is open. */
int output_file__begin(struct output_file *file);
/* Puts what has been written in the file's place. Later writes append to it. */
int output_file__commit(struct output_file *file);
/* Drops what has not been committed, and keeps errno. Another begin starts an empty file. */
void output_file__end(struct output_file *file);
void output_file__close(struct output_file *file);

/* Writes a final report and commits it. So as not to lose it, a failure prints it as text. */
int output_file__write_report(struct output_file *file, const struct execprof_snapshot *snapshot,
			      struct report_style style, struct execprof_error *error);
/* Describes a failure to write the file at `path`, which may be NULL, by errno. Returns -1. */
int output_file__fail(const char *path, const char *consequence, struct execprof_error *error);
