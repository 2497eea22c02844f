/* Reporting the steps of Python frames, for the programs that probe the interpreter. */
#pragma once

#define CAN_SLEEP may_sleep

#include "greenlets.bpf.h"

/* The places that pipelines' calls put their callees in. One that is stale only costs events. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u8);
} places SEC(".maps") __weak;

static __always_inline bool is_callees_place(__u64 place)
{
	return py.wants_callees && bpf_map_lookup_elem(&places, OWN_KEY(place));
}

static __always_inline bool is_muted(const struct code *code, const struct call *call)
{
	return code && code->verdict == PY_MUTE && !(call->direct && code->serial);
}

static __always_inline void note_callees_place(const struct code *code, __u64 frame, __u8 step)
{
	const __u64 place = frame + code->frame_size;
	const __u8 yes = 1;

	if (!py.wants_callees || !code->may_be_request)
		return;
	if (step == EVENT_PY_RETURN)
		bpf_map_delete_elem(&places, OWN_KEY(place));
	else if (step == EVENT_PY_ENTER &&
		 (code->verdict == PY_UNANSWERED || code->verdict == PY_REPORT_AT_ONCE))
		bpf_map_update_elem(&places, OWN_KEY(place), &yes, BPF_ANY);
}

/* `event` has its head and its position. Returns whether the call is one to report. */
static __always_inline bool send_step(struct py_event *event, const struct code *known,
				      const struct call *call)
{
	__u32 size = offsetof(struct py_event, place);
	const __u8 step = event->head.type;
	struct code code;

	if (!complete_code(&code, known, &event->head, call))
		goto lost;
	if (!code.serial)
		return false;
	event->frame = call->frame;
	event->code = code.serial;
	note_callees_place(&code, call->frame, step);
	if (step == EVENT_PY_ENTER) {
		if (!describe_call(event, &code, call, false))
			goto lost;
		send_any_arguments(event);
		size = code.wrapper ? sizeof(*event) : offsetof(struct py_event, alias);
	}
	send_event_of(&event->head, size,
		      step == EVENT_PY_ENTER && code.verdict == PY_REPORT_AT_ONCE,
		      LOSS_OF_CODE(code.serial));
	return true;
lost:
	lose_event(&event->head);
	return false;
}
