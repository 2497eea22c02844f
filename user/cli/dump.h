/*
 * --dump-tensors DIR: a .npy file for each tensor, and index.json, readable by their owner alone.
 */
#pragma once

#include "cli/destination.h"
#include "runtimes/executorch/tensors.h"

/* A zeroed dump_directory is closed. */
struct dump_directory {
	const char *path;
	struct destination destination;
	int fd;
	bool created; /* by us */
};

/* The directory must be new or empty, so that no file in it can be another run's. */
int dump_directory__open(struct dump_directory *directory, const char *path,
			 struct execprof_error *error);
/* Also says on standard error what it has written. */
int dump_directory__write(struct dump_directory *directory, const struct tensors *tensors,
			  struct execprof_error *error);
void dump_directory__close(struct dump_directory *directory);
