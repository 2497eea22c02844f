#include "target/procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

int procfs__open_process(pid_t id)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", id);
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Once the main thread has exited, /proc/PID shows no memory, files or root. /proc/TID does. */
int procfs__open(const struct process *process, const char *name, int flags)
{
	const pid_t tid = text__begins(name, "task") ? process->pid : process__live_thread(process);
	int directory, fd = -1;

	if (tid == process->pid)
		return openat(process->directory, name, flags | O_CLOEXEC);
	directory = procfs__open_process(tid);
	if (directory < 0)
		return -1;
	if (process__has_thread(process, tid))
		fd = openat(directory, name, flags | O_CLOEXEC);
	close(directory);
	return fd;
}

int procfs__stat(const struct process *process, const char *name, struct stat *status)
{
	const int fd = procfs__open(process, name, O_PATH);
	const int result = fd < 0 ? -1 : fstat(fd, status);

	if (fd >= 0)
		close(fd);
	return result;
}

FILE *process__fopen(const struct process *process, const char *name)
{
	int fd = procfs__open(process, name, O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

DIR *procfs__open_directory(const struct process *process, const char *name)
{
	const int fd = procfs__open(process, name, O_RDONLY | O_DIRECTORY);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (fd >= 0 && !directory)
		close(fd);
	return directory;
}

static uint64_t value_in(const struct process *process, const char *file, const char *key)
{
	FILE *status = process__fopen(process, file);
	uint64_t value = 0;
	char line[256];

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status)) {
		const char *last = strrchr(line, '\t');

		if (last && !strncmp(line, key, strlen(key))) {
			value = strtoull(last, NULL, 10);
			break;
		}
	}
	fclose(status);
	return value;
}

uint64_t procfs__status(const struct process *process, const char *key)
{
	return value_in(process, "status", key);
}

uint64_t procfs__thread_status(const struct process *process, pid_t tid, const char *key)
{
	char file[32];

	snprintf(file, sizeof(file), "task/%d/status", tid);
	return value_in(process, file, key);
}

size_t procfs__read(const struct process *process, const char *name, char *out, size_t size)
{
	FILE *file = process__fopen(process, name);
	size_t length = 0;

	if (file) {
		length = fread(out, 1, size - 1, file);
		fclose(file);
	}
	out[length] = '\0';
	return length;
}
