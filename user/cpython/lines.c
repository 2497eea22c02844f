#include "cpython/lines.h"

#include <stdlib.h>
#include <sys/param.h>

/* The kinds of entry in the table of 3.11 and later. Those below the first stay on their line. */
#define ENTRY_ONE_LINE 10 /* to 12: so many lines further */
#define ENTRY_NO_COLUMNS 13
#define ENTRY_LONG 14
#define ENTRY_NOWHERE 15
#define ENTRY_START 0x80

#define DELTA_NOWHERE (-128) /* of 3.10 */

bool py_code__file(const struct py_runtime *py, uint64_t code, char *out, size_t size)
{
	return py_str__read(py, py__field(py, code, py->layout->probe.code_file), out, size);
}

uint32_t py_code__stamp(const struct py_runtime *py, uint64_t code)
{
	const struct py_probe_layout *layout = &py->layout->probe;

	return PY_CODE_STAMP(py__field(py, code, layout->code_name),
			     py__field(py, code, layout->code_file),
			     py__int(py, code, layout->code_first_line));
}

/* Six bits a byte, the lowest first; bit 6 says that more follow. */
static uint32_t read_number(const struct py_bytes *table, size_t *at)
{
	uint32_t number = 0;

	for (int shift = 0; *at < table->size && shift < 32; shift += 6) {
		number |= (uint32_t)(table->bytes[*at] & 0x3f) << shift;
		if (!(table->bytes[(*at)++] & 0x40))
			break;
	}
	return number;
}

/* Bit 0 is the sign. */
static uint32_t read_delta(const struct py_bytes *table, size_t at)
{
	const uint32_t number = read_number(table, &at);

	return number & 1 ? -(number >> 1) : number >> 1;
}

/* How many lines further the expression of the entry at `at` ends. */
static uint32_t lines_spanned(const struct py_bytes *table, size_t at)
{
	if ((table->bytes[at++] >> 3 & 15) != ENTRY_LONG)
		return 0;
	read_number(table, &at);
	return read_number(table, &at);
}

/* An entry's first byte has its kind, and how many instructions it covers. No other has bit 7. */
static uint32_t search_entries(const struct py_bytes *table, uint32_t line, int64_t position,
			       uint32_t *highest)
{
	for (size_t at = 0; at < table->size; at++) {
		const uint8_t head = table->bytes[at], kind = head >> 3 & 15;

		if (!(head & ENTRY_START))
			continue;
		if (kind >= ENTRY_ONE_LINE && kind < ENTRY_NO_COLUMNS)
			line += kind - ENTRY_ONE_LINE;
		else if (kind >= ENTRY_NO_COLUMNS && kind != ENTRY_NOWHERE)
			line += read_delta(table, at + 1);
		*highest = MAX(*highest, line + lines_spanned(table, at));
		position -= (head & 7) + 1;
		if (position < 0)
			return kind == ENTRY_NOWHERE ? 0 : line;
	}
	return 0;
}

/* 3.10 has pairs: so many bytes of code, so many lines further. */
static uint32_t search_pairs(const struct py_bytes *table, uint32_t line, int64_t position,
			     uint32_t *highest)
{
	int64_t offset = 2 * position;

	for (size_t at = 0; at + 1 < table->size; at += 2) {
		const int8_t delta = (int8_t)table->bytes[at + 1];

		line += delta == DELTA_NOWHERE ? 0 : delta;
		*highest = MAX(*highest, line);
		offset -= table->bytes[at];
		if (offset < 0)
			return delta == DELTA_NOWHERE ? 0 : line;
	}
	return 0;
}

/* `highest` is raised to the last line of any instruction up to the one at `position`. */
static uint32_t search(const struct py_runtime *py, uint64_t code, int32_t position,
		       uint32_t *highest)
{
	uint32_t line = py__int(py, code, py->layout->probe.code_first_line);
	struct py_bytes table;

	if (position < 0 ||
	    !py_bytes__read(py, py__field(py, code, py->layout->code_lines), &table))
		return 0;
	if (py_layout__has_data_stack(py->layout))
		line = search_entries(&table, line, position, highest);
	else
		line = search_pairs(&table, line, position, highest);
	free(table.bytes);
	return line;
}

uint32_t py_code__line(const struct py_runtime *py, uint64_t code, int32_t position)
{
	return search(py, code, position, &(uint32_t){ 0 });
}

uint32_t py_code__last_line(const struct py_runtime *py, uint64_t code)
{
	uint32_t highest = 0;

	search(py, code, INT32_MAX, &highest);
	return highest;
}
