/*
 * What the parts of inspect/inspect.h share. Dynamo changes with every release, so they go by the
 * names of attributes, and by shape. Whatever they cannot find is NULL, and becomes null.
 */
#pragma once

#include <jansson.h>

#include "cpython/values.h"

struct inspector {
	const struct py_runtime *py;
	bool generated;
	uint64_t deadline_ns;
	size_t room; /* for text, in bytes */
	bool cut;    /* either has run out */

	/* Dynamo's and Inductor's own records. */
	uint64_t failures;
	struct py_objects breaks;
	struct py_objects generated_modules;
};

/* inspector.c */

bool inspector__may_go_on(struct inspector *inspector);
/* Lines of the target's, made safe to show. NULL for NULL, and for none. */
json_t *inspector__lines(struct inspector *inspector, const char *raw);
json_t *inspector__str(struct inspector *inspector, uint64_t str);
/* The same for a text that may quote the program's strings: see base/literals.h. */
json_t *inspector__without_values(struct inspector *inspector, uint64_t str);
json_t *inspector__attribute(struct inspector *inspector, uint64_t object, const char *name);
/* These take over `value`, which may be NULL. The second then adds nothing. */
void json__put(json_t *object, const char *key, json_t *value);
void json__add(json_t *array, json_t *value);

/* entries.c */

/* One way to run a function. What is not known is 0. */
struct cache_entry {
	uint64_t guard_manager;
	uint64_t code; /* 0 once it has been invalidated */
	uint64_t backend;
	bool has_id;
	uint64_t frame_id, attempt;
};

struct cache_entries {
	struct cache_entry *items;
	size_t count;
	size_t capacity;
};

/* In the order of compiling. There is one for each of the `compiled` code objects, at least. */
struct cache_entries cache_entries__find(struct inspector *inspector, uint64_t code,
					 const struct py_objects *compiled);

/* guards.c */

/* Adds all that is known of an entry's guards to its object. `id` may be NULL. */
void guards__describe(struct inspector *inspector, uint64_t guard_manager, const char *id,
		      json_t *out);

/* graphs.c */

/* `backend` is the name that its entry has for that, or NULL. */
json_t *graph__describe(struct inspector *inspector, uint64_t callable, const char *backend);

/* functions.c */

/* All that have been compiled, given torch._dynamo.utils. NULL if that does not say. */
json_t *functions__describe(struct inspector *inspector, uint64_t utils);
