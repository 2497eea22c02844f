#include "inspect/operands.h"

#include <string.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/functions.h"
#include "inspect/constants.h"

#define CO_VARKEYWORDS 8
#define CO_FAST_CELL 0x40
#define CO_FAST_FREE 0x80

/* Puts _ for what an identifier cannot hold, as in <lambda>. */
static void make_identifier(char *text, const char *also)
{
	for (; *text; text++) {
		if (!(*text & 0x80) && !strchr(NAME_CHARACTERS, *text) && !strchr(also, *text))
			*text = '_';
	}
}

static const char *read_name(struct operands *operands, uint64_t str, const char *also)
{
	char name[PY_NAME_MAX];

	if (!py_str__read(operands->inspector->py, str, name, sizeof(name)))
		arena__give_up(operands->frame->arena, "a name cannot be read");
	make_identifier(name, also);
	return arena__format(operands->frame->arena, "%s", name);
}

const char *operands__name(struct operands *operands, const struct instruction *instruction)
{
	const int minor = operands->inspector->py->layout->probe.minor;

	return read_name(operands,
			 instructions__operand(operands->instructions, instruction, minor),
			 instruction__is(instruction, "IMPORT_NAME") ? "." : "");
}

const char *operands__global(struct operands *operands, const struct instruction *instruction)
{
	const char *name = operands__name(operands, instruction);

	arena__spend(operands->frame->arena, operands->instructions->variables.count);
	for (size_t i = 0; i < operands->instructions->variables.count; i++) {
		if (!strcmp(name, operands->variables[i].name))
			return arena__format(operands->frame->arena, "globals()['%s']", name);
	}
	return name;
}

struct variable *operands__variable(struct operands *operands, size_t index)
{
	if (index >= operands->instructions->variables.count)
		arena__give_up(operands->frame->arena, "a variable cannot be read");
	return &operands->variables[index];
}

/* --- Constants --- */

/* An object that has no literal is named for what it is, and for its index in co_consts. */
static const char *name_constant(struct operands *operands, uint64_t object, size_t index)
{
	const struct py_runtime *py = operands->inspector->py;
	const uint64_t type = py__type_of(py, object);
	char name[PY_NAME_MAX], *last;
	bool known;

	if (type == py->function_type)
		object = py_function__code(py, object);
	if (type == py->function_type || type == py->code_type)
		known = py_str__read(py, py__field(py, object, py->layout->probe.code_name), name,
				     sizeof(name));
	else
		known = py_type__name(py, py__is(py, object, PY_TYPE_TYPE) ? object : type, name,
				      sizeof(name));
	if (!known)
		arena__give_up(operands->frame->arena, "a constant cannot be read");
	last = strrchr(name, '.');
	last = last ? last + 1 : name;
	make_identifier(last, "");
	return arena__format(operands->frame->arena, "__const_%s_%zu", last, index);
}

static struct value *read_scalar(struct operands *operands, uint64_t object, const char *text)
{
	const struct py_runtime *py = operands->inspector->py;
	struct value *value = frame__atom(operands->frame, text);
	char name[PY_NAME_MAX];
	__int128 number;

	value->expression->is_operator = *text == '-';
	value->is_none = !strcmp(text, "None");
	value->is_int = py__has_type(py, object, "int") &&
			py_int__read_signed(py, object, &number) && number == (int32_t)number;
	value->number = value->is_int ? (int64_t)number : 0;
	if (py__is(py, object, PY_TYPE_STR) && py_str__read(py, object, name, sizeof(name)) &&
	    !name[strspn(name, NAME_CHARACTERS)])
		value->name = arena__format(operands->frame->arena, "%s", name);
	return value;
}

/* NULL if it has no literal. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than constant__text() goes */
static struct value *read_constant(struct operands *operands, uint64_t object)
{
	const struct py_runtime *py = operands->inspector->py;
	struct frame *frame = operands->frame;
	const bool is_slice = py__has_type(py, object, "slice");
	char *text = constant__text(operands->inspector, object, operands->literals);
	struct values parts;

	if (!text)
		return NULL;
	arena__keep(frame->arena, text, strlen(text));
	if (!is_slice && !py__is(py, object, PY_TYPE_TUPLE))
		return read_scalar(operands, object, text);
	parts.count = is_slice ? 3 : py__int(py, object, py->layout->probe.object_size);
	parts.items = arena__alloc(frame->arena, parts.count * sizeof(*parts.items));
	for (size_t i = 0; i < parts.count; i++) {
		uint64_t part = is_slice ? constant__slice_part(py, object, i) : 0;

		if (!is_slice)
			py_tuple__read(py, object, i, &part, 1);
		if (!(parts.items[i] = read_constant(operands, part)))
			return NULL;
	}
	return frame__sequence(frame, is_slice ? VALUE_SLICE : VALUE_TUPLE, parts);
}

struct value *operands__constant(struct operands *operands, size_t index)
{
	const struct py_objects *constants = &operands->instructions->constants;
	struct value **known;

	if (index >= constants->count)
		arena__give_up(operands->frame->arena, "a constant cannot be read");
	known = &operands->constants[index];
	if (!*known)
		*known = read_constant(operands, constants->items[index]);
	if (!*known)
		*known = frame__atom(operands->frame,
				     name_constant(operands, constants->items[index], index));
	return *known;
}

/* --- The heading --- */

static void add_to_heading(struct operands *operands, const char *before, const char *name,
			   const char *after)
{
	operands->heading = arena__format(operands->frame->arena, "%s%s%s%s", operands->heading,
					  before, name, after);
}

static void add_parameter(struct operands *operands, const char *stars, struct variable *variable)
{
	add_to_heading(operands, text__ends(operands->heading, "(") ? "" : ", ", stars,
		       variable ? variable->name : "");
	if (variable)
		variable->is_parameter = true;
}

/* The variables begin with the positional parameters, the keyword-only ones, *args and **kwargs. */
static void read_parameters(struct operands *operands, uint64_t code)
{
	const struct py_runtime *py = operands->inspector->py;
	const size_t positional = py__int(py, code, py->layout->probe.code_argcount);
	const size_t named = positional + py__int(py, code, py->layout->probe.code_kwonlyargcount);
	const uint32_t flags = py_code__flags(py, code);
	size_t next = named;

	for (size_t i = 0; i < positional; i++)
		add_parameter(operands, "", operands__variable(operands, i));
	if (flags & PY_CO_VARARGS)
		add_parameter(operands, "*", operands__variable(operands, next++));
	else if (named > positional)
		add_parameter(operands, "*", NULL);
	for (size_t i = positional; i < named; i++)
		add_parameter(operands, "", operands__variable(operands, i));
	if (flags & CO_VARKEYWORDS)
		add_parameter(operands, "**", operands__variable(operands, next));
}

static void read_heading(struct operands *operands, uint64_t code)
{
	const struct py_runtime *py = operands->inspector->py;

	operands->heading = arena__format(
		operands->frame->arena, "def %s(",
		read_name(operands, py__field(py, code, py->layout->probe.code_name), ""));
	read_parameters(operands, code);
	add_to_heading(operands, "):\n", "", "");
	for (size_t i = 0; i < operands->instructions->variables.count; i++) {
		const struct variable *variable = &operands->variables[i];

		if (variable->is_free)
			add_to_heading(operands, "    nonlocal ", variable->name, "\n");
		else if (variable->is_cell && !variable->is_parameter) /* local, if never set */
			add_to_heading(operands, "    ", variable->name, ": object\n");
	}
	array__for_each(instruction, operands->instructions) {
		const char *name;

		if (!instruction__is(instruction, "STORE_GLOBAL") &&
		    !instruction__is(instruction, "DELETE_GLOBAL"))
			continue;
		name = operands__global(operands, instruction);
		if (!strchr(name, '['))
			add_to_heading(operands, "    global ", name, "\n");
	}
}

void operands__read(struct operands *operands, uint64_t code)
{
	const struct py_runtime *py = operands->inspector->py;
	const struct instructions *instructions = operands->instructions;
	const size_t count = instructions->variables.count;
	struct arena *arena = operands->frame->arena;
	struct py_bytes kinds;

	operands->constants =
		arena__alloc(arena, instructions->constants.count * sizeof(*operands->constants));
	operands->variables = arena__alloc(arena, count * sizeof(*operands->variables));
	if (!py_bytes__read(py, py__field(py, code, py->layout->probe.code_local_kinds), &kinds))
		arena__give_up(arena, "its variables cannot be read");
	arena__keep(arena, kinds.bytes, kinds.size);
	for (size_t i = 0; i < count; i++) {
		const uint8_t kind = i < kinds.size ? kinds.bytes[i] : 0;

		operands->variables[i] = (struct variable){
			.name = read_name(operands, instructions->variables.items[i], ""),
			.is_cell = kind & (CO_FAST_CELL | CO_FAST_FREE),
			.is_free = kind & CO_FAST_FREE,
		};
	}
	read_heading(operands, code);
}
