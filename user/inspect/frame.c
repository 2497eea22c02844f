#include "inspect/frame.h"

#include <string.h>
#include <sys/param.h>

#define NESTING_MAX 32

/* What a list holds from some moment on. A path has a chain of these, and never changes one. */
struct list_state {
	const struct value *list;
	struct values items;
	struct value *escaped; /* what stands for the list once it has been written out */
	const struct list_state *older;
};

/* --- The stack --- */

void frame__push(struct frame *frame, struct value *value)
{
	struct values *stack = &frame->path.stack;

	if (stack->count == frame->stack_size)
		arena__give_up(frame->arena, "its stack overflows");
	stack->items[stack->count++] = value;
}

struct value **frame__slot(struct frame *frame, size_t depth)
{
	struct values *stack = &frame->path.stack;

	if (!depth || depth > stack->count)
		arena__give_up(frame->arena, "its stack underflows");
	return &stack->items[stack->count - depth];
}

void frame__swap(struct frame *frame, size_t depth)
{
	struct value **top = frame__slot(frame, 1), **other = frame__slot(frame, depth),
		     *kept = *top;

	*top = *other;
	*other = kept;
}

struct value *frame__pop(struct frame *frame)
{
	struct value *top = *frame__slot(frame, 1);

	frame->path.stack.count--;
	return top;
}

struct values frame__concatenate(struct frame *frame, struct values first, struct values second,
				 struct values third)
{
	const struct values parts[] = { first, second, third };
	const size_t count = first.count + second.count + third.count;
	struct values all = { arena__alloc(frame->arena, count * sizeof(*all.items)) };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		for (size_t j = 0; j < parts[i].count; j++)
			all.items[all.count++] = parts[i].items[j];
	}
	return all;
}

struct values frame__pop_many(struct frame *frame, size_t count)
{
	const struct values top = { count ? frame__slot(frame, count) : NULL, count };

	frame->path.stack.count -= count;
	return frame__concatenate(frame, top, NO_VALUES, NO_VALUES);
}

struct path frame__fork(struct frame *frame, struct block *block)
{
	struct path path = frame->path;

	path.stack.items = arena__alloc(frame->arena, frame->stack_size * sizeof(struct value *));
	for (size_t i = 0; i < path.stack.count; i++)
		path.stack.items[i] = frame->path.stack.items[i];
	path.block = block;
	return path;
}

/* Where the stacks differ, each path assigns its value to one temporary. */
void frame__merge(struct frame *frame, const struct frame *origin, struct path paths[2])
{
	if (paths[0].stack.count != paths[1].stack.count)
		arena__give_up(frame->arena, "its branches leave stacks of different depths");
	for (size_t slot = 0; slot < paths[0].stack.count; slot++) {
		struct value *either;

		if (paths[0].stack.items[slot] == paths[1].stack.items[slot])
			continue;
		either = frame__temporary(frame);
		for (size_t i = 0; i < 2; i++) {
			frame->path = paths[i];
			frame__assign(frame, ANY, VALUES(paths[i].stack.items[slot], either));
			paths[i].lists = frame->path.lists;
			paths[i].stack.items[slot] = either;
		}
	}
	for (size_t i = 0; i < 2; i++) {
		for (const struct list_state *state = paths[i].lists; state != origin->path.lists;
		     state = state->older) {
			if (state->list->serial < origin->lists_made)
				arena__give_up(frame->arena,
					       "a branch changes a list on the stack");
		}
	}
	frame->path = origin->path;
	frame->path.stack = paths[0].stack;
}

/* --- Values --- */

struct value *frame__value(struct frame *frame, enum value_kind kind)
{
	struct value *value = arena__alloc(frame->arena, sizeof(*value));

	value->kind = kind;
	return value;
}

static struct value *make_expression(struct frame *frame, enum expression_kind kind,
				     const char *text)
{
	struct value *value = frame__value(frame, VALUE_EXPRESSION);

	value->expression = arena__alloc(frame->arena, sizeof(*value->expression));
	*value->expression = (struct expression){ kind, text };
	return value;
}

struct value *frame__atom(struct frame *frame, const char *text)
{
	return make_expression(frame, EXPRESSION_ATOM, text);
}

struct value *frame__as_name(struct frame *frame, struct value *value)
{
	return value->name ? frame__atom(frame, arena__format(frame->arena, "'%s'", value->name))
			   : value;
}

struct value *frame__temporary(struct frame *frame)
{
	return make_expression(frame, EXPRESSION_TEMPORARY, "");
}

const char *frame__repeat(struct frame *frame, const char *open, const char *item, size_t count,
			  const char *close)
{
	const size_t size = strlen(open) + count * (strlen(item) + 2) + strlen(close) + 1;
	char *text = arena__alloc(frame->arena, size), *end = stpcpy(text, open);

	for (size_t i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), item);
	stpcpy(end, close);
	return text;
}

/* NULL for a value that is no list. */
static const struct list_state *state_of(struct frame *frame, const struct value *list)
{
	const struct list_state *state = list->kind == VALUE_LIST ? frame->path.lists : NULL;

	for (; state && state->list != list; state = state->older)
		arena__spend(frame->arena, 1);
	return state;
}

static void set_state(struct frame *frame, const struct value *list, struct values items,
		      struct value *escaped)
{
	struct list_state *state = arena__alloc(frame->arena, sizeof(*state));

	*state = (struct list_state){ list, items, escaped, frame->path.lists };
	frame->path.lists = state;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than NESTING_MAX */

static struct expression *use(struct frame *frame, struct value *value, int nesting);

static struct value *evaluate(struct frame *frame, enum expression_kind kind, const char *text,
			      struct values operands, int nesting)
{
	struct statement *statement = arena__alloc(frame->arena, sizeof(*statement));
	struct value *value = make_expression(frame, kind, text);
	struct expression *expression = value->expression;

	expression->operands =
		arena__alloc(frame->arena, operands.count * sizeof(*expression->operands));
	expression->count = operands.count;
	for (size_t i = 0; i < operands.count; i++)
		expression->operands[i] = use(frame, operands.items[i], nesting);
	statement->expression = expression;
	block__add(frame->path.block, statement);
	return value;
}

static struct value *display(struct frame *frame, const char *open, struct values items,
			     const char *close, int nesting)
{
	if (nesting == NESTING_MAX)
		arena__give_up(frame->arena, "its lists are nested too deeply");
	return evaluate(frame, EXPRESSION_DISPLAY,
			frame__repeat(frame, open, ANY, items.count, close), items, nesting + 1);
}

static struct expression *use(struct frame *frame, struct value *value, int nesting)
{
	const struct list_state *state = state_of(frame, value);
	struct value *written = value;

	if (state && state->escaped) {
		written = state->escaped;
	} else if (state) {
		written = display(frame, "[", state->items, "]", nesting);
		set_state(frame, value, NO_VALUES, written);
	} else if (value->kind == VALUE_TUPLE) {
		written = display(frame, "(", value->parts, value->parts.count == 1 ? ",)" : ")",
				  nesting);
	} else if (value->kind == VALUE_SLICE) {
		written = display(frame, "slice(", value->parts, ")", nesting);
	} else if (value->kind != VALUE_EXPRESSION) {
		arena__give_up(frame->arena, "it uses a value that has no name in Python");
	}
	if (written->stores && *written->stores != written->stores_seen)
		written->expression->is_stale = true;
	if (written->expression->kind != EXPRESSION_OPERATION)
		arena__spend(frame->arena, strlen(written->expression->text));
	written->expression->uses++;
	return written->expression;
}

/* NOLINTEND(misc-no-recursion) */

struct expression *frame__use(struct frame *frame, struct value *value)
{
	return use(frame, value, 0);
}

struct value *frame__evaluate(struct frame *frame, enum expression_kind kind, const char *text,
			      struct values operands)
{
	return evaluate(frame, kind, text, operands, 0);
}

struct value *frame__read_variable(struct frame *frame, const char *text, const size_t *stores)
{
	struct value *value = frame__evaluate(frame, EXPRESSION_LOCAL, text, NO_VALUES);

	value->stores = stores;
	value->stores_seen = *stores;
	return value;
}

void frame__assign(struct frame *frame, const char *target, struct values operands)
{
	frame__evaluate(frame, EXPRESSION_OPERATION, target, operands)->expression->assigns = true;
}

/* --- Sequences --- */

struct value *frame__sequence(struct frame *frame, enum value_kind kind, struct values items)
{
	struct value *sequence = frame__value(frame, kind);

	if (kind == VALUE_LIST) {
		sequence->serial = frame->lists_made++;
		set_state(frame, sequence, items, NULL);
	} else {
		sequence->parts = items;
	}
	return sequence;
}

bool frame__items(struct frame *frame, const struct value *sequence, struct values *items)
{
	const struct list_state *state = state_of(frame, sequence);

	*items = state ? state->items : sequence->parts;
	return state ? !state->escaped : sequence->kind == VALUE_TUPLE;
}

static bool find_bound(const struct value *bound, int64_t count, int64_t otherwise, size_t *index)
{
	const int64_t number = bound->is_int ? bound->number : otherwise;

	*index = number < 0 ? MAX(number + count, 0) : MIN(number, count);
	return bound->is_int || bound->is_none;
}

/* The items that a constant index or slice selects are those from `*start` up to `*end`. */
static bool find_range(const struct value *key, int64_t count, size_t *start, size_t *end)
{
	const struct values *parts = &key->parts;

	if (key->is_int) {
		*start = key->number < 0 ? key->number + count : key->number;
		*end = *start + 1;
		return *start < (size_t)count;
	}
	if (key->kind != VALUE_SLICE || (parts->count == 3 && !parts->items[2]->is_none) ||
	    !find_bound(parts->items[0], count, 0, start) ||
	    !find_bound(parts->items[1], count, count, end))
		return false;
	*end = MAX(*start, *end);
	return true;
}

static struct values part_of(struct values values, size_t start, size_t end)
{
	return (struct values){ values.items + start, end - start };
}

struct value *frame__get_item(struct frame *frame, struct value *sequence, struct value *key)
{
	struct values items;
	size_t start, end;

	if (!frame__items(frame, sequence, &items) || !find_range(key, items.count, &start, &end))
		return NULL;
	if (key->is_int)
		return items.items[start];
	return frame__sequence(frame, sequence->kind, part_of(items, start, end));
}

static bool replace(struct frame *frame, struct value *list, struct values items, size_t start,
		    size_t end, struct values others)
{
	if (list->kind != VALUE_LIST)
		return false;
	set_state(frame, list,
		  frame__concatenate(frame, part_of(items, 0, start), others,
				     part_of(items, end, items.count)),
		  NULL);
	return true;
}

bool frame__set_item(struct frame *frame, struct value *list, struct value *key,
		     struct value *value)
{
	struct values items, others = { &value, value != NULL };
	size_t start, end;

	return frame__items(frame, list, &items) && find_range(key, items.count, &start, &end) &&
	       (key->is_int || !value || frame__items(frame, value, &others)) &&
	       replace(frame, list, items, start, end, others);
}

bool frame__extend(struct frame *frame, struct value *list, struct values more)
{
	struct values items;

	return frame__items(frame, list, &items) &&
	       replace(frame, list, items, items.count, items.count, more);
}
