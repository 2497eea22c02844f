#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/sudo_user.h"

#define LINKS_MAX 40 /* as in the kernel */
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static int fail_with(int cause)
{
	errno = cause;
	return -1;
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int open_directory(int from, const char *path, bool *has_link)
{
	const struct open_how how = { DIRECTORY_FLAGS, .resolve = RESOLVE_NO_SYMLINKS };
	const int fd = (int)syscall(SYS_openat2, from, path, &how, sizeof(how));

	if (fd >= 0)
		return fd;
	*has_link = true;
	return openat(from, path, DIRECTORY_FLAGS);
}

/* Takes over the descriptor `directory`. */
static int move_to(struct destination *destination, int directory, const char *name)
{
	if (directory < 0)
		return -1;
	destination__close(destination);
	destination->directory = directory;
	if (snprintf(destination->name, sizeof(destination->name), "%s", name) > NAME_MAX)
		return fail_with(ENAMETOOLONG);
	destination->exists = !fstatat(directory, name, &destination->status, AT_SYMLINK_NOFOLLOW);
	return destination->exists || errno == ENOENT ? 0 : -1;
}

static int walk(struct destination *destination, int from, const char *path, bool *has_link)
{
	char head[PATH_MAX], tail[PATH_MAX];

	if (!path[0] || snprintf(head, sizeof(head), "%s", path) >= PATH_MAX)
		return fail_with(path[0] ? ENAMETOOLONG : ENOENT);
	memcpy(tail, head, strlen(head) + 1);
	return move_to(destination, open_directory(from, dirname(head), has_link), basename(tail));
}

static bool is_link(const struct destination *destination)
{
	return destination->exists && S_ISLNK(destination->status.st_mode);
}

/* Recognises /proc/self/fd/N for an inherited descriptor. Our own are all close-on-exec. */
static bool take_inherited(struct destination *destination, const struct stat *directory)
{
	const int fd = (int)strtol(destination->name, NULL, 10);
	struct stat own;

	if (stat("/proc/self/fd", &own) || !is_same_inode(&own, directory) || fcntl(fd, F_GETFD))
		return false;
	destination->inherited = fd;
	return !fstat(fd, &destination->status);
}

/* The rule of the kernel's fs.protected_symlinks, against another user's link in /tmp. */
static bool is_untrusted_link(const struct stat *link, const struct stat *directory)
{
	return directory->st_mode & S_ISVTX && directory->st_mode & S_IWOTH &&
	       link->st_uid != directory->st_uid && link->st_uid != geteuid() &&
	       link->st_uid != sudo_user__uid();
}

static int follow_link(struct destination *destination, bool *has_link)
{
	struct stat directory, end;
	char target[PATH_MAX] = "";

	if (fstat(destination->directory, &directory))
		return -1;
	if (take_inherited(destination, &directory))
		return 0;
	if (is_untrusted_link(&destination->status, &directory))
		return fail_with(EACCES);
	*has_link = true;
	if (readlinkat(destination->directory, destination->name, target, sizeof(target) - 1) < 0)
		return -1;
	/* Another process's pipe, as in /proc/1/fd/1, has no name but this link. */
	if (!strncmp(target, "pipe:[", strlen("pipe:[")) &&
	    !fstatat(destination->directory, destination->name, &end, 0) && S_ISFIFO(end.st_mode)) {
		destination->status = end;
		return 0;
	}
	return walk(destination, destination->directory, target, has_link);
}

static int resolve(struct destination *destination, const char *path, bool *has_link)
{
	if (walk(destination, AT_FDCWD, path, has_link))
		return -1;
	for (int links = 0; is_link(destination); links++) {
		if (links == LINKS_MAX)
			return fail_with(ELOOP);
		if (follow_link(destination, has_link))
			return -1;
	}
	return 0;
}

int destination__find(struct destination *destination, const char *path,
		      struct execprof_error *error)
{
	bool has_link = false;

	*destination = DESTINATION_CLOSED;
	if (resolve(destination, path, &has_link))
		return error__set(
			error,
			"cannot write %s: %s; name a file in a directory that exists and is writable",
			path, strerror(errno));
	if (has_link && destination->inherited < 0 &&
	    !sudo_user__may_write(destination->directory,
				  destination->exists ? destination->name : "."))
		return error__set(
			error,
			"cannot write %s: it leads through a link to where the user who ran sudo may not write; if that is meant, give the path without the link",
			path);
	return 0;
}

int destination__find_in(struct destination *destination, int directory, const char *name)
{
	*destination = DESTINATION_CLOSED;
	return move_to(destination, fcntl(directory, F_DUPFD_CLOEXEC, 0), name);
}

/* Opening a device can have effects, so the entry is first opened with O_PATH and checked. */
int destination__open_device(const struct destination *destination)
{
	const int entry = openat(destination->directory, destination->name, O_PATH | O_CLOEXEC);
	struct stat status;
	char path[32];
	int fd = -1;

	if (entry < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", entry);
	errno = ESTALE;
	if (!fstat(entry, &status) && is_same_inode(&status, &destination->status))
		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	close(entry);
	return fd;
}

bool destination__holds(const struct destination *destination, const struct stat *file)
{
	return destination->exists && S_ISREG(file->st_mode) &&
	       is_same_inode(&destination->status, file);
}

bool destination__is_same(const struct destination *a, const struct destination *b)
{
	struct stat first, second;

	if (a->exists || b->exists)
		return b->exists && destination__holds(a, &b->status);
	return !fstat(a->directory, &first) && !fstat(b->directory, &second) &&
	       is_same_inode(&first, &second) && !strcmp(a->name, b->name);
}

void destination__close(struct destination *destination)
{
	if (destination->directory >= 0)
		close(destination->directory);
	destination->directory = -1;
}
