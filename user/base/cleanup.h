/* Variables that release what they hold when they go out of scope. */
#pragma once

#include <stdio.h>
#include <unistd.h>

#define CLEANUP(release) __attribute__((cleanup(release)))
#define SCOPED_FD CLEANUP(close_fd) const int
#define SCOPED_FILE CLEANUP(close_file) FILE *const

static inline void close_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void close_file(FILE *const *file)
{
	if (*file)
		fclose(*file);
}
