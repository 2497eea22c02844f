/* A hash map from byte strings or integers to pointers, over uthash. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
	struct map_entry *entries;
};

void *map__get(const struct map *map, const void *key, size_t size);
/* The key is copied and must be new. False when out of memory. */
bool map__put(struct map *map, const void *key, size_t size, void *value);
/* The same, with a new value of so many zero bytes, which it returns; or NULL. free() frees it. */
void *map__add(struct map *map, const void *key, size_t size, size_t value_size);
/* Removes the key and returns its value, or NULL. */
void *map__take(struct map *map, const void *key, size_t size);
size_t map__count(const struct map *map);
/* Visits the values, oldest first, and removes those for which `keep` is false. */
void map__filter(struct map *map, bool (*keep)(void *value, void *context), void *context);
void map__clear(struct map *map, void (*destroy)(void *value));

/* Loops over the values, oldest first. The body may remove the current entry, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `name` make a declaration */
#define map__for_each(type, name, map)                                                             \
	for (typeof(type) *(name), *name##_entry = (void *)(map)->entries;                         \
	     name##_entry && ((name) = map_entry__value(name##_entry),                             \
			     name##_entry = map_entry__next(name##_entry), true);)
/* NOLINTEND(bugprone-macro-parentheses) */
void *map_entry__value(const void *entry);
void *map_entry__next(const void *entry);

static inline void *map__get_id(const struct map *map, uint64_t id)
{
	return map__get(map, &id, sizeof(id));
}

static inline bool map__put_id(struct map *map, uint64_t id, void *value)
{
	return map__put(map, &id, sizeof(id), value);
}

static inline void *map__add_id(struct map *map, uint64_t id, size_t value_size)
{
	return map__add(map, &id, sizeof(id), value_size);
}

static inline void *map__take_id(struct map *map, uint64_t id)
{
	return map__take(map, &id, sizeof(id));
}

/* A map as a set of numbers. Returns whether the number is new, and has been added. */
static inline bool map__insert(struct map *map, uint64_t id)
{
	return !map__get_id(map, id) && map__put_id(map, id, map);
}

/* A map as a set of strings. */
bool map__has_text(const struct map *map, const char *text);
void map__add_text(struct map *map, const char *text);
/* A value that stands for true or false, and needs no freeing. Never NULL. */
bool *map__flag(bool truth);
