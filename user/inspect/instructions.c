#include "inspect/instructions.h"

#include <string.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/heap.h"

#define UNITS_MAX (1 << 18)
#define INSTRUMENTED "INSTRUMENTED_"
#define WORD ((int)sizeof(uint64_t))

static uint64_t number_in(const struct py_runtime *py, uint64_t object)
{
	uint64_t number;

	return py_int__read(py, object, &number) ? number : 0;
}

static void read_operands(const struct py_runtime *py, uint64_t dis, enum operand operands[256])
{
	static const struct {
		const char *list;
		enum operand operand;
	} lists[] = {
		{ "hasconst", OPERAND_CONSTANT }, { "hasname", OPERAND_NAME },
		{ "haslocal", OPERAND_VARIABLE }, { "hasfree", OPERAND_VARIABLE },
		{ "hasjrel", OPERAND_JUMP },	  { "hasjabs", OPERAND_ABSOLUTE_JUMP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		struct py_objects items;

		if (py->layout->probe.minor == 10 && !strcmp(lists[i].list, "hasfree"))
			continue; /* there, cells are numbered apart from the other variables */
		items = py_sequence__items(py, py_object__get(py, dis, lists[i].list));
		array__for_each(item, &items) {
			const uint64_t number = number_in(py, *item);

			if (number < 256)
				operands[number] = lists[i].operand;
		}
		array__free(&items);
	}
}

void opcodes__read(struct opcodes *opcodes, const struct py_runtime *py)
{
	const uint64_t dis = py_dict__get(py, py_heap__modules(py), "dis");
	const uint64_t general_names = py_object__get(py, dis, "deoptmap");
	const uint64_t numbers = py_object__get(py, dis, "opmap");
	/* A list up to 3.12, and then a dict by name. */
	const uint64_t caches = py_object__get(py, dis, "_inline_cache_entries");
	struct py_objects cache_list = py_sequence__items(py, caches);
	struct py_objects names = py_sequence__items(
		py, py_object__get(py, dis, "_all_opname") ?: py_object__get(py, dis, "opname"));
	enum operand operands[256] = { OPERAND_NUMBER };

	read_operands(py, dis, operands);
	for (size_t i = 0; i < names.count && i < ARRAY_SIZE(opcodes->table); i++) {
		struct opcode *opcode = &opcodes->table[i];
		char full_name[OPCODE_NAME_MAX], *name = full_name;
		uint64_t general, number;

		if (!py_str__read(py, names.items[i], name, sizeof(full_name)))
			continue;
		general = py_dict__get(py, general_names, name);
		if (general && !py_str__read(py, general, name, sizeof(full_name)))
			continue;
		if (text__begins(name, INSTRUMENTED))
			name += strlen(INSTRUMENTED);
		if (!py_int__read(py, py_dict__get(py, numbers, name), &number) || number >= 256 ||
		    !strcmp(name, "ENTER_EXECUTOR"))
			continue;
		text__escape(opcode->name, sizeof(opcode->name), name);
		opcode->operand = operands[number];
		opcode->caches =
			number_in(py, number < cache_list.count ? cache_list.items[number]
								: py_dict__get(py, caches, name));
	}
	array__free(&cache_list);
	array__free(&names);
}

/* Two bytes to a code unit. 3.10 keeps them in a bytes object, in the member before co_consts. */
static struct py_bytes read_units(const struct py_runtime *py, uint64_t code)
{
	const struct py_layout *layout = py->layout;
	const uint64_t count = py__field(py, code, layout->probe.object_size);
	struct py_bytes units = { 0 };

	if (layout->probe.minor == 10)
		py_bytes__read(py, py__field(py, code, layout->code_consts - WORD), &units);
	else if (count && count <= UNITS_MAX && (units.bytes = malloc(2 * count)) &&
		 process__read(py->process, code + layout->probe.code_bytecode, units.bytes,
			       2 * count))
		units.size = 2 * count;
	return units;
}

/* Leaves each jump's `target` as a position. */
static bool decode(const struct opcodes *opcodes, const struct py_bytes *units,
		   struct instructions *instructions)
{
	uint32_t argument = 0, start = 0;

	for (size_t next = 0; next < units->size / 2;) {
		const struct opcode *opcode = &opcodes->table[units->bytes[2 * next]];
		struct instruction *instruction;

		argument = argument << 8 | units->bytes[2 * next + 1];
		next += 1 + opcode->caches;
		if (!strcmp(opcode->name, "EXTENDED_ARG"))
			continue;
		if (!opcode->name[0] || !(instruction = array__add(instructions)))
			return false;
		*instruction = (struct instruction){ opcode, argument, start };
		if (opcode->operand == OPERAND_ABSOLUTE_JUMP)
			instruction->target = argument;
		else if (opcode->operand == OPERAND_JUMP && strstr(opcode->name, "BACKWARD"))
			instruction->target = next - argument;
		else if (opcode->operand == OPERAND_JUMP)
			instruction->target = next + argument;
		argument = 0;
		start = next;
	}
	return true;
}

/* The index of the first instruction at or after a position. */
static size_t index_at(const struct instructions *instructions, size_t position)
{
	size_t low = 0, high = instructions->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (instructions->items[middle].position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The table's entries are in order, and do not overlap. */
static void read_handlers(const struct py_runtime *py, uint64_t code,
			  struct instructions *instructions)
{
	struct py_handler handler;
	struct py_bytes table;
	size_t next = 0;

	if (py->layout->probe.minor == 10)
		return;
	instructions->whole &= py_code__handlers(py, code, &table);
	for (size_t at = 0; py_handlers__next(&table, &at, &handler);) {
		const size_t end = index_at(instructions, (size_t)handler.start + handler.length);

		for (; next < end; next++) {
			struct instruction *instruction = &instructions->items[next];

			if (instruction->position < handler.start)
				continue;
			instruction->handler = index_at(instructions, handler.target);
			instruction->handler_depth = handler.depth;
		}
	}
	free(table.bytes);
}

struct instructions instructions__read(const struct py_runtime *py, const struct opcodes *opcodes,
				       uint64_t code)
{
	const struct py_layout *layout = py->layout;
	/* On 3.10, co_varnames follows co_names. */
	const int variables = layout->probe.minor == 10 ? layout->probe.code_names + WORD
							: layout->code_variables;
	struct instructions instructions = { 0 };
	struct py_bytes units;

	if (py__type_of(py, code) != py->code_type)
		return instructions;
	units = read_units(py, code);
	instructions.whole = decode(opcodes, &units, &instructions);
	free(units.bytes);
	array__for_each(instruction, &instructions)
		instruction->target = index_at(&instructions, instruction->target);
	read_handlers(py, code, &instructions);
	instructions.constants = py_sequence__items(py, py__field(py, code, layout->code_consts));
	instructions.names = py_sequence__items(py, py__field(py, code, layout->probe.code_names));
	instructions.variables = py_sequence__items(py, py__field(py, code, variables));
	return instructions;
}

uint64_t instructions__operand(const struct instructions *instructions,
			       const struct instruction *instruction, int minor_version)
{
	const struct py_objects *table = &instructions->names;
	const char *name = instruction->opcode->name;
	const char *fast = strstr(name, "_FAST");
	uint32_t index = instruction->argument;

	if (instruction->opcode->operand == OPERAND_CONSTANT)
		table = &instructions->constants;
	else if (instruction->opcode->operand == OPERAND_VARIABLE)
		table = &instructions->variables;
	else if (instruction->opcode->operand != OPERAND_NAME)
		return 0;
	if (fast && strstr(fast + 1, "_FAST")) /* it has two variables */
		return 0;
	/* These keep flags in the low bits. */
	if ((!strcmp(name, "LOAD_GLOBAL") && minor_version >= 11) ||
	    (!strcmp(name, "LOAD_ATTR") && minor_version >= 12))
		index >>= 1;
	else if (!strcmp(name, "LOAD_SUPER_ATTR") ||
		 (!strcmp(name, "IMPORT_NAME") && minor_version >= 15))
		index >>= 2;
	return index < table->count ? table->items[index] : 0;
}

void instructions__free(struct instructions *instructions)
{
	array__free(instructions);
	array__free(&instructions->constants);
	array__free(&instructions->names);
	array__free(&instructions->variables);
}

bool instruction__is(const struct instruction *instruction, const char *name)
{
	return !strcmp(instruction->opcode->name, name);
}
