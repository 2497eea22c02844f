/*
 * A watchpoint sees a call begin before its frame says whose it is. So it leaves a note, and the
 * next program to run in that thread, of whatever kind, reads the frame before it reports anything
 * else. User space thus learns of a thread's calls in their order.
 */
#pragma once

#include "codes.bpf.h"

struct unnamed_call {
	__u64 frame;
	__u64 thread_state;
	__u64 function; /* from 3.14 a frame forgets it before it lets go of its code */
	__u64 current;	/* the thread's frame at the time */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct unnamed_call);
} unnamed SEC(".maps") __weak;

/* The frame's function, if it still goes with the code. */
static __always_inline __u64 function_of(__u64 frame, __u64 code)
{
	const __u64 function = reference_at(frame + py.layout.frame_function);

	return word_at(function + py.layout.function_code) == code ? function : 0;
}

/* Says whose the event's frame is. It may be a stale one, so the code object may be long gone. */
VERIFIED_ONCE int identify(struct py_event *event, __u64 object, __u64 function, int direct,
			   int spent)
{
	struct code code;
	struct call call;

	if (!event || word_at(object + py.layout.object_type) != py.code_type || !int_at(object))
		return 0;
	call = (struct call){ event->frame, event->frame, object, function, direct };
	if (!complete_code(&code, find_code(object), &event->head, &call)) {
		lose_event(&event->head);
		return 0;
	}
	event->position = position_in(event->frame, object);
	if (describe_call(event, &code, &call, spent) || spent)
		event->code = code.serial;
	return 0;
}

/*
 * Uses `event`, which has its head, as room to work in, and clears the rest of it again.
 * `unlinked` is a frame that is known not to be running, or 0.
 */
static __always_inline void name_call(struct py_event *event, __u64 unlinked)
{
	const __u64 key = own_key(event->head.tid);
	const struct unnamed_call *call =
		py.is_watching ? bpf_map_lookup_elem(&unnamed, &key) : NULL;
	const __u8 type = event->head.type;
	__u64 code;

	if (!call || call->frame == unlinked || current_frame(call->thread_state) == call->current)
		return;
	event->head.type = EVENT_WATCH_NAME;
	event->frame = call->frame;
	bpf_map_delete_elem(&unnamed, &key);
	code = reference_at(event->frame + py.layout.frame_code);
	identify(event, code, function_of(event->frame, code), true, false);
	send_any_arguments(event);
	send_event_of(&event->head, sizeof(*event), false, LOSS_OF_RETURN);
	__builtin_memset(&event->frame, 0, sizeof(*event) - sizeof(event->head));
	event->head.type = type;
	event->head.after_gap = 0;
}
