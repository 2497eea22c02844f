/* Reading CPython's objects. A file whose programs can be sleepable defines CAN_SLEEP first. */
#pragma once

#include "emit.bpf.h"

/*
 * The verifier goes through a global function once, and not at each call, which makes the programs
 * several times quicker to load. It does insist that pointers are checked. The linker keeps one
 * copy of each, so those that may sleep have other names.
 */
#define VERIFIED_ONCE __weak __noinline

#ifdef CAN_SLEEP
#define word_at word_at_waiting
#define cell_of cell_of_waiting
#define introduce introduce_waiting
#define identify identify_waiting
#define wrapped_by wrapped_by_waiting
#define follow_greenlet follow_greenlet_waiting
#define running_state running_state_waiting
#define is_state_of is_state_of_waiting
#define position_in position_in_waiting
#define send_arguments send_arguments_waiting
#define send_size send_size_waiting
#define send_item send_item_waiting
#define send_block send_block_waiting
#define attribute_of attribute_of_waiting
#define find_value find_value_waiting
#define hash_of hash_of_waiting
#define find_keyword find_keyword_waiting
#define has_name has_name_waiting
#else
#define CAN_SLEEP false
#endif

extern struct py_shared py;

/*
 * Even a page that the target has just touched can be away: the kernel unmaps pages to compact,
 * collapse or rebalance them. Where it may, the program then waits as the target itself would.
 */
static __always_inline bool read_target(void *out, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(out, size, (const void *)address) ||
	       (CAN_SLEEP && !bpf_copy_from_user(out, size, (const void *)address));
}

/* A failed read zeroes the variable, and so fails the reads that follow from it. */
#define READ(variable, address) read_target(&(variable), sizeof(variable), (address))

VERIFIED_ONCE __u64 word_at(__u64 address)
{
	__u64 word;

	return READ(word, address) ? word : 0;
}

static __always_inline __u64 reference_at(__u64 address)
{
	return PY_UNTAG(word_at(address));
}

static __always_inline __u32 int_at(__u64 address)
{
	return word_at(address);
}

static __always_inline bool has_data_stack(void)
{
	return py.layout.thread_stack_top;
}

static __always_inline bool is_free_threaded(void)
{
	return py.layout.code_copies;
}

static __always_inline __u8 state_of_str(__u64 str)
{
	return PY_STR_STATE(&py.layout, word_at(str + py.layout.str_state));
}

/* Copies a whole ASCII str, or leaves `text` empty. */
static __always_inline void copy_str(char *text, __u32 size, __u64 str)
{
	const __u8 plain = PY_STR_COMPACT | PY_STR_ASCII;
	long length = 0;

	if ((state_of_str(str) & plain) == plain)
		length = bpf_probe_read_user_str(text, size,
						 (const void *)(str + py.layout.str_ascii_data));
	if (length <= 0 || length == size)
		text[0] = '\0';
}

/* Copies a whole str as its characters lie, with a NUL. Returns how wide they are, or 0. */
static __always_inline __u8 copy_any_str(char *text, __u32 size, __u64 str)
{
	const __u8 state = state_of_str(str);
	__u64 bytes;

	if (!(state & PY_STR_COMPACT))
		return 0;
	bytes = (word_at(str + py.layout.str_length) + 1) * PY_STR_WIDTH(state);
	barrier_var(bytes);
	str += state & PY_STR_ASCII ? py.layout.str_ascii_data : py.layout.str_wide_data;
	return bytes <= size && read_target(text, bytes, str) ? PY_STR_WIDTH(state) : 0;
}

/* Whether a str begins with these eight bytes, of which the last may be its NUL. */
#define STR_BEGINS(str, text) (word_at((str) + py.layout.str_ascii_data) == *(const __u64 *)(text))

/* A bit for each of the AWAITED_NAMES prefixes that the str has. */
static __always_inline __u32 matching_names(__u64 str, const struct name_prefix *prefixes)
{
	const __u64 start = word_at(str + py.layout.str_ascii_data);
	__u32 bits = 0;

	for (int i = 0; i < AWAITED_NAMES; i++) {
		const __u64 difference = (start & prefixes[i].mask) ^ prefixes[i].start;
		__u64 sign = difference | -difference;

		barrier_var(sign); /* with a branch for each name, older verifiers take minutes */
		bits |= (~sign >> 63) << i;
	}
	return bits;
}

/* Where the key of a dict's first entry is, which its value follows; and how large an entry is. */
static __always_inline __u64 first_key(__u64 keys, __u64 *entry_size)
{
	__u8 kind = PY_KEYS_GENERAL, log2_index_bytes;
	__u64 key = keys + py.layout.keys_indices, size;

	if (py.layout.keys_size) {
		size = word_at(keys + py.layout.keys_size);
		key += PY_INDEX_BYTES(size);
	} else if (READ(kind, keys + py.layout.keys_kind) &&
		   READ(log2_index_bytes, keys + py.layout.keys_log2_index_bytes)) {
		key += 1ULL << (log2_index_bytes & 63);
	}
	*entry_size = 2 * sizeof(__u64);
	if (kind != PY_KEYS_GENERAL)
		return key;
	*entry_size += sizeof(__u64); /* its entries begin with a hash */
	return key + sizeof(__u64);
}

/* A module's __name__ is the first entry of its globals. Other dicts are left to user space. */
static __always_inline __u64 module_name(__u64 globals)
{
	__u64 size;
	const __u64 key = first_key(word_at(globals + py.layout.dict_keys), &size);

	return STR_BEGINS(word_at(key), "__name__") ? word_at(key + sizeof(__u64)) : 0;
}

/* How much of the data stack a call of this code takes. */
static __always_inline __u64 frame_size(__u64 code)
{
	const __u64 words =
		int_at(code + py.layout.code_nlocalsplus) + int_at(code + py.layout.code_stacksize);

	return py.layout.frame_locals + words * sizeof(__u64);
}

/*
 * 3.10 moves an argument that an inner function uses to a cell after the locals. Returns its index,
 * or -1.
 */
VERIFIED_ONCE int cell_of(__u64 code, __u64 argument)
{
	const __u64 arguments = word_at(code + py.layout.code_cell_arguments);
	const __u64 cells = word_at(word_at(code + py.layout.code_cells) + py.layout.object_size);

	for (__u32 i = 0; arguments && i < cells && i < PY_CELLS_MAX; i++) {
		if (word_at(arguments + i * sizeof(__u64)) == argument)
			return (__u16)(int_at(code + py.layout.code_nlocals) + i);
	}
	return -1;
}

/* The first function in a function's closure, bare or in a method or a partial; or 0. */
VERIFIED_ONCE __u64 wrapped_by(__u64 function)
{
	const __u64 closure = word_at(function + py.layout.function_closure);
	const __u64 cells = closure ? word_at(closure + py.layout.object_size) : 0;

	for (__u32 i = 0; i < cells && i < PY_CLOSURE_CELLS; i++) {
		const __u64 cell = word_at(closure + py.layout.tuple_items + i * sizeof(cell));
		const __u64 value = word_at(cell + py.layout.cell_value);
		const __u64 type = value ? word_at(value + py.layout.object_type) : 0;
		__u64 held;

		if (type == py.function_type)
			return value;
		held = type && word_at(type + py.layout.type_call)
			       ? word_at(value + py.layout.object_size)
			       : 0;
		if (held && word_at(held + py.layout.object_type) == py.function_type)
			return held;
	}
	return 0;
}

/* The index of the instruction that a frame of this code is at. From 3.11. */
VERIFIED_ONCE __s32 position_in(__u64 frame, __u64 code)
{
	__u64 first = code + py.layout.code_bytecode;

	if (is_free_threaded()) /* the array begins with its length */
		first = word_at(word_at(code + py.layout.code_copies) +
				(1 + (__u64)int_at(frame + py.layout.frame_copy)) * sizeof(first));
	return (__s64)(word_at(frame + py.layout.frame_instruction) - first) >> 1;
}

static __always_inline __u64 current_frame(__u64 thread_state)
{
	if (py.layout.thread_cframe)
		thread_state = word_at(thread_state + py.layout.thread_cframe);
	return word_at(thread_state + py.layout.thread_frame);
}

/* The value that a site was placed to see. */
static __always_inline __u64 site_argument(struct pt_regs *ctx, const union cookie *cookie)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), (const char *)ctx + cookie->py.reg);
	if (cookie->py.indirect)
		value = word_at(value + cookie->py.offset);
	return value + cookie->py.addend;
}
