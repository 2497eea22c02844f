/* Reads the target's text into JSON within a budget, for the describers at the end of this file. */
#pragma once

#include <jansson.h>

#include "inspect/instructions.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct inspector {
	const struct py_runtime *py;
	bool generated;
	uint64_t deadline_ns;
	size_t room;  /* for text, in bytes */
	bool cut;     /* the time or the room has run out */
	bool strings; /* the program's own may be shown */
	bool brief;   /* only what the summary needs is read */

	/* Dynamo's own records. */
	uint64_t failures;
	struct py_objects breaks;

	struct opcodes opcodes;
	struct map closures; /* some functions of each code object that has free variables */
	bool has_searched_heap;
};

/* False once the budget is spent. */
bool inspector__may_go_on(struct inspector *inspector);
/* The target's text, escaped but for line breaks and tabs. NULL if `raw` is NULL or empty. */
json_t *inspector__lines(struct inspector *inspector, const char *raw);
json_t *inspector__str(struct inspector *inspector, uint64_t str);
/* Like inspector__str(), but hides the program's own strings: see base/literals.h. */
json_t *inspector__without_values(struct inspector *inspector, uint64_t str);
/* The same, for text that has been read already. It changes `raw`. */
json_t *inspector__hide_values(struct inspector *inspector, char *raw);
json_t *inspector__attribute(struct inspector *inspector, uint64_t object, const char *name);
/* Both take over `value`. For NULL, json__put() stores null and json__add() does nothing. */
void json__put(json_t *object, const char *key, json_t *value);
void json__add(json_t *array, json_t *value);

/* entries.c */

/* One compiled version of a function. What is not known is 0. */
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

/* Finds a function's entries, oldest first: at least one for each `compiled` code object. */
struct cache_entries cache_entries__find(struct inspector *inspector, uint64_t code,
					 const struct py_objects *compiled);

/* guards.c */

/* Adds all that is known of an entry's guards to its object. `id` may be NULL. */
void guards__describe(struct inspector *inspector, uint64_t guard_manager, const char *id,
		      json_t *out);

/* guard_tree.c */

/* NULL if any part of it cannot be read. */
json_t *guard_tree__describe(struct inspector *inspector, uint64_t guard_manager);

/* decompile.c */

/* Python, or else a disassembly in comments. `literals` are as for constant__text(). */
json_t *code__decompile(struct inspector *inspector, uint64_t code, const struct map *literals);

/* readable.c */

/* The code of a torch.fx.GraphModule, with shapes and source lines; or NULL. */
json_t *graph__readable(struct inspector *inspector, uint64_t module);

/* graphs.c */

/* Describes what a backend made of a graph. `backend` is the entry's name for it, or NULL. */
json_t *graph__describe(struct inspector *inspector, uint64_t callable, const char *backend);

/* definitions.c */

bool definition__is_resume(const struct py_runtime *py, uint64_t code);
/* The members of a function that do not depend on its entries. */
json_t *definition__describe(struct inspector *inspector, uint64_t code);
/* A variable's name and type, and its value if that is a plain constant. */
json_t *variable__describe(struct inspector *inspector, const char *name, uint64_t value);

/* functions.c */

/*
 * Describes the compiled functions that match the glob `selection`, or with NULL all of them.
 * `utils` is torch._dynamo.utils. NULL if it has no list.
 */
json_t *functions__describe(struct inspector *inspector, uint64_t utils, const char *selection);
