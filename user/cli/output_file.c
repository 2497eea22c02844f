#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/sudo_user.h"

#define TEMP_TRIES 100
#define TEMP_NUMBERS 0x1000000

int output_file__fail(const char *path, const char *consequence, struct execprof_error *error)
{
	const char *remedy = "name a file in a directory that exists and is writable";

	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		remedy = "free some space, or choose another disk";
	else if (errno == EBUSY)
		remedy =
			"a file that is mounted by itself cannot be replaced, so mount its directory";
	else if (!path)
		remedy = "check where it leads";
	return error__set(error, "cannot write %s: %s; %s%s%s", path ?: "standard output",
			  strerror(errno), consequence, *consequence ? "; " : "", remedy);
}

/* Takes over the descriptor, which may be -1. */
static int open_stream(struct output_file *file, int fd)
{
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (fd >= 0 && !file->stream)
		close(fd);
	return file->stream ? 0 : -1;
}

/* Fails if the file could not be renamed over, or is read-only. */
static int check_replaceable(const struct destination *destination)
{
	struct statx status;

	if (!destination->exists)
		return 0;
	if (!statx(destination->directory, destination->name, AT_SYMLINK_NOFOLLOW, 0, &status) &&
	    status.stx_attributes & STATX_ATTR_MOUNT_ROOT) {
		errno = EBUSY;
		return -1;
	}
	return faccessat(destination->directory, destination->name, W_OK, AT_EACCESS);
}

static int prepare(struct output_file *file)
{
	const struct destination *destination = &file->destination;

	if (destination->inherited >= 0) {
		file->is_direct = true;
		return open_stream(file, fcntl(destination->inherited, F_DUPFD_CLOEXEC, 0));
	}
	if (destination->exists && !S_ISREG(destination->status.st_mode)) {
		file->is_direct = true;
		return open_stream(file, destination__open_device(destination));
	}
	if (text__ends(file->path, "/")) {
		errno = ENOTDIR;
		return -1;
	}
	if (check_replaceable(destination) || output_file__begin(file))
		return -1;
	output_file__end(file);
	return 0;
}

int output_file__open(struct output_file *file, const char *path, struct execprof_error *error)
{
	*file = (struct output_file){ path, .destination = DESTINATION_CLOSED, .is_open = true };
	if (!path) {
		file->stream = stdout;
		file->is_direct = true;
		file->destination.exists = !fstat(STDOUT_FILENO, &file->destination.status);
		return 0;
	}
	if (destination__find(&file->destination, path, error))
		return -1;
	return prepare(file) ? output_file__fail(path, "", error) : 0;
}

int output_file__open_in(struct output_file *file, int directory, const char *name)
{
	*file = (struct output_file){ name, .is_open = true };
	if (destination__find_in(&file->destination, directory, name))
		return -1;
	errno = EEXIST;
	return file->destination.exists ? -1 : 0;
}

int output_file__check_not_input(const struct output_file *file, const char *input,
				 struct execprof_error *error)
{
	struct stat status;

	if (!input || (strcmp(input, "-") ? stat(input, &status) : fstat(STDIN_FILENO, &status)) ||
	    !destination__holds(&file->destination, &status))
		return 0;
	return error__usage(
		error,
		"%s is an input, and writing %s would overwrite it; name another file for the output",
		input, file->path ?: "standard output");
}

int output_file__check_distinct(const struct output_file *file, const struct output_file *other,
				struct execprof_error *error)
{
	if (!file->is_open || !other->is_open ||
	    !destination__is_same(&file->destination, &other->destination))
		return 0;
	return error__usage(error, "%s is named twice, also as %s; give each output its own file",
			    file->path ?: "standard output", other->path ?: "standard output");
}

bool output_file__would_replace(const struct output_file *file)
{
	return !file->is_direct && !file->committed_size && file->destination.exists &&
	       file->destination.status.st_size;
}

static int create_temp_file(struct output_file *file, mode_t mode)
{
	const struct destination *destination = &file->destination;
	int fd = -1;

	errno = EEXIST;
	for (int tries = 0; fd < 0 && errno == EEXIST && tries < TEMP_TRIES; tries++) {
		snprintf(file->temp_name, sizeof(file->temp_name), "%.200s.%06x.partial",
			 destination->name, (unsigned int)(clock__now() % TEMP_NUMBERS));
		fd = openat(destination->directory, file->temp_name,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	}
	if (fd < 0)
		file->temp_name[0] = '\0';
	return fd;
}

/* Failing to set the owner or the mode is no error: some file systems have neither. */
int output_file__begin(struct output_file *file)
{
	const struct stat *old = file->destination.exists ? &file->destination.status : NULL;
	const mode_t old_mode = old ? old->st_mode & ACCESSPERMS : 0, mode = file->mode ?: old_mode;
	int fd;

	if (file->stream)
		return 0;
	fd = create_temp_file(file, mode ? S_IRUSR | S_IWUSR : DEFFILEMODE);
	if (fd < 0)
		return -1;
	if (mode)
		fchmod(fd, mode);
	if (!old || fchown(fd, old->st_uid, old->st_gid))
		sudo_user__chown(fd);
	return open_stream(file, fd);
}

int output_file__commit(struct output_file *file)
{
	const int directory = file->destination.directory, fd = fileno(file->stream);

	if (fflush(file->stream) || ferror(file->stream))
		return -1;
	if (file->is_direct)
		return 0;
	/* The old file must outlast a crash too, and some file systems report errors only now. */
	if (output_file__would_replace(file) && fdatasync(fd) && errno != EINVAL)
		return -1;
	if (file->temp_name[0] &&
	    renameat(directory, file->temp_name, directory, file->destination.name))
		return -1;
	file->temp_name[0] = '\0';
	file->committed_size = ftello(file->stream);
	return 0;
}

void output_file__end(struct output_file *file)
{
	const int cause = errno;

	if (file->temp_name[0])
		unlinkat(file->destination.directory, file->temp_name, 0);
	/* A log that a failed write has left with half a line goes back to its last whole one. */
	if (file->committed_size && ferror(file->stream) &&
	    !ftruncate(fileno(file->stream), file->committed_size))
		__fpurge(file->stream);
	if (file->stream && !file->is_direct) {
		fclose(file->stream);
		file->stream = NULL;
	}
	file->temp_name[0] = '\0';
	file->committed_size = 0;
	errno = cause;
}

void output_file__close(struct output_file *file)
{
	const int cause = errno;

	if (!file->is_open)
		return;
	output_file__end(file);
	if (file->path && file->stream)
		fclose(file->stream);
	destination__close(&file->destination);
	*file = (struct output_file){ 0 };
	errno = cause;
}

int output_file__write_report(struct output_file *file, const struct execprof_snapshot *snapshot,
			      struct report_style style, struct execprof_error *error)
{
	if (!output_file__begin(file) && !report__write(snapshot, style, file->stream) &&
	    !output_file__commit(file))
		return 0;
	if (!file->path && errno == EPIPE) /* the reader has seen enough, as head does */
		return 0;
	output_file__fail(file->path,
			  file->path ? "the report went to standard output instead"
				     : "the report went to standard error instead",
			  error);
	execprof_snapshot__write(snapshot, EXECPROF_TEXT, style.unit, file->path ? stdout : stderr);
	return -1;
}
