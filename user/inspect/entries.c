/*
 * Finds the entries in Dynamo's cache of one function. The cache is a C++ object in the code
 * object's co_extra, and its containers differ from release to release. But each entry lies in a
 * node of a std::list, begins with the same three objects, and points back at the cache. So we
 * follow every pointer for a few steps, breadth first, and take the blocks that have that shape.
 */
#include "inspect/inspector.h"

#include <string.h>

#define EXTRAS_MAX 16
#define CACHE_WORDS 32
#define STEPS_MAX 3
#define BLOCKS_MAX 4096

struct node {
	uint64_t next, previous;
	uint64_t guard_manager, code, compile_id;
	uint64_t others[7]; /* the backend and the cache are among them */
};

struct pointer {
	uint64_t address;
	int steps;
};

struct search {
	const struct py_runtime *py;
	uint64_t cache;
	struct map seen;
	ARRAY(struct pointer) queue;
	struct cache_entries *entries;
};

static void follow(struct search *search, uint64_t address, int steps)
{
	struct pointer *pointer;

	if (!address || address % sizeof(address) || steps > STEPS_MAX ||
	    search->queue.count >= BLOCKS_MAX || map__get_id(&search->seen, address) ||
	    !map__put_id(&search->seen, address, search))
		return;
	pointer = array__add(&search->queue);
	if (pointer)
		*pointer = (struct pointer){ address, steps };
}

static bool is_entry(const struct search *search, const struct node *node)
{
	bool points_back = false;

	for (size_t i = 0; i < ARRAY_SIZE(node->others); i++)
		points_back |= node->others[i] == search->cache;
	return points_back && py__has_type(search->py, node->compile_id, "CompileId");
}

static void add_entry(struct search *search, const struct node *node)
{
	const struct py_runtime *py = search->py;
	struct cache_entry *entry = array__add(search->entries);

	if (!entry)
		return;
	entry->guard_manager = node->guard_manager;
	entry->code = py__type_of(py, node->code) == py->code_type ? node->code : 0;
	entry->has_id = py_int__read(py, py_object__value(py, node->compile_id, "frame_id"),
				     &entry->frame_id) &&
			py_int__read(py, py_object__value(py, node->compile_id, "frame_compile_id"),
				     &entry->attempt);
	for (size_t i = 1; i < ARRAY_SIZE(node->others); i++) {
		if (node->others[i] == search->cache)
			entry->backend = node->others[i - 1];
	}
}

static void search_cache(const struct py_runtime *py, uint64_t cache, struct cache_entries *entries)
{
	struct search search = { py, cache, .entries = entries };

	for (size_t i = 0; cache && i < CACHE_WORDS; i++)
		follow(&search, py__field(py, cache, (int)(i * sizeof(cache))), 1);
	for (size_t next = 0; next < search.queue.count; next++) {
		const struct pointer pointer = search.queue.items[next];
		union {
			struct node node;
			uint64_t words[sizeof(struct node) / sizeof(uint64_t)];
		} block;

		if (!process__read(py->process, pointer.address, &block, sizeof(block)))
			continue;
		if (is_entry(&search, &block.node)) {
			add_entry(&search, &block.node);
			follow(&search, block.node.next, STEPS_MAX);
			continue;
		}
		for (size_t i = 0; i < ARRAY_SIZE(block.words); i++)
			follow(&search, block.words[i], pointer.steps + 1);
	}
	map__clear(&search.seen, NULL);
	array__free(&search.queue);
}

static int by_id(const void *first, const void *second)
{
	const struct cache_entry *a = first, *b = second;

	return COMPARE(a->frame_id, b->frame_id) ?: COMPARE(a->attempt, b->attempt);
}

static bool has_code(const struct cache_entries *entries, uint64_t code)
{
	array__for_each(entry, entries) {
		if (entry->code == code)
			return true;
	}
	return false;
}

struct cache_entries cache_entries__find(struct inspector *inspector, uint64_t code,
					 const struct py_objects *compiled)
{
	const struct py_runtime *py = inspector->py;
	/* co_extra points to a count, and then that many pointers. */
	const uint64_t extras = py__field(py, code, py->layout->code_extra);
	struct cache_entries entries = { 0 };

	for (size_t i = 1; i <= EXTRAS_MAX && i <= py__field(py, extras, 0) && !entries.count; i++)
		search_cache(py, py__field(py, extras, (int)(i * sizeof(extras))), &entries);
	array__sort(&entries, by_id);
	array__for_each(other, compiled) {
		struct cache_entry *entry =
			has_code(&entries, *other) ? NULL : array__add(&entries);

		if (entry)
			entry->code = *other;
	}
	return entries;
}
