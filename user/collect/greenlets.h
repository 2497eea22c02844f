/*
 * Greenlets take turns on one thread, and each has calls of its own open. So each counts as a
 * thread. A greenlet that finds the thread's id in use by another's open calls gets an id that no
 * real thread has, and passes it on once its own calls are over.
 */
#pragma once

#include "base/map.h"

#define GREENLET_FIRST_ID (1U << 30)

struct greenlets {
	struct map hosts; /* the real threads, by id */
	uint32_t count;	  /* of the ids that have been made up */
};

/* The thread's events from now on are this greenlet's. `threads` are the collector's. */
void greenlets__switch(struct greenlets *greenlets, const struct map *threads, uint32_t tid,
		       uint64_t greenlet);
/* The id of what the thread is running. */
uint32_t greenlets__current(const struct greenlets *greenlets, uint32_t tid);
void greenlets__free(struct greenlets *greenlets);
