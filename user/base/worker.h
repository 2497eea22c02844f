/* Threads of the library's own. They take no signals, which are the caller's business. */
#pragma once

#include <pthread.h>
#include <string.h>

#include "base/error.h"

/* Returns an errno. */
int worker__start(pthread_t *thread, void *(*work)(void *context), void *context);
int worker__start_or_explain(pthread_t *thread, void *(*work)(void *context), void *context,
			     struct execprof_error *error);

/* For work that mostly waits: does it on each item of an array, in up to so many threads. */
#define workers__for_each(array, threads_max, work)                                                \
	workers__run((array)->items, (array)->count, sizeof(*(array)->items), threads_max, work)
void workers__run(const void *items, size_t count, size_t item_size, size_t threads_max,
		  void (*work)(const void *item));
