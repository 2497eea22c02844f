/* Sync sites: the places in the program that wait for the GPU, and how much. */
#pragma once

#include "collect/builder.h"
#include "runtimes/cuda/call.h"
#include "runtimes/cuda/callers.h"

struct sync_site_key {
	const struct caller *caller; /* NULL if unknown */
	const struct label *call;
	const struct row *stage; /* NULL outside all rows */
};

/* Counts a call that has ended, if it is of a kind that waits. False when out of memory. */
bool sites__add(struct map *sites, struct sync_site_key key, const struct gpu_call *call,
		uint64_t wait_ns);
void sites__copy(const struct map *sites, struct builder *builder);
