/*
 * The decompiler's stand-in for a running frame: a stack of values that are known by how they were
 * made, and the statements so far.
 *
 * Around each graph break, Dynamo packs the stack and the variables into lists of lists, and takes
 * them out again. So lists, tuples and slices are kept item by item, and are indexed and changed
 * here without any statement. One is written out only when it escapes, by frame__use().
 */
#pragma once

#include <stdint.h>

#include "inspect/arena.h"
#include "inspect/syntax.h"

struct values {
	struct value **items;
	size_t count;
};

struct value {
	enum value_kind {
		VALUE_EXPRESSION,
		VALUE_LIST,
		VALUE_TUPLE,
		VALUE_SLICE,
		VALUE_NULL,	 /* CPython's mark beside a callable that has no `self` */
		VALUE_EXCEPTION, /* the one being handled */
		VALUE_UNKNOWN,
	} kind;
	struct expression *expression;
	struct values parts; /* of a tuple or a slice */
	size_t serial;	     /* of a list: how many had been made before it */

	/* What is known of a constant. */
	bool is_none, is_int;
	int64_t number;
	const char *name; /* a string of ASCII's letters, digits and underscores */

	/* Of a read of a variable: the count of stores to it, and what that was at the time. */
	const size_t *stores;
	size_t stores_seen;
	bool is_outputs; /* a graph's, which nothing changes */
	bool takes_name; /* a function such as setattr, whose second argument is a name */
};

/* What differs from one path through the code to another. */
struct path {
	struct values stack;
	const struct list_state *lists;
	struct block *block; /* where statements go */
};

struct frame {
	struct arena *arena;
	size_t stack_size;
	size_t lists_made;
	struct path path;
};

/* --- The stack. Depth 1 is its top. --- */

void frame__push(struct frame *frame, struct value *value);
struct value *frame__pop(struct frame *frame);
/* The top `count`, deepest first. */
struct values frame__pop_many(struct frame *frame, size_t count);
struct value **frame__slot(struct frame *frame, size_t depth);
/* Swaps the top with the value at `depth`. */
void frame__swap(struct frame *frame, size_t depth);
/* A copy of the current path, whose statements go to `block`. */
struct path frame__fork(struct frame *frame, struct block *block);
/* Makes one path of two that began at `origin`, and makes it the current one. */
void frame__merge(struct frame *frame, const struct frame *origin, struct path paths[2]);

/* --- Values --- */

struct value *frame__value(struct frame *frame, enum value_kind kind);
struct value *frame__atom(struct frame *frame, const char *text);
/* For a value that stands where a name does. A string that looks like one is then not hidden. */
struct value *frame__as_name(struct frame *frame, struct value *value);
struct value *frame__temporary(struct frame *frame);
/* Adds a statement that evaluates `text` on the operands. */
struct value *frame__evaluate(struct frame *frame, enum expression_kind kind, const char *text,
			      struct values operands);
/* `text` names the value for as long as the count `*stores` stays as it is. */
struct value *frame__read_variable(struct frame *frame, const char *text, const size_t *stores);
/* Adds a statement that assigns the first operand to the `target` that the others make up. */
void frame__assign(struct frame *frame, const char *target, struct values operands);
/* The value as an operand of a statement that is about to be added. */
struct expression *frame__use(struct frame *frame, struct value *value);
/* `item`, `count` times with commas between, within `open` and `close`. */
const char *frame__repeat(struct frame *frame, const char *open, const char *item, size_t count,
			  const char *close);

#define NO_VALUES ((struct values){ NULL, 0 })
#define VALUES(...)                                                                                \
	((struct values){ (struct value *[]){ __VA_ARGS__ },                                       \
			  ARRAY_SIZE(((struct value *[]){ __VA_ARGS__ })) })

/* --- Sequences --- */

struct value *frame__sequence(struct frame *frame, enum value_kind kind, struct values items);
/* False unless it is a tuple, or a list that has not escaped. */
bool frame__items(struct frame *frame, const struct value *sequence, struct values *items);
/* sequence[key], or NULL if that cannot be known. */
struct value *frame__get_item(struct frame *frame, struct value *sequence, struct value *key);
/* list[key] = value, or with NULL, del list[key]. False if that takes a statement. */
bool frame__set_item(struct frame *frame, struct value *list, struct value *key,
		     struct value *value);
/* Likewise, list.extend(). */
bool frame__extend(struct frame *frame, struct value *list, struct values more);
/* The three in a row. */
struct values frame__concatenate(struct frame *frame, struct values first, struct values second,
				 struct values third);
