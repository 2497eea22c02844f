#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

int output__open(struct output *output, const char *path, struct execprof_error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	int fd;

	*output = (struct output){ .path = path, .file = stdout };
	if (!path)
		return 0;
	fd = open(path, flags | O_EXCL, 0666);
	output->created = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(path, flags, 0666);
	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return error__set(
			error,
			"cannot write %s: %s; give -o a file in a directory that exists and is writable",
			path, strerror(errno));
	return 0;
}

static int empty_file(FILE *file)
{
	struct stat status;

	return !fstat(fileno(file), &status) && S_ISREG(status.st_mode) ? ftruncate(fileno(file), 0)
									: 0;
}

int output__write(struct output *output, const struct execprof_snapshot *snapshot,
		  const struct options *options, struct execprof_error *error)
{
	int cause;

	if ((!output->path || !empty_file(output->file)) &&
	    !execprof_snapshot__write(snapshot, options->format, options->unit, output->file)) {
		output->created = false;
		return 0;
	}
	cause = errno;
	if (!output->path && cause == EPIPE) /* the reader has seen enough, as head does */
		return 0;
	execprof_snapshot__write(snapshot, EXECPROF_TEXT, options->unit,
				 output->path ? stdout : stderr);
	return error__set(error, "cannot write %s: %s; the report went to standard %s instead",
			  output->path ? output->path : "standard output", strerror(cause),
			  output->path ? "output" : "error");
}

void output__close(struct output *output)
{
	if (output->path && output->file)
		fclose(output->file);
	if (output->path && output->created)
		unlink(output->path);
}
