/* The part of target/process.h for the files that a process holds. */
#include "target/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define DELETED " (deleted)"

void process__for_each_file(const struct process *process, const char *suffix,
			    void (*visit)(const char *path, uint64_t bytes, void *context),
			    void *context)
{
	static const char *const lists[] = { "fd", "map_files" };
	const struct dirent *entry;
	char path[PATH_MAX];
	struct stat status;

	for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
		DIR *links = procfs__open_directory(process, lists[i]);

		while (links && (entry = readdir(links))) {
			const ssize_t length =
				readlinkat(dirfd(links), entry->d_name, path, sizeof(path) - 1);

			path[length > 0 ? length : 0] = '\0';
			if (text__ends(path, DELETED))
				path[length - strlen(DELETED)] = '\0';
			if (text__ends(path, suffix) &&
			    !fstatat(dirfd(links), entry->d_name, &status, 0))
				visit(path, status.st_size, context);
		}
		if (links)
			closedir(links);
	}
}
