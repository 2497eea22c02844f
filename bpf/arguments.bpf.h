/*
 * Sends the words of an argument that hold its size. User space knows the argument's type, and so
 * what they mean; pipeline/arguments.h explains.
 */
#pragma once

#include "attributes.bpf.h"

#define KEYWORDS_MAX 16
#define BLOCK_ITEMS 32
#define ARRAY_RANK_MAX 64
#define TENSOR_SKIPPED_BYTES 40 /* of a TensorImpl, before where any version has the shape */

/* A frame that is being cleared has let go of its locals. A freed one counts 0, or holds a link. */
static __always_inline bool is_alive(__u64 object)
{
	const __u64 count = word_at(object + py.layout.object_references);

	if (is_free_threaded())
		return (__u32)count ||
		       PY_IS_SHARED(word_at(object + py.layout.object_shared_references));
	return (__u32)count && !(__u16)(count >> 32);
}

/* An ndarray has its rank and a pointer to its extents. A Tensor begins with a flag before 2.10. */
static __always_inline void copy_shape(struct argument_event *event)
{
	const __u32 rank = event->body[1];
	const __u64 tensor = event->body[0] >> 12 ? event->body[0] : event->body[1];

	if (rank && rank <= ARRAY_RANK_MAX && event->body[0] >> 12)
		bpf_probe_read_user(event->shape, 5 * sizeof(__u64), (const void *)event->body[2]);
	else
		bpf_probe_read_user(event->shape, sizeof(event->shape),
				    (const void *)(tensor + TENSOR_SKIPPED_BYTES));
}

/* The caller submits the record. */
static __always_inline struct argument_event *begin_argument(const struct event *head, __u64 key,
							     __u64 object)
{
	const __u64 type = is_alive(object) ? word_at(object + py.layout.object_type) : 0;
	struct argument_event *event = type ? bpf_ringbuf_reserve(&ring, sizeof(*event), 0) : NULL;

	if (!event)
		return NULL;
	event->head = *head;
	event->head.type = EVENT_PY_ARGUMENT;
	event->head.after_gap = 0;
	event->key = key;
	event->code = event->self_type = event->id = event->item = event->items = 0;
	event->object = object;
	event->type = type;
	for (int i = 0; i < ARGUMENT_BODY_WORDS; i++)
		event->body[i] = word_at(object + py.layout.object_size + i * sizeof(__u64));
	copy_shape(event);
	return event;
}

static __always_inline __u64 local_of(__u64 frame, const struct frame_slot *slot)
{
	const __u64 local =
		reference_at(frame + py.layout.frame_locals + slot->index * sizeof(frame));

	if (!slot->exists || !is_alive(local))
		return 0;
	return slot->is_cell ? word_at(local + py.layout.cell_value) : local;
}

/* Where the place's attributes from `first` on lead from the object, or 0. */
static __always_inline __u64 follow_attributes(__u64 object, __u32 index, int first)
{
	struct attribute_name *names = py.arguments[index % ARGUMENT_PLACES].attributes + first;

	_Static_assert(ATTRIBUTE_DEPTH == 2, "a loop would take more stack");
	return attribute_of(attribute_of(object, &names[0]), &names[1]);
}

static __always_inline bool has_id(__u32 index)
{
	return py.arguments[index % ARGUMENT_PLACES].attributes[ATTRIBUTE_DEPTH].length;
}

VERIFIED_ONCE int send_size(const struct py_event *call, __u64 object, __u64 id, __u32 item,
			    __u32 items)
{
	struct argument_event *event =
		call ? begin_argument(&call->head, call->frame, object) : NULL;

	if (!event)
		return 0;
	event->code = call->code_address;
	event->id = id;
	event->item = item;
	event->items = items;
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return 0;
}

/* Returns whether the list has that item. */
VERIFIED_ONCE int send_item(const struct py_event *call, __u32 index, __u64 list, __u32 number)
{
	const __u32 count = word_at(list + py.layout.object_size);
	__u64 item, id;

	if (number >= count)
		return false;
	item = word_at(word_at(list + py.layout.list_items) + number * sizeof(item));
	id = hash_of(follow_attributes(item, index, ATTRIBUTE_DEPTH));
	send_size(call, follow_attributes(item, index, 0), id, number, count);
	return true;
}

/* Older verifiers take minutes over one long loop. */
VERIFIED_ONCE int send_block(const struct py_event *call, __u32 index, __u64 list, __u32 first)
{
	for (__u32 i = 0; i < BLOCK_ITEMS; i++) {
		if (!send_item(call, index, list, first + i))
			return false;
	}
	return true;
}

/* Where there are ids, a list stands for its items. An empty one is sent itself, to say so. */
static __always_inline void send_argument(const struct py_event *call, __u32 index, __u64 object)
{
	const __u64 flags = word_at(word_at(object + py.layout.object_type) + py.layout.type_flags);

	if (!has_id(index) || !(flags & PY_TYPE_LIST)) {
		const __u64 id =
			has_id(index) ? hash_of(follow_attributes(object, index, ATTRIBUTE_DEPTH))
				      : 0;

		send_size(call, follow_attributes(object, index, 0), id, 0, 1);
	} else if (!word_at(object + py.layout.object_size)) {
		send_size(call, object, 0, 0, 0);
	} else {
		for (__u32 i = 0; i < ARGUMENT_ITEMS_MAX && send_block(call, index, object, i);
		     i += BLOCK_ITEMS)
			continue;
	}
}

VERIFIED_ONCE int has_name(__u64 str, __u32 index)
{
	return matching_names(str, py.arguments[index % ARGUMENT_PLACES].names);
}

/* The first value in a dict of keywords that has one of the place's names, or 0. */
VERIFIED_ONCE __u64 find_keyword(__u64 dict, __u32 index)
{
	const __u64 keys = word_at(dict + py.layout.dict_keys);
	__u64 left = word_at(dict + py.layout.object_size), size, key = first_key(keys, &size);

	for (__u32 i = 0; i < KEYWORDS_MAX && left; i++, key += size) {
		const __u64 name = word_at(key); /* 0 if it has been deleted */

		if (has_name(name, index))
			return word_at(key + sizeof(key));
		left -= name != 0;
	}
	return 0;
}

/* The index of the code's place, or ARGUMENT_PLACES. */
VERIFIED_ONCE __u32 find_place(__u64 code)
{
	__u32 index = 0;

	while (index < ARGUMENT_PLACES && py.arguments[index].code != code) {
		if (!py.arguments[index++].code)
			return ARGUMENT_PLACES;
	}
	return index;
}

/* A parameter that is None may have come as a keyword of another name, so both are sent. */
VERIFIED_ONCE int send_arguments(const struct py_event *call)
{
	const __u32 index = call ? find_place(call->code_address) : ARGUMENT_PLACES;
	const struct argument_place *place = &py.arguments[index % ARGUMENT_PLACES];

	if (!call || index >= ARGUMENT_PLACES)
		return 0;
	send_argument(call, index, local_of(call->frame, &place->parameter));
	if (!has_id(index)) {
		const __u64 keyword = find_keyword(local_of(call->frame, &place->keywords), index);

		send_size(call, follow_attributes(keyword, index, 0), 0, 0, 1);
	}
	return 0;
}

/* For a call that has been described. Older kernels leave too little stack to do it in there. */
static __always_inline void send_any_arguments(const struct py_event *call)
{
	if (py.arguments[0].code && call->code)
		send_arguments(call);
}
