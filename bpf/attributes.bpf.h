/* Looks up an instance's attribute by its name, as user/cpython/object.c does, or else a slot. */
#pragma once

#include "objects.bpf.h"

#define KEYS_MAX 64
#define HASHED_WORDS 16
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

static __always_inline __u64 value_at(__u64 values, __u64 index)
{
	if (py.layout.values_items && index >= (__u8)word_at(values + py.layout.values_capacity))
		return 0;
	return word_at(values + py.layout.values_items + index * sizeof(values));
}

/*
 * The name's value, or 0. Without `values`, each one follows its key. `name->index` is a hint that
 * all threads share.
 */
VERIFIED_ONCE __u64 find_value(__u64 keys, __u64 values, struct attribute_name *name)
{
	const __u32 count = word_at(keys + py.layout.keys_entries_used);
	__u64 size;
	const __u64 first = first_key(keys, &size);
	const __u32 hint = name ? *(volatile typeof(name->index) *)&name->index : 0;

	for (__u32 i = 0; name && i < KEYS_MAX && i < count; i++) {
		const __u64 index = (hint + i) % count, key = first + index * size;

		if (hash_of(word_at(key)) == name->hash) {
			name->index = index;
			return values ? value_at(values, index) : word_at(key + sizeof(key));
		}
	}
	return 0;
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
	const __u64 keys = word_at(word_at(type + py.layout.type_dict) + py.layout.dict_keys);
	const __u64 descriptor = find_value(keys, 0, name);
	__u64 offset;

	if (word_at(descriptor + py.layout.object_size) != type)
		return 0;
	offset = word_at(word_at(descriptor + py.layout.descriptor_member) +
			 py.layout.member_offset);
	return offset && offset <= INSTANCE_BYTES_MAX ? word_at(object + offset) : 0;
}

/* 0 if it has none of that name. Without a name, it is the object itself. */
VERIFIED_ONCE __u64 attribute_of(__u64 object, struct attribute_name *name)
{
	__u64 type, flags, dict, keys, values = 0;

	if (!name || !name->length || !object)
		return object;
	type = word_at(object + py.layout.object_type);
	flags = word_at(type + py.layout.type_flags);
	if (py.layout.managed_dict && flags & PY_TYPE_MANAGED_DICT) {
		values = bare_values(object, type, flags);
		dict = word_at(object - py.layout.managed_dict);
	} else {
		dict = word_at(type + py.layout.type_dictoffset);
		dict = dict && dict <= INSTANCE_BYTES_MAX ? word_at(object + dict) : 0;
	}
	keys = word_at(values ? type + py.layout.type_shared_keys : dict + py.layout.dict_keys);
	values = values ?: word_at(dict + py.layout.dict_values);
	return find_value(keys, values, name) ?: slot_of(object, type, name);
}
