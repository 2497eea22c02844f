/*
 * Sizes the BPF maps of one run's tracers, so that many processes fit in little kernel memory.
 *
 * The kernel allocates a map whole as it creates it. A tracer's maps are of two kinds.
 *
 * The ring and the caches can be small without making a number wrong: a lost event is counted, and
 * what a cache forgets is sent again. A few tracers at a time get large ones, and the rest smaller.
 *
 * Most other maps hold the state of threads and open calls, where an eviction would go unseen.
 * Nor is a small LRU map safe for being nearly empty, since each CPU sets entries aside for itself.
 * So the tracers of several processes share one large map of each kind, and every tracer marks its
 * keys with a number of its own.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define MAP_BUDGET_TIERS 4
#define MAP_BUDGET_SHARED 8

struct execprof_bpf;

/* Any thread may use it. It must outlast its tracers. */
struct map_budget {
	bool has_several; /* processes */
	bool has_dump;	  /* of tensors */

	/* The rest is its own. */
	pthread_mutex_t lock;
	_Atomic size_t tracers[MAP_BUDGET_TIERS];
	unsigned long serial; /* of the latest tracer */
	int shared_fds[MAP_BUDGET_SHARED];
	size_t shared_count;
};

void map_budget__init(struct map_budget *budget, bool has_several, bool has_dump);
/* Sets up the maps of an object that is not yet loaded. Returns its tier, or a negative errno. */
int map_budget__take(struct map_budget *budget, struct execprof_bpf *bpf);
void map_budget__give_back(struct map_budget *budget, int tier);
void map_budget__free(struct map_budget *budget);
