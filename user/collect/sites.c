#include "collect/sites.h"

bool sites__add(struct map *sites, struct sync_site_key key, uint64_t wait_ns)
{
	struct sync_site *site = map__get(sites, &key, sizeof(key));

	if (!site && map__count(sites) >= SITES_MAX) {
		key.caller = NULL;
		site = map__get(sites, &key, sizeof(key));
	}
	if (!site) {
		site = map__add(sites, &key, sizeof(key), sizeof(*site));
		if (!site)
			return false;
		site->key = key;
	}
	site->calls++;
	site->wait_ns += wait_ns;
	return true;
}
