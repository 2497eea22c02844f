/*
 * --dump-tensors. A program reuses a tensor's memory as soon as it can, so each is copied while the
 * thread is still in the probe after its operator. User space reads the pages at the end.
 */
#pragma once

#include "pte.bpf.h"

#define PAGES_A_STRETCH 128
#define OUTPUTS_MAX 256
#define FRAME_BYTES_MIN 64 /* of a Method that a delegate runs in turn */

struct dump dump;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* or DUMP_PAGES */
	__type(key, __u32);
	__type(value, char[DUMP_PAGE_BYTES]);
} dump_pages SEC(".maps");

struct tensor_impl {
	__u64 sizes, dim_order, strides, data, dimensions, elements, elements_bound;
	__u8 type;
};

/* These two go on with dump.next, up to `bytes` in all. False once there is no more to do. */
VERIFIED_ONCE int copy_page(__u64 bytes)
{
	const __u64 done = dump.next.copied;
	const __u32 index = dump.pages + 1 + done / DUMP_PAGE_BYTES;
	void *page = bpf_map_lookup_elem(&dump_pages, &index);
	__u64 size = bytes - done;

	if (size > DUMP_PAGE_BYTES)
		size = DUMP_PAGE_BYTES;
	if (!page || done >= bytes || !read_target(page, size, dump.next.address + done))
		return false;
	dump.next.copied += size;
	return true;
}

VERIFIED_ONCE int copy_stretch(__u64 bytes)
{
	for (int i = 0; i < PAGES_A_STRETCH; i++) {
		if (!copy_page(bytes))
			return false;
	}
	return true;
}

static __always_inline bool describe_tensor(__u64 address)
{
	struct tensor_impl tensor;
	__u64 size;

	if (!READ(tensor, address))
		return false;
	dump.next.type = tensor.type;
	dump.next.address = tensor.data;
	dump.next.dimensions = tensor.dimensions;
	dump.next.elements = tensor.elements;
	dump.next.copied = 0;
	size = tensor.dimensions * sizeof(__s32);
	barrier_var(size);
	return size <= sizeof(dump.next.sizes) &&
	       read_target(dump.next.sizes, size, tensor.sizes) &&
	       read_target(dump.next.strides, size, tensor.strides);
}

static __always_inline __u64 bytes_to_copy(bool of_method)
{
	const __u64 pages = of_method ? DUMP_PAGES : DUMP_PAGES_FOR_OPERATORS;
	const __u64 room = pages > dump.pages ? (pages - dump.pages - 1) * DUMP_PAGE_BYTES : 0;
	__u64 bytes = dump.next.elements * dump.item_bytes[dump.next.type % DUMP_TYPES];

	bytes = bytes < dump.limit ? bytes : dump.limit;
	return bytes < room ? bytes : room;
}

static __always_inline __u64 value_in_plan(__u64 value)
{
	return table_in(word_at(dump.method + METHOD_PLAN), PLAN_VALUES, value);
}

/* `value` is an index of the method's values. One that is no tensor is passed over. */
VERIFIED_ONCE int dump_value(__u64 value, __u32 index)
{
	const bool of_method = dump.next.is_output;
	const __u32 first = dump.pages;
	struct dumped_tensor *header;
	__u64 bytes;

	if (type_of(value_in_plan(value)) != VALUE_TENSOR)
		return 0;
	header = bpf_map_lookup_elem(&dump_pages, &first);
	if (!header || (!of_method && first >= DUMP_PAGES_FOR_HEADERS) ||
	    !describe_tensor(
		    word_at(word_at(dump.method + METHOD_VALUES) + value * dump.value_bytes))) {
		dump.left_out++;
		return 0;
	}
	bytes = bytes_to_copy(of_method);
	for (int i = 0; i < DUMP_TENSOR_BYTES_MAX / DUMP_PAGE_BYTES / PAGES_A_STRETCH; i++) {
		if (!copy_stretch(bytes))
			break;
	}
	dump.next.index = index;
	*header = dump.next;
	dump.pages += 1 + (dump.next.copied + DUMP_PAGE_BYTES - 1) / DUMP_PAGE_BYTES;
	return 0;
}

/* Those of a vector of indexes that are not below `lowest`. */
VERIFIED_ONCE int dump_values(__u64 vector, __u64 lowest)
{
	const __u64 count = length_of(vector),
		    first = count > OUTPUTS_MAX ? count - OUTPUTS_MAX : 0;

	for (int i = 0; i < OUTPUTS_MAX && first + i < count; i++) {
		const __u64 value = number_at(item_of(vector, first + i));

		if (value >= lowest)
			dump_value(value, first + i);
	}
	if (first && number_at(item_of(vector, first - 1)) >= lowest)
		dump.left_out += first;
	return 0;
}

static __always_inline __u64 last_of(__u64 vector)
{
	return number_at(item_of(vector, length_of(vector) - 1));
}

/* An execution that an exception has left is begun again. */
static __always_inline void dump_begin(__u32 tid, __u64 method, __u64 sp)
{
	if (__sync_val_compare_and_swap(&dump.state, DUMP_WAITING, DUMP_RUNNING) != DUMP_WAITING &&
	    !(dump.state == DUMP_RUNNING && dump.method == method))
		return;
	dump.pages = dump.left_out = dump.operator_sp = 0;
	dump.tid = tid;
	dump.method = method;
	dump.method_sp = sp;
	dump.highest_value = last_of(child_of(word_at(method + METHOD_PLAN), PLAN_INPUTS));
}

static __always_inline bool is_dumping(__u32 tid)
{
	return dump.state == DUMP_RUNNING && dump.tid == tid;
}

/* `pointers` are the arguments themselves, and tell how large a value is in this version. */
static __always_inline void dump_expect(__u64 arguments, __u64 pointers, __u64 sp)
{
	const __u64 last = last_of(arguments);
	const __u64 pointer = word_at(pointers + (length_of(arguments) - 1) * sizeof(pointers));

	if (last)
		dump.value_bytes = (pointer - word_at(dump.method + METHOD_VALUES)) / last;
	dump.arguments = arguments;
	dump.operator_sp = length_of(arguments) ? sp : 0;
	dump.next.is_output = false;
	dump.next.run++;
}

/*
 * A kernel's last argument is what it returns. A program does not say which of a delegate's are
 * outputs, but values are numbered as they are made.
 */
static __noinline void dump_operator(__u64 sp)
{
	const __u64 last = last_of(dump.arguments), highest = dump.highest_value;

	if (!dump.operator_sp || sp + FRAME_BYTES_MIN < dump.operator_sp)
		return;
	dump.operator_sp = 0;
	if (dump.next.maker.is_delegate && last > highest)
		dump_values(dump.arguments, highest + 1);
	else if (type_of(value_in_plan(last)) == VALUE_TENSOR_LIST)
		dump_values(child_of(child_of(value_in_plan(last), UNION_VALUE), LIST_ITEMS), 0);
	else
		dump_value(last, 0);
	dump.highest_value = last > highest ? last : highest;
}

/* After its last chain, execute() may end in a jump, and then has no result yet. */
static __noinline void dump_end(__u64 sp, __u32 result)
{
	const bool error = result && !word_at(dump.method + METHOD_CHAIN);

	if (sp != dump.method_sp)
		return;
	dump.next.is_output = true;
	dump.next.run++;
	if (error)
		dump.pages = 0;
	else
		dump_values(child_of(word_at(dump.method + METHOD_PLAN), PLAN_OUTPUTS), 0);
	dump.state = error ? DUMP_WAITING : DUMP_DONE;
}
