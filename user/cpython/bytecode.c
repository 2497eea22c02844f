#include "cpython/bytecode.h"

#include <stdlib.h>
#include <string.h>

#define UNITS_MAX (1 << 18)
#define NAMES_MAX 4096

struct unit {
	uint8_t opcode, argument;
};

struct instruction {
	enum py_operand operand;
	uint32_t argument;
	int64_t position;
	int64_t next;
};

struct reader {
	const struct py_layout *layout;
	const struct unit *units;
	int64_t count;
};

static bool read_next(const struct reader *reader, struct instruction *insn)
{
	insn->argument = 0;
	do {
		uint8_t entry;

		insn->position = insn->next;
		if (insn->position >= reader->count)
			return false;
		entry = reader->layout->opcodes[reader->units[insn->position].opcode];
		insn->operand = PY_OPCODE_OPERAND(entry);
		insn->argument = insn->argument << 8 | reader->units[insn->position].argument;
		insn->next = insn->position + 1 + PY_OPCODE_CACHES(entry);
	} while (insn->operand == PY_ARG_EXTENDED);
	return true;
}

/* In a loop, what comes after `last` may have run too. -1 if there is no telling. */
static int64_t furthest(const struct reader *reader, int64_t last)
{
	for (struct instruction insn = { 0 }; read_next(reader, &insn);) {
		if (insn.operand == PY_ARG_OPAQUE)
			return -1;
		if (insn.operand == PY_ARG_BACKWARD && insn.position > last &&
		    insn.next - insn.argument <= last)
			last = insn.position;
	}
	return last;
}

static void find_loaded(const struct reader *reader, int64_t last, bool loaded[NAMES_MAX])
{
	uint32_t held = NAMES_MAX; /* what the previous instruction loaded */

	for (struct instruction insn = { 0 }; read_next(reader, &insn) && insn.position <= last;) {
		const bool attribute = insn.operand == PY_ARG_ATTRIBUTE ||
				       insn.operand == PY_ARG_ATTRIBUTE_AND_FLAG;

		if (held < NAMES_MAX && !attribute)
			loaded[held] = true;
		held = NAMES_MAX;
		if (attribute || insn.operand == PY_ARG_GLOBAL_AND_FLAG)
			held = insn.argument >> (insn.operand != PY_ARG_ATTRIBUTE);
	}
	if (held < NAMES_MAX) /* a property may be running */
		loaded[held] = true;
}

static bool read_loaded(const struct py_runtime *py, uint64_t code, int64_t last,
			bool loaded[NAMES_MAX])
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint64_t count = py__field(py, code, layout->object_size);
	struct unit *units = count && count <= UNITS_MAX ? malloc(count * sizeof(*units)) : NULL;
	const struct reader reader = { py->layout, units, (int64_t)count };
	const bool followed = units &&
			      process__read(py->process, code + layout->code_bytecode, units,
					    count * sizeof(*units)) &&
			      (last = furthest(&reader, last)) >= 0;

	if (followed)
		find_loaded(&reader, last, loaded);
	free(units);
	return followed;
}

bool py_bytecode__names(const struct py_runtime *py, uint64_t code, int32_t last, struct map *names)
{
	bool loaded[NAMES_MAX] = { false }, followed;
	uint64_t strings[NAMES_MAX];
	char name[PY_NAME_MAX];
	size_t count;

	if (last < 0 || py__type_of(py, code) != py->code_type)
		return last < 0;
	followed = read_loaded(py, code, last, loaded);
	count = py_tuple__read(py, py__field(py, code, py->layout->probe.code_names), 0, strings,
			       NAMES_MAX);
	for (size_t i = 0; i < count; i++) {
		if ((loaded[i] || !followed) && py_str__read(py, strings[i], name, sizeof(name)))
			map__add_text(names, name);
	}
	return true;
}
