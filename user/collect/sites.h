/* Sync sites: the places in the program that wait for the GPU, and how much. */
#pragma once

#include "base/map.h"

#define SITES_MAX 4096

/* Where a call comes from. It belongs to the source, which may fill it in later. */
struct caller {
	char *function; /* NULL, like the file, if unknown */
	char *file;
	uint32_t line; /* 0 in native code */
};

struct sync_site {
	struct sync_site_key {
		const struct caller *caller;
		const struct label *call;
		const struct row *stage; /* NULL outside all rows */
	} key;
	uint64_t calls;
	uint64_t wait_ns;
};

/* Beyond SITES_MAX, new callers count as unknown. False when out of memory. */
bool sites__add(struct map *sites, struct sync_site_key key, uint64_t wait_ns);
