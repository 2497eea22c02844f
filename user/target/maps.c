#include "target/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/procfs.h"

bool mapping__parse(struct mapping *mapping, char *line)
{
	unsigned int major, minor;
	char permissions[5];
	int path = 0;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mapping->start, &mapping->end, permissions, &mapping->offset, &major, &minor,
		   &mapping->inode, &path) != 7)
		return false;
	line[strcspn(line, "\n")] = '\0';
	mapping->device = (uint64_t)major << 32 | minor;
	mapping->path = line + path;
	/* Private mappings only: a breakpoint must never reach the file. */
	return mapping->inode && strstr(permissions, "xp");
}

/* Turns an O_PATH descriptor into a readable one. Opening a device or a FIFO could have effects. */
static int reopen_regular(int fd)
{
	SCOPED_FD path_fd = fd;
	struct stat status;
	char link[32];

	if (path_fd < 0 || fstat(path_fd, &status))
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	errno = ENOENT;
	return S_ISREG(status.st_mode) ? open(link, O_RDONLY | O_CLOEXEC) : -1;
}

int maps__open_in(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	return reopen_regular((int)syscall(SYS_openat2, root, path, &how, sizeof(how)));
}

int maps__open_path(const struct process *process, const char *path)
{
	SCOPED_FD root = path[0] == '/' ? process__open_root(process) : -1;
	const int fd = root >= 0 ? maps__open_in(root, path) : -1;

	return fd >= 0 ? fd : reopen_regular(open(path, O_PATH | O_CLOEXEC));
}

int mapping__open(const struct mapping *mapping, const struct process *process)
{
	struct stat status;
	char name[64];
	int fd, cause;

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	fd = reopen_regular(procfs__open(process, name, O_PATH));
	if (fd >= 0)
		return fd;
	/* map_files takes a capability. Without it, the path will do if it is the same file. */
	cause = errno;
	fd = maps__open_path(process, mapping->path);
	if (fd >= 0 && (fstat(fd, &status) || status.st_ino != mapping->inode)) {
		close(fd);
		fd = -1;
	}
	errno = cause;
	return fd;
}

int maps__for_each(const struct process *process,
		   void (*visit)(const struct mapping *mapping, void *context), void *context)
{
	CLEANUP(record_walk__end) struct record_walk line = { process__fopen(process, "maps") };
	struct mapping mapping;

	while (line.file && getline(&line.text, &line.size, line.file) > 0) {
		if (mapping__parse(&mapping, line.text))
			visit(&mapping, context);
	}
	return line.file ? 0 : -1;
}

static void cross_off(const struct mapping *mapping, void *inode)
{
	if (mapping->inode == *(uint64_t *)inode)
		*(uint64_t *)inode = 0;
}

bool maps__has_file(const struct process *process, const struct stat *file)
{
	uint64_t inode = file->st_ino;

	return maps__for_each(process, cross_off, &inode) || !inode;
}
