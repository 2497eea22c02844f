#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Each entry in a chain is a cache miss, and uthash lets them grow to 10. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

struct map_entry {
	UT_hash_handle hh;
	void *value;
	char key[];
};

static struct map_entry *find(const struct map *map, const void *key, size_t size)
{
	struct map_entry *entry;

	HASH_FIND(hh, map->entries, key, size, entry);
	return entry;
}

static void *drop(struct map *map, struct map_entry *entry)
{
	void *value = entry->value;

	HASH_DEL(map->entries, entry); /* NOLINT(clang-analyzer-*): lost in uthash's lists */
	free(entry);
	return value;
}

void *map__get(const struct map *map, const void *key, size_t size)
{
	const struct map_entry *entry = find(map, key, size);

	return entry ? entry->value : NULL;
}

/* A long chain doubles the buckets, and while entries come and go, chance keeps making them. */
static void limit_buckets(struct map *map)
{
	UT_hash_table *table = map->entries ? map->entries->hh.tbl : NULL;

	if (table)
		table->noexpand = table->num_buckets > table->num_items;
}

bool map__put(struct map *map, const void *key, size_t size, void *value)
{
	struct map_entry *entry = malloc(sizeof(*entry) + size);

	if (!entry)
		return false;
	entry->value = value;
	memcpy(entry->key, key, size);
	limit_buckets(map);
	HASH_ADD_KEYPTR(hh, map->entries, entry->key, size, entry);
	if (entry->hh.tbl)
		return true;
	free(entry);
	return false;
}

void *map__add(struct map *map, const void *key, size_t size, size_t value_size)
{
	void *value = calloc(1, value_size);

	if (value && map__put(map, key, size, value))
		return value;
	free(value);
	return NULL;
}

void *map__take(struct map *map, const void *key, size_t size)
{
	struct map_entry *entry = find(map, key, size);

	return entry ? drop(map, entry) : NULL;
}

size_t map__count(const struct map *map)
{
	return HASH_COUNT(map->entries);
}

void *map_entry__value(const void *entry)
{
	return ((const struct map_entry *)entry)->value;
}

void *map_entry__next(const void *entry)
{
	return ((const struct map_entry *)entry)->hh.next;
}

void map__filter(struct map *map, bool (*keep)(void *value, void *context), void *context)
{
	struct map_entry *entry, *next;

	HASH_ITER(hh, map->entries, entry, next) {
		if (!keep(entry->value, context))
			drop(map, entry);
	}
}

void map__clear(struct map *map, void (*destroy)(void *value))
{
	struct map_entry *entry, *next;

	HASH_ITER(hh, map->entries, entry, next) {
		void *value = drop(map, entry);

		if (destroy)
			destroy(value);
	}
}

bool map__has_text(const struct map *map, const char *text)
{
	return find(map, text, strlen(text));
}

void map__add_text(struct map *map, const char *text)
{
	if (!map__has_text(map, text))
		map__put(map, text, strlen(text), map);
}

bool *map__flag(bool truth)
{
	static bool flags[] = { false, true };

	return &flags[truth];
}
