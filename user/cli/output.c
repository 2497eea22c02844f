#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/invoker.h"

int output__open(struct output *output, const char *path, struct execprof_error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	int fd;

	*output = (struct output){ .path = path, .file = stdout };
	if (!path)
		return 0;
	fd = open(path, flags | O_EXCL, 0666);
	output->created = fd >= 0;
	if (output->created)
		invoker__give(fd);
	else if (errno == EEXIST)
		fd = open(path, flags, 0666);
	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	return output->file ? 0 : output__fail(path, "", error);
}

int output__fail(const char *path, const char *consequence, struct execprof_error *error)
{
	const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return error__set(error, "cannot write %s: %s; %s%s%s", path ?: "standard output",
			  strerror(errno), consequence, *consequence ? "; " : "",
			  full	 ? "free some space, or choose another disk"
			  : path ? "name a file in a directory that exists and is writable"
				 : "check where it leads");
}

int output__begin(struct output *output)
{
	const int fd = fileno(output->file);
	struct stat status;

	if (output->path && !output->begun && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
	    ftruncate(fd, 0))
		return -1;
	output->begun = true;
	return 0;
}

int output__append(struct output *output, const struct execprof_snapshot *snapshot,
		   struct report_style style)
{
	style.follows = output->begun;
	if (output__begin(output) || report__write(snapshot, style, output->file))
		return -1;
	output->created = false;
	return 0;
}

int output__finish(struct output *output, const struct execprof_snapshot *snapshot,
		   struct report_style style, struct execprof_error *error)
{
	if (!output__append(output, snapshot, style))
		return 0;
	if (!output->path && errno == EPIPE) /* the reader has seen enough, as head does */
		return 0;
	output__fail(output->path,
		     output->path ? "the report went to standard output instead"
				  : "the report went to standard error instead",
		     error);
	execprof_snapshot__write(snapshot, EXECPROF_TEXT, style.unit,
				 output->path ? stdout : stderr);
	return -1;
}

void output__close(struct output *output)
{
	if (output->path && output->file)
		fclose(output->file);
	if (output->path && output->created)
		unlink(output->path);
}
