/* Looks up an instance's attribute by its name, as user/cpython/object.c does, or else a slot. */
#pragma once

#include "objects.bpf.h"

#define KEYS_MAX 128
#define HASHED_WORDS 32
#define INSTANCE_BYTES_MAX 4096

/* Of a long str, only the end counts. 0 for anything else. It has no stack left for word_at(). */
VERIFIED_ONCE __u64 hash_of(__u64 str)
{
	__u64 word, left, hash;
	__u8 state;

	if (!READ(word, str + py.layout.object_type) || !READ(word, word + py.layout.type_flags) ||
	    !(word & PY_TYPE_STR) || !READ(word, str + py.layout.str_state))
		return 0;
	state = PY_STR_STATE(&py.layout, word);
	if (!(state & PY_STR_COMPACT) || !READ(word, str + py.layout.str_length))
		return 0;
	hash = left = word * PY_STR_WIDTH(state);
	str += state & PY_STR_ASCII ? py.layout.str_ascii_data : py.layout.str_wide_data;
	for (int i = 0; i < HASHED_WORDS && left; i++) {
		const __u64 offset = (left - 1) & ~7ULL;

		if (!READ(word, str + offset))
			return 0;
		hash = hash_word(hash, word & ~0ULL >> (8 * (offset + 8 - left) & 63));
		left = offset;
	}
	return hash;
}

/* The entries have the values, unless there is an array of `values`. */
VERIFIED_ONCE __u64 value_in(__u64 keys, __u64 values, struct attribute_name *name)
{
	const __u64 count = word_at(keys + py.layout.keys_entries_used);
	__u64 size;
	const __u64 first = first_key(keys, &size);

	for (__u32 i = 0; name && i < KEYS_MAX && i < count; i++) {
		const __u32 index = (name->index + i) % count;
		const __u64 key = word_at(first + index * size);

		if (word_at(key + py.layout.str_length) != name->length ||
		    hash_of(key) != name->hash)
			continue;
		name->index = index;
		if (!values)
			return word_at(first + index * size + sizeof(key));
		if (py.layout.values_items &&
		    index >= (__u8)word_at(values + py.layout.values_capacity))
			return 0;
		return word_at(values + py.layout.values_items + index * sizeof(key));
	}
	return 0;
}

static __always_inline __u64 value_in_dict(__u64 dict, struct attribute_name *name)
{
	return value_in(word_at(dict + py.layout.dict_keys), word_at(dict + py.layout.dict_values),
			name);
}

/* The array of values that an instance has in place of a dict, or 0. */
static __always_inline __u64 bare_values(__u64 object, __u64 type, __u64 flags)
{
	__u64 values;

	if (py.layout.values_items) {
		values = object + word_at(type + py.layout.type_basicsize);
		return flags & PY_TYPE_INLINE_VALUES &&
				       (__u8)word_at(values + py.layout.values_valid)
			       ? values
			       : 0;
	}
	values = word_at(object - py.layout.managed_values);
	if (py.layout.managed_values == py.layout.managed_dict)
		return values & 1 ? values + 1 : 0;
	return values;
}

/* A slot is a descriptor in the class's dict. That begins with the class, as no other value does.
 */
static __always_inline __u64 slot_of(__u64 object, __u64 type, struct attribute_name *name)
{
	const __u64 descriptor = value_in_dict(word_at(type + py.layout.type_dict), name);
	const __u64 member = word_at(descriptor + py.layout.descriptor_member);
	const __u64 offset = word_at(member + py.layout.member_offset);

	if (word_at(descriptor + py.layout.object_size) != type || !offset ||
	    offset > INSTANCE_BYTES_MAX)
		return 0;
	return word_at(object + offset);
}

/* 0 if it has none of that name. */
static __always_inline __u64 attribute_of(__u64 object, struct attribute_name *name)
{
	const __u64 type = word_at(object + py.layout.object_type);
	const __u64 flags = word_at(type + py.layout.type_flags);
	const __u64 offset = word_at(type + py.layout.type_dictoffset);
	__u64 values, value = 0;

	if (py.layout.managed_dict && flags & PY_TYPE_MANAGED_DICT) {
		values = bare_values(object, type, flags);
		value = values ? value_in(word_at(type + py.layout.type_shared_keys), values, name)
			       : value_in_dict(word_at(object - py.layout.managed_dict), name);
	} else if (offset && offset <= INSTANCE_BYTES_MAX) {
		value = value_in_dict(word_at(object + offset), name);
	}
	return value ?: slot_of(object, type, name);
}
