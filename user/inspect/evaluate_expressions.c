/* The instructions for attributes, items, containers, operators and f-strings. */
#include "inspect/evaluate.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define BINARY_OP_IN_PLACE 13
#define BINARY_OP_SUBSCRIPT 26
#define INTRINSIC_UNARY_POSITIVE 5
#define INTRINSIC_LIST_TO_TUPLE 6
#define FORMAT_HAS_SPEC 4

/* --- Attributes and items --- */

/* Of the value on top of the stack. */
static const char *attribute(const struct step *step)
{
	const struct expression *owner = (*frame__slot(step->frame, 1))->expression;
	const bool is_number = owner && isdigit((unsigned char)owner->text[0]);

	return FORMAT(step, "%s.%s", is_number ? "(" ANY ")" : PRIMARY,
		      operands__name(step->operands, step->instruction));
}

static void load_attribute(const struct step *step)
{
	const char *text = attribute(step);

	step__apply(step, text, 1)->takes_name = strstr(text, "setattr") || strstr(text, "delattr");
	if (instruction__is(step->instruction, "LOAD_METHOD") ||
	    (step->minor >= 12 && step->argument & 1))
		step__add_null(step);
}

static void store_attribute(const struct step *step)
{
	const char *target = attribute(step);

	frame__assign(step->frame, target, frame__pop_many(step->frame, 2));
}

static void delete_attribute(const struct step *step)
{
	const char *text = FORMAT(step, "del %s", attribute(step));

	step__operate(step, text, frame__pop_many(step->frame, 1));
}

/* Returns the text of container[key], and appends its operands to `operands`. */
static const char *subscript(const struct step *step, struct value *container, struct value *key,
			     struct values *operands)
{
	const char *bounds[3] = { "", "", "" };
	struct value *shown[3];
	struct values parts = { shown, 0 };

	if (key->kind != VALUE_SLICE)
		shown[parts.count++] = frame__as_name(step->frame, key);
	for (size_t i = 0; key->kind == VALUE_SLICE && i < key->parts.count; i++) {
		if (key->parts.items[i]->is_none)
			continue;
		shown[parts.count++] = key->parts.items[i];
		bounds[i] = i == 2 ? ":" ANY : ANY;
	}
	*operands = frame__concatenate(step->frame, *operands, VALUES(container), parts);
	if (key->kind != VALUE_SLICE)
		return PRIMARY "[" ANY "]";
	return FORMAT(step, PRIMARY "[%s:%s%s]", bounds[0], bounds[1], bounds[2]);
}

/* BINARY_SLICE and STORE_SLICE have the two bounds where the others have a key. */
static struct value *pop_key(const struct step *step)
{
	if (!strstr(step->instruction->opcode->name, "_SLICE"))
		return frame__pop(step->frame);
	return frame__sequence(step->frame, VALUE_SLICE, frame__pop_many(step->frame, 2));
}

static void load_item(const struct step *step)
{
	struct value *key = pop_key(step), *container = frame__pop(step->frame);
	struct value *item = frame__get_item(step->frame, container, key);
	struct values operands = NO_VALUES;
	const char *text;

	if (!item && container->is_outputs && key->is_int &&
	    *container->stores == container->stores_seen) {
		text = FORMAT(step, "%s[%" PRId64 "]", container->expression->text, key->number);
		item = frame__read_variable(step->frame, text, container->stores);
	} else if (!item) {
		text = subscript(step, container, key, &operands);
		item = step__operate(step, text, operands);
	}
	frame__push(step->frame, item);
}

static void store_item(const struct step *step)
{
	struct value *key = pop_key(step), *container = frame__pop(step->frame);
	struct values operands = frame__pop_many(step->frame, 1);
	const char *target;

	if (frame__set_item(step->frame, container, key, operands.items[0]))
		return;
	target = subscript(step, container, key, &operands);
	frame__assign(step->frame, target, operands);
}

static void delete_item(const struct step *step)
{
	struct value *key = pop_key(step), *container = frame__pop(step->frame);
	struct values operands = NO_VALUES;
	const char *target;

	if (frame__set_item(step->frame, container, key, NULL))
		return;
	target = subscript(step, container, key, &operands);
	step__operate(step, FORMAT(step, "del %s", target), operands);
}

/* --- Containers --- */

static void build_sequence(const struct step *step, enum value_kind kind)
{
	struct values items = frame__pop_many(step->frame, step->argument);

	frame__push(step->frame, frame__sequence(step->frame, kind, items));
}

static void build_list(const struct step *step)
{
	build_sequence(step, VALUE_LIST);
}

static void build_tuple(const struct step *step)
{
	build_sequence(step, VALUE_TUPLE);
}

static void build_slice(const struct step *step)
{
	if (step->argument != 2 && step->argument != 3)
		step__refuse(step);
	build_sequence(step, VALUE_SLICE);
}

static void build_set(const struct step *step)
{
	const size_t count = step->argument;

	step__apply(step, count ? frame__repeat(step->frame, "{", ANY, count, "}") : "set()",
		    count);
}

static void build_dict(const struct step *step)
{
	step__apply(step, frame__repeat(step->frame, "{", ANY ": " ANY, step->argument, "}"),
		    2 * step->argument);
}

/* Above the values lies a tuple of their keys. */
static void build_dict_with_keys(const struct step *step)
{
	struct frame *frame = step->frame;
	const struct value *keys = frame__pop(frame);
	const struct values items = frame__pop_many(frame, step->argument);
	struct values pairs = frame__concatenate(frame, items, items, NO_VALUES);

	if (keys->kind != VALUE_TUPLE || keys->parts.count != items.count)
		step__refuse(step);
	for (size_t i = 0; i < items.count; i++) {
		pairs.items[2 * i] = keys->parts.items[i];
		pairs.items[2 * i + 1] = items.items[i];
	}
	frame__push(frame,
		    step__operate(step, frame__repeat(frame, "{", ANY ": " ANY, items.count, "}"),
				  pairs));
}

static void build_string(const struct step *step)
{
	step__apply(step, frame__repeat(step->frame, "''.join([", ANY, step->argument, "])"),
		    step->argument);
}

/* The step's text is the method that adds the top of the stack to a container further down. */
static void add_to_container(const struct step *step)
{
	struct value *addition = frame__pop(step->frame);
	struct value *container = *frame__slot(step->frame, step->argument);
	struct values more = { &addition, 1 };
	const bool is_known =
		!strcmp(step->text, "append") || frame__items(step->frame, addition, &more);

	if (!is_known || !frame__extend(step->frame, container, more))
		step__operate(step, FORMAT(step, PRIMARY ".%s(" ANY ")", step->text),
			      VALUES(container, addition));
}

static void list_to_tuple(const struct step *step)
{
	struct value **list = frame__slot(step->frame, 1);
	struct values items;

	if (frame__items(step->frame, *list, &items))
		*list = frame__sequence(step->frame, VALUE_TUPLE, items);
	else
		step__apply(step, "tuple(" ANY ")", 1);
}

static void unpack(const struct step *step)
{
	struct frame *frame = step->frame;
	struct value *sequence = frame__pop(frame);
	struct values items;

	if (!frame__items(frame, sequence, &items) || items.count != step->argument) {
		items.count = step->argument;
		items.items = arena__alloc(frame->arena, items.count * sizeof(*items.items));
		for (size_t i = 0; i < items.count; i++)
			items.items[i] = frame__temporary(frame);
		frame__assign(frame, frame__repeat(frame, "[", ANY, items.count, "]"),
			      frame__concatenate(frame, VALUES(sequence), items, NO_VALUES));
	}
	for (size_t i = items.count; i--;)
		frame__push(frame, items.items[i]);
}

/* --- Operators --- */

static struct expression *apply_operator(const struct step *step, const char *sign)
{
	struct value *result = step__apply(step, FORMAT(step, PRIMARY " %s " PRIMARY, sign), 2);

	result->expression->is_operator = true;
	return result->expression;
}

static void unary(const struct step *step)
{
	step__apply(step, step->text, 1)->expression->is_operator = true;
}

static void binary(const struct step *step)
{
	static const char *const signs[BINARY_OP_IN_PLACE] = { "+", "&",  "//", "<<", "@", "*", "%",
							       "|", "**", ">>", "-",  "/", "^" };
	struct frame *frame = step->frame;
	struct value *right, *result;

	if (step->argument < BINARY_OP_IN_PLACE) {
		apply_operator(step, signs[step->argument]);
	} else if (step->argument < BINARY_OP_SUBSCRIPT) {
		right = frame__pop(frame);
		result = frame__temporary(frame);
		frame__assign(frame, ANY, VALUES(frame__pop(frame), result));
		step__operate(
			step,
			FORMAT(step, ANY " %s= " ANY, signs[step->argument - BINARY_OP_IN_PLACE]),
			VALUES(result, right));
		frame__push(frame, result);
	} else if (step->argument == BINARY_OP_SUBSCRIPT) {
		load_item(step);
	} else {
		step__refuse(step);
	}
}

static void compare(const struct step *step)
{
	static const char *const signs[] = { "<", "<=", "==", "!=", ">", ">=" };
	static const int flag_bits[] = { 0, 4, 5, 5 }; /* from 3.11 to 3.14 */
	const size_t index = step->argument >> flag_bits[step->minor - 11];

	if (index >= ARRAY_SIZE(signs))
		step__refuse(step);
	apply_operator(step, signs[index]);
	if (step->minor >= 13 && step->argument & 16)
		step__apply(step, "bool(" ANY ")", 1);
}

static void test(const struct step *step)
{
	static const char *const signs[][2] = { { "is", "is not" }, { "in", "not in" } };
	const char *const *pair = signs[instruction__is(step->instruction, "CONTAINS_OP")];

	apply_operator(step, pair[!!step->argument])->negated_text =
		FORMAT(step, PRIMARY " %s " PRIMARY, pair[!step->argument]);
}

static void to_bool(const struct step *step)
{
	const struct instructions *all = step->operands->instructions;
	const struct instruction *next = step->instruction + 1;

	/* `if` and `not` do this themselves. */
	if (next == all->items + all->count ||
	    !(instruction__is(next, "POP_JUMP_IF_FALSE") ||
	      instruction__is(next, "POP_JUMP_IF_TRUE") || instruction__is(next, "UNARY_NOT")))
		step__apply(step, "bool(" ANY ")", 1);
}

static void intrinsic(const struct step *step)
{
	if (step->argument == INTRINSIC_LIST_TO_TUPLE)
		list_to_tuple(step);
	else if (step->argument == INTRINSIC_UNARY_POSITIVE)
		step__apply(step, "+" PRIMARY, 1)->expression->is_operator = true;
	else
		step__refuse(step);
}

/* --- Formatting --- */

static void convert(const struct step *step)
{
	static const char *const functions[] = { NULL, "str", "repr", "ascii" };
	const char *function = functions[step->argument & 3];

	if (function)
		step__apply(step, FORMAT(step, "%s(" ANY ")", function), 1);
}

static void format(const struct step *step)
{
	const bool converts = instruction__is(step->instruction, "FORMAT_VALUE");
	const bool has_spec = converts ? step->argument & FORMAT_HAS_SPEC
				       : instruction__is(step->instruction, "FORMAT_WITH_SPEC");
	struct value *spec = has_spec ? frame__pop(step->frame) : NULL;

	if (converts)
		convert(step);
	if (spec)
		frame__push(step->frame, spec);
	step__apply(step, frame__repeat(step->frame, "format(", ANY, 1 + has_spec, ")"),
		    1 + has_spec);
}

const struct evaluator expression_evaluators[] = {
	{ "BINARY_OP", binary },
	{ "BINARY_SLICE", load_item },
	{ "BINARY_SUBSCR", load_item },
	{ "BUILD_CONST_KEY_MAP", build_dict_with_keys },
	{ "BUILD_LIST", build_list },
	{ "BUILD_MAP", build_dict },
	{ "BUILD_SET", build_set },
	{ "BUILD_SLICE", build_slice },
	{ "BUILD_STRING", build_string },
	{ "BUILD_TUPLE", build_tuple },
	{ "CALL_INTRINSIC_1", intrinsic },
	{ "COMPARE_OP", compare },
	{ "CONTAINS_OP", test },
	{ "CONVERT_VALUE", convert },
	{ "DELETE_ATTR", delete_attribute },
	{ "DELETE_SUBSCR", delete_item },
	{ "DICT_MERGE", add_to_container, "update" },
	{ "DICT_UPDATE", add_to_container, "update" },
	{ "FORMAT_SIMPLE", format },
	{ "FORMAT_VALUE", format },
	{ "FORMAT_WITH_SPEC", format },
	{ "IS_OP", test },
	{ "LIST_APPEND", add_to_container, "append" },
	{ "LIST_EXTEND", add_to_container, "extend" },
	{ "LIST_TO_TUPLE", list_to_tuple },
	{ "LOAD_ATTR", load_attribute },
	{ "LOAD_METHOD", load_attribute },
	{ "SET_ADD", add_to_container, "add" },
	{ "SET_UPDATE", add_to_container, "update" },
	{ "STORE_ATTR", store_attribute },
	{ "STORE_SLICE", store_item },
	{ "STORE_SUBSCR", store_item },
	{ "TO_BOOL", to_bool },
	{ "UNARY_INVERT", unary, "~" PRIMARY },
	{ "UNARY_NEGATIVE", unary, "-" PRIMARY },
	{ "UNARY_NOT", unary, "not " PRIMARY },
	{ "UNARY_POSITIVE", unary, "+" PRIMARY },
	{ "UNPACK_SEQUENCE", unpack },
	{ NULL },
};
