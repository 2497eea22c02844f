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
	SCOPED_FD directory = tid == process->pid ? -1 : procfs__open_process(tid);

	if (tid == process->pid)
		return openat(process->directory, name, flags | O_CLOEXEC);
	if (directory < 0 || !process__has_thread(process, tid))
		return -1;
	return openat(directory, name, flags | O_CLOEXEC);
}

int procfs__stat(const struct process *process, const char *name, struct stat *status)
{
	SCOPED_FD fd = procfs__open(process, name, O_PATH);

	return fd < 0 ? -1 : fstat(fd, status);
}

FILE *process__fopen(const struct process *process, const char *name)
{
	int fd = procfs__open(process, name, O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

void record_walk__end(struct record_walk *walk)
{
	close_file(&walk->file);
	free(walk->text);
}

struct entry_walk entry_walk__begin(const struct process *process, const char *directory)
{
	const int fd = procfs__open(process, directory, O_RDONLY | O_DIRECTORY);
	DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (fd >= 0 && !list)
		close(fd);
	return (struct entry_walk){ list };
}

bool entry_walk__next(struct entry_walk *walk)
{
	for (const struct dirent *entry; walk->list && (entry = readdir(walk->list));) {
		walk->name = entry->d_name;
		walk->tid = (pid_t)strtol(walk->name, NULL, 10);
		if (walk->name[0] != '.')
			return true;
	}
	return false;
}

void entry_walk__end(struct entry_walk *walk)
{
	if (walk->list)
		closedir(walk->list);
}

static uint64_t value_in(const struct process *process, const char *file, const char *key)
{
	procfs__for_each_record(line, process, file, '\n') {
		if (text__begins(line.text, key) && strchr(line.text, '\t'))
			return strtoull(strrchr(line.text, '\t'), NULL, 10);
	}
	return 0;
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
	SCOPED_FILE file = process__fopen(process, name);
	const size_t length = file ? fread(out, 1, size - 1, file) : 0;

	out[length] = '\0';
	return length;
}
