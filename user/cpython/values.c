#include "cpython/values.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "cpython/heap.h"

#define WORD sizeof(uint64_t)
#define SLOT_OFFSET_MAX 4096

/* What follows a deque's length. No header declares this, but all our versions agree on it. */
struct deque {
	uint64_t first_block, last_block;
	uint64_t first_index, last_index;
};

struct deque_block {
	uint64_t previous;
	uint64_t items[64];
	uint64_t next;
};

bool py_int__read_signed(const struct py_runtime *py, uint64_t object, __int128 *value)
{
	const struct py_layout *layout = py->layout;
	const uint64_t tag = py__field(py, object, layout->probe.object_size);
	const bool negative = layout->int_tag_bits ? tag & 2 : (int64_t)tag < 0;
	const uint64_t count =
		negative && !layout->int_tag_bits ? -tag : tag >> layout->int_tag_bits;
	uint32_t digits[4];

	if (!py__is(py, object, PY_TYPE_INT) || count > ARRAY_SIZE(digits) ||
	    !process__read(py->process, object + layout->int_digits, digits,
			   count * sizeof(*digits)))
		return false;
	*value = 0;
	for (size_t i = count; i--;)
		*value = *value << PY_INT_DIGIT_BITS | digits[i];
	if (negative)
		*value = -*value;
	return true;
}

bool py_int__read(const struct py_runtime *py, uint64_t object, uint64_t *value)
{
	__int128 wide;

	if (!py_int__read_signed(py, object, &wide) || wide < 0 || wide >> 2 * PY_INT_DIGIT_BITS)
		return false;
	*value = wide;
	return true;
}

static char *to_utf8(const char *raw, size_t length, size_t width)
{
	char *text = malloc(length * MIN(width + 1, sizeof(uint32_t)) + 1), *end = text;

	for (size_t i = 0; text && i < length; i++) {
		uint32_t code_point = 0;

		memcpy(&code_point, raw + i * width, width);
		end += text__encode(end, code_point);
	}
	if (text)
		*end = '\0';
	return text;
}

char *py_str__copy(const struct py_runtime *py, uint64_t str)
{
	const struct py_layout *layout = py->layout;
	const uint8_t state =
		PY_STR_STATE(&layout->probe, py__field(py, str, layout->probe.str_state));
	const uint64_t length = py__field(py, str, layout->probe.str_length);
	const int data =
		state & PY_STR_ASCII ? layout->probe.str_ascii_data : layout->probe.str_wide_data;
	const size_t width = PY_STR_WIDTH(state);
	char *raw, *text = NULL;

	if (!py__is(py, str, PY_TYPE_STR) || !(state & PY_STR_COMPACT) ||
	    (width != 1 && width != 2 && width != 4) || length > PY_TEXT_BYTES_MAX / width)
		return NULL;
	raw = malloc(length * width + 1);
	if (raw && process__read(py->process, str + data, raw, length * width))
		text = to_utf8(raw, length, width);
	free(raw);
	return text;
}

static bool read_deque(const struct py_runtime *py, uint64_t object, struct py_objects *objects)
{
	struct deque_block block;
	struct deque deque;

	if (!process__read(py->process, object + py->layout->probe.object_size + WORD, &deque,
			   sizeof(deque)) ||
	    deque.first_index >= ARRAY_SIZE(block.items))
		return false;
	block.next = deque.first_block;
	for (size_t i = 0; i < objects->count; i++) {
		const size_t index = (deque.first_index + i) % ARRAY_SIZE(block.items);

		if ((!i || !index) &&
		    !process__read(py->process, block.next, &block, sizeof(block)))
			return false;
		objects->items[i] = block.items[index];
	}
	return true;
}

struct py_objects py_sequence__items(const struct py_runtime *py, uint64_t sequence)
{
	const uint64_t count = py__field(py, sequence, py->layout->probe.object_size);
	struct py_objects objects = { count && count <= PY_ITEMS_MAX ? calloc(count, WORD) : NULL,
				      count, count };
	bool whole;

	if (!objects.items)
		whole = false;
	else if (py__is(py, sequence, PY_TYPE_LIST))
		whole = process__read(py->process,
				      py__field(py, sequence, py->layout->probe.list_items),
				      objects.items, count * WORD);
	else if (py__has_type(py, sequence, "collections.deque"))
		whole = read_deque(py, sequence, &objects);
	else
		whole = py_tuple__read(py, sequence, 0, objects.items, count) == count;
	if (!whole)
		array__free(&objects);
	return objects;
}

uint64_t py_object__value(const struct py_runtime *py, uint64_t object, const char *name)
{
	uint64_t value = py_object__lookup(py, object, name), offset;

	if (py__has_type(py, value, "member_descriptor")) {
		offset = py__field(py, py__field(py, value, py->layout->probe.descriptor_member),
				   py->layout->probe.member_offset);
		value = offset < SLOT_OFFSET_MAX ? py__field(py, object, (int)offset) : 0;
	}
	return py__has_type(py, value, "NoneType") ? 0 : value;
}

uint64_t py_module__get(const struct py_runtime *py, const char *module, const char *name)
{
	return py_object__get(py, py_dict__get(py, py_heap__modules(py), module), name);
}

struct py_objects py_function__closure(const struct py_runtime *py, uint64_t function)
{
	struct py_objects cells =
		py_sequence__items(py, py__field(py, function, py->layout->probe.function_closure));

	array__for_each(cell, &cells)
		*cell = py__field(py, *cell, py->layout->probe.cell_value);
	return cells;
}

struct py_objects py_code__free_names(const struct py_runtime *py, uint64_t code)
{
	const struct py_layout *layout = py->layout;
	struct py_objects names =
		py_sequence__items(py, py__field(py, code, layout->code_variables));
	size_t count = names.count;

	if (layout->code_nfreevars)
		count = MIN(py__int(py, code, layout->code_nfreevars), names.count);
	if (count)
		memmove(names.items, names.items + names.count - count, count * WORD);
	names.count = count;
	return names;
}
