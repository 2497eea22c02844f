#include "collect/sites.h"

#include <stdlib.h>

bool sites__add(struct map *sites, struct sync_site_key key, uint64_t wait_ns)
{
	struct sync_site *site = map__get(sites, &key, sizeof(key));

	if (!site && map__count(sites) >= SITES_MAX) {
		key.caller = NULL;
		site = map__get(sites, &key, sizeof(key));
	}
	if (!site) {
		site = calloc(1, sizeof(*site));
		if (!site || !map__put(sites, &key, sizeof(key), site)) {
			free(site);
			return false;
		}
		site->key = key;
	}
	site->calls++;
	site->wait_ns += wait_ns;
	return true;
}
