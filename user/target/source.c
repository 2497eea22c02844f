#include "target/source.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/maps.h"

#define FILE_BYTES_MAX (16 << 20)

static int open_as_target(const struct process *process, const char *path)
{
	SCOPED_FD root = process__open_root(process);
	struct credentials credentials;
	int uid, gid, fd;

	if (root < 0 || !process__credentials(process, &credentials))
		return -1;
	gid = setfsgid(credentials.gid);
	uid = setfsuid(credentials.uid);
	fd = maps__open_in(root, path);
	setfsuid(uid);
	setfsgid(gid);
	return fd;
}

/* The kernel's own files, a read of which may wait or have effects, have no size. */
static char *read_whole(int fd)
{
	struct stat status;
	char *text = NULL;

	if (!fstat(fd, &status) && status.st_size && status.st_size <= FILE_BYTES_MAX)
		text = calloc(1, status.st_size + 1);
	if (text && read(fd, text, status.st_size) < 0)
		text[0] = '\0';
	return text;
}

/* NULL if the text ends before that many lines have. */
static const char *skip_lines(const char *text, uint32_t count)
{
	for (; text && count; count--) {
		const char *end = strchrnul(text, '\n');

		text = *text ? end + (*end != '\0') : NULL;
	}
	return text;
}

char *source__read(const struct process *process, const char *path, uint32_t first, uint32_t last)
{
	SCOPED_FD fd = first && first <= last && !fnmatch("/*.py", path, 0)
			       ? open_as_target(process, path)
			       : -1;
	char *text = fd < 0 ? NULL : read_whole(fd), *lines;
	const char *start = skip_lines(text, first - 1), *end = skip_lines(start, last - first + 1);

	lines = end ? strndup(start, end - start) : NULL;
	free(text);
	return lines;
}
