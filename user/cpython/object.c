#include "cpython/object.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

#define DICT_ENTRIES_MAX (1 << 16)
#define BYTES_MAX (1 << 20)
#define TUPLE_ITEMS_MAX (1 << 20)
#define BATCH 64

uint64_t py__field(const struct py_runtime *py, uint64_t object, int offset)
{
	return object ? process__word(py->process, object + offset) : 0;
}

uint64_t py__reference(const struct py_runtime *py, uint64_t frame, int offset)
{
	return PY_UNTAG(py__field(py, frame, offset));
}

uint32_t py__int(const struct py_runtime *py, uint64_t object, int offset)
{
	return py__field(py, object, offset);
}

uint64_t py__type_of(const struct py_runtime *py, uint64_t object)
{
	return py__field(py, object, py->layout->probe.object_type);
}

bool py__is_alive(const struct py_runtime *py, uint64_t object, uint64_t type)
{
	const struct py_probe_layout *layout = &py->layout->probe;

	if (py__type_of(py, object) != type)
		return false;
	return py__int(py, object, layout->object_references) ||
	       (py_layout__is_free_threaded(py->layout) &&
		PY_IS_SHARED(py__field(py, object, layout->object_shared_references)));
}

bool py__is(const struct py_runtime *py, uint64_t object, uint64_t type_flag)
{
	return py__field(py, py__type_of(py, object), py->layout->probe.type_flags) & type_flag;
}

enum extent {
	UNREADABLE,
	BEGINNING,
	WHOLE
};

static enum extent read_wide(const struct py_runtime *py, uint64_t data, size_t length,
			     size_t width, char *out, size_t size)
{
	const size_t wanted = MIN(length, PY_NAME_MAX);
	char raw[PY_NAME_MAX * sizeof(uint32_t)];
	size_t used = 0, taken = 0;

	if ((width != 1 && width != 2 && width != 4) ||
	    !process__read(py->process, data, raw, wanted * width))
		return UNREADABLE;
	for (; taken < wanted && used + sizeof(uint32_t) < size; taken++) {
		uint32_t code_point = 0;

		memcpy(&code_point, raw + taken * width, width);
		used += text__encode(out + used, code_point);
	}
	out[used] = '\0';
	return taken == length ? WHOLE : BEGINNING;
}

/* Reads no string of more than `length_max` characters. */
static enum extent read_str(const struct py_runtime *py, uint64_t str, size_t length_max, char *out,
			    size_t size)
{
	const struct py_layout *layout = py->layout;
	uint8_t head[64] = { 0 }, state;
	uint64_t length;
	uint16_t bits;

	if (!process__read(py->process, str, head, layout->probe.str_ascii_data))
		return UNREADABLE;
	memcpy(&bits, head + layout->probe.str_state, sizeof(bits));
	state = PY_STR_STATE(&layout->probe, bits);
	memcpy(&length, head + layout->probe.str_length, sizeof(length));
	if (!(state & PY_STR_COMPACT) || length > length_max)
		return UNREADABLE;
	if (!(state & PY_STR_ASCII))
		return read_wide(py, str + layout->probe.str_wide_data, length, PY_STR_WIDTH(state),
				 out, size);
	if (!process__read(py->process, str + layout->probe.str_ascii_data, out,
			   MIN(length + 1, size)))
		return UNREADABLE;
	if (length < size)
		return out[length] ? UNREADABLE : WHOLE;
	out[size - 1] = '\0';
	return BEGINNING;
}

bool py_str__read(const struct py_runtime *py, uint64_t str, char *out, size_t size)
{
	return read_str(py, str, size - 1, out, size) == WHOLE;
}

bool py_str__read_beginning(const struct py_runtime *py, uint64_t str, char *out, size_t size)
{
	return read_str(py, str, BYTES_MAX, out, size) != UNREADABLE;
}

bool py_bytes__read(const struct py_runtime *py, uint64_t object, struct py_bytes *copy)
{
	const struct py_probe_layout *layout = &py->layout->probe;

	copy->size = py__field(py, object, layout->object_size);
	copy->bytes = copy->size <= BYTES_MAX ? malloc(copy->size + 1) : NULL;
	if (copy->bytes &&
	    process__read(py->process, object + layout->bytes_data, copy->bytes, copy->size))
		return true;
	free(copy->bytes);
	*copy = (struct py_bytes){ 0 };
	return false;
}

size_t py_tuple__read(const struct py_runtime *py, uint64_t tuple, size_t first, uint64_t *items,
		      size_t max)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint64_t length = py__field(py, tuple, layout->object_size);
	const size_t count = first < length ? MIN(length - first, max) : 0;

	if (!count || length > TUPLE_ITEMS_MAX || !py__is(py, tuple, PY_TYPE_TUPLE) ||
	    !process__read(py->process, tuple + layout->tuple_items + first * sizeof(*items), items,
			   count * sizeof(*items)))
		return 0;
	return count;
}

/* A keys object is a header, a hash index, then the entries: [hash,] key, value. */
static uint64_t find_entries(const struct py_runtime *py, uint64_t keys, size_t *words)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint64_t indices = keys + layout->keys_indices;
	uint8_t head[64] = { 0 };
	uint64_t size;

	*words = 3;
	if (!process__read(py->process, keys, head, layout->keys_indices))
		return 0;
	if (layout->keys_size) {
		memcpy(&size, head + layout->keys_size, sizeof(size));
		return indices + PY_INDEX_BYTES(size);
	}
	if (head[layout->keys_kind] != PY_KEYS_GENERAL)
		*words = 2;
	return indices + (1ULL << head[layout->keys_log2_index_bytes] % 64);
}

/* When instances share their keys, each has its own array of `values`. */
static bool for_each_pair(const struct py_runtime *py, uint64_t keys, uint64_t values,
			  py_pair_fn *visit, void *context)
{
	uint64_t count = py__field(py, keys, py->layout->probe.keys_entries_used);
	uint64_t entries[BATCH * 3], own_values[BATCH];
	size_t words;
	const uint64_t first_entry = find_entries(py, keys, &words);

	if (count > DICT_ENTRIES_MAX || !first_entry)
		return false;
	if (values && py->layout->probe.values_items) {
		const uint8_t capacity = py__field(py, values, py->layout->probe.values_capacity);

		count = MIN(count, capacity);
		values += py->layout->probe.values_items;
	}
	for (uint64_t done = 0; done < count; done += BATCH) {
		const size_t batch = MIN(BATCH, count - done), word = sizeof(uint64_t);

		if (!process__read(py->process, first_entry + done * words * word, entries,
				   batch * words * word) ||
		    (values &&
		     !process__read(py->process, values + done * word, own_values, batch * word)))
			return false;
		for (size_t i = 0; i < batch; i++) {
			const uint64_t key = entries[(i + 1) * words - 2];
			const uint64_t value =
				values ? own_values[i] : entries[(i + 1) * words - 1];

			if (value && !visit(key, value, context))
				return true;
		}
	}
	return true;
}

bool py_dict__for_each_pair(const struct py_runtime *py, uint64_t dict, py_pair_fn *visit,
			    void *context)
{
	return (py__is(py, dict, PY_TYPE_DICT) || py__has_type(py, dict, "frozendict")) &&
	       for_each_pair(py, py__field(py, dict, py->layout->probe.dict_keys),
			     py__field(py, dict, py->layout->probe.dict_values), visit, context);
}

struct naming {
	const struct py_runtime *py;
	py_entry_fn *visit;
	void *context;
};

static bool visit_if_named(uint64_t key, uint64_t value, void *context)
{
	const struct naming *naming = context;
	char name[PY_NAME_MAX];

	return !py_str__read(naming->py, key, name, sizeof(name)) ||
	       naming->visit(name, value, naming->context);
}

bool py_dict__for_each(const struct py_runtime *py, uint64_t dict, py_entry_fn *visit,
		       void *context)
{
	return py_dict__for_each_pair(py, dict, visit_if_named,
				      &(struct naming){ py, visit, context });
}

/* The array of values that an instance has in place of a dict, or 0. */
static uint64_t bare_values(const struct py_runtime *py, uint64_t object, uint64_t type)
{
	const struct py_layout *layout = py->layout;
	uint64_t values;

	if (layout->probe.values_items) {
		values = object + py__field(py, type, layout->probe.type_basicsize);
		if (!(py__field(py, type, layout->probe.type_flags) & PY_TYPE_INLINE_VALUES))
			return 0;
		return (uint8_t)py__field(py, values, layout->probe.values_valid) ? values : 0;
	}
	values = py__field(py, object, -layout->probe.managed_values);
	if (layout->probe.managed_values == layout->probe.managed_dict)
		return values & 1 ? values + 1 : 0;
	return values;
}

bool py_object__for_each(const struct py_runtime *py, uint64_t object, py_entry_fn *visit,
			 void *context)
{
	const struct py_layout *layout = py->layout;
	const uint64_t type = py__type_of(py, object);
	uint64_t values, dict_offset;

	if (!layout->probe.managed_dict ||
	    !(py__field(py, type, layout->probe.type_flags) & PY_TYPE_MANAGED_DICT)) {
		dict_offset = py__field(py, type, layout->probe.type_dictoffset);
		return dict_offset && dict_offset <= UINT16_MAX &&
		       py_dict__for_each(py, py__field(py, object, (int)dict_offset), visit,
					 context);
	}
	values = bare_values(py, object, type);
	if (values)
		return for_each_pair(py, py__field(py, type, layout->probe.type_shared_keys),
				     values, visit_if_named,
				     &(struct naming){ py, visit, context });
	return py_dict__for_each(py, py__field(py, object, -layout->probe.managed_dict), visit,
				 context);
}

struct lookup {
	const char *key;
	uint64_t value;
};

static bool look_at(const char *key, uint64_t value, void *context)
{
	struct lookup *lookup = context;

	if (!strcmp(key, lookup->key))
		lookup->value = value;
	return !lookup->value;
}

uint64_t py_dict__get(const struct py_runtime *py, uint64_t dict, const char *key)
{
	struct lookup lookup = { .key = key };

	py_dict__for_each(py, dict, look_at, &lookup);
	return lookup.value;
}

uint64_t py_object__get(const struct py_runtime *py, uint64_t object, const char *name)
{
	struct lookup lookup = { .key = name };

	py_object__for_each(py, object, look_at, &lookup);
	return lookup.value;
}

bool py_type__name(const struct py_runtime *py, uint64_t type, char *out, size_t size)
{
	const uint64_t name = py__field(py, type, py->layout->type_name);

	/* In pieces that end on a boundary, since the page after the name may not be there. */
	for (size_t used = 0, piece; name && used < size; used += piece) {
		piece = MIN(size - used, BATCH - (name + used) % BATCH);
		if (!process__read(py->process, name + used, out + used, piece))
			return false;
		if (memchr(out + used, '\0', piece))
			return true;
	}
	return false;
}

bool py__has_type(const struct py_runtime *py, uint64_t object, const char *type_name)
{
	char name[BATCH];

	return py_type__name(py, py__type_of(py, object), name, sizeof(name)) &&
	       !strcmp(name, type_name);
}

size_t py_type__mro(const struct py_runtime *py, uint64_t type, uint64_t *types, size_t max)
{
	return py_tuple__read(py, py__field(py, type, py->layout->type_mro), 0, types, max);
}

bool py_type__inherits(const struct py_runtime *py, uint64_t type, const char *base)
{
	uint64_t mro[PY_MRO_MAX];
	const size_t count = py_type__mro(py, type, mro, ARRAY_SIZE(mro));
	char name[BATCH];

	for (size_t i = 0; i < count; i++) {
		if (py_type__name(py, mro[i], name, sizeof(name)) && !strcmp(name, base))
			return true;
	}
	return false;
}

uint64_t py_object__lookup(const struct py_runtime *py, uint64_t object, const char *name)
{
	const uint64_t type = py__is(py, object, PY_TYPE_TYPE) ? object : py__type_of(py, object);
	uint64_t value = py_object__get(py, object, name), mro[PY_MRO_MAX];
	const size_t count = py_type__mro(py, type, mro, ARRAY_SIZE(mro));

	for (size_t i = 0; !value && i < count; i++)
		value = py_dict__get(py, py__field(py, mro[i], py->layout->probe.type_dict), name);
	return value;
}
