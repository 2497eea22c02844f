/*
 * Python calls from 3.11 on, seen through hardware watchpoints. Only the calls near them pay.
 *
 * A frame holds a reference to its code object, so a write watchpoint on that count sees each call
 * of one function, in any thread and at any depth: EVENT_WATCH_PUSH, then EVENT_WATCH_POP.
 *
 * Frames lie end to end on their thread's data stack, so all that one frame calls lands at one
 * address, its slot. The f_locals word there is written as a frame is pushed, read as it is
 * cleared, and seldom touched between. The two hits look alike from here: each is an
 * EVENT_WATCH_SLOT, and user space tells them apart by the instruction.
 *
 * At all of these moments the frame takes room on the data stack without being linked into the
 * thread's chain. That rules out the other reasons to touch those words.
 *
 * Nothing here may read a slot's watched word: that would trap again, inside the kernel.
 */
#include "greenlets.bpf.h"

#define PASSED_FRAMES_MAX 32
#define CHUNK_HEAD_MAX 32

/* The innermost linked frame on the data stack, past generators' and the C stack's. */
struct caller {
	__u64 current;
	__u64 frame;
	__u64 code;
	__u64 end;
};

static __always_inline bool begin_hit(struct watch_event *event, __u8 type)
{
	__sync_fetch_and_add(&py.watch_hits, 1);
	__builtin_memset(event, 0, sizeof(*event));
	if (!control.enabled)
		return false;
	count_hit(HIT_WATCHED, WORK_EVENT);
	if (!begin_event(&event->call.head, type))
		return false;
	event->thread_state = word_at(py.gil_holder);
	return true;
}

static __always_inline void find_caller(struct caller *caller, __u64 thread_state)
{
	__u64 frame = current_frame(thread_state);
	__u8 owner;

	*caller = (struct caller){ .current = frame };
	for (int i = 0; i < PASSED_FRAMES_MAX && READ(owner, frame + py.layout.frame_owner); i++) {
		if (owner == PY_FRAME_OF_THREAD) {
			caller->frame = frame;
			caller->code = reference_at(frame + py.layout.frame_code);
			caller->end = frame + frame_size(caller->code);
			return;
		}
		frame = word_at(frame + py.layout.frame_previous);
	}
}

static __always_inline void leave_note(const struct watch_event *event, __u64 function,
				       const struct caller *caller)
{
	const struct unnamed_call call = { event->call.frame, event->thread_state, function,
					   caller->current };
	const __u64 key = own_key(event->call.head.tid);

	bpf_map_update_elem(&unnamed, &key, &call, BPF_ANY);
}

/* The function that the note on this frame has, if there is one. */
static __always_inline __u64 take_note(const struct py_event *event)
{
	const __u64 key = own_key(event->head.tid);
	const struct unnamed_call *call = bpf_map_lookup_elem(&unnamed, &key);
	__u64 function;

	if (!call || call->frame != event->frame)
		return 0;
	function = call->function;
	bpf_map_delete_elem(&unnamed, &key);
	return function;
}

/* A thread inherits a watchpoint without its cookie, so the address has to say which it is. */
static __always_inline struct watched_code *watched_at(__u64 address)
{
#pragma unroll
	for (int i = 0; i < WATCH_REGISTERS; i++) {
		if (py.watched[i].address == address)
			return py.watched[i].freed ? NULL : &py.watched[i];
	}
	return NULL;
}

/* By how much the count has changed since the last hit. The GIL keeps hits in order. */
static __always_inline int count_change(struct watched_code *watched, const struct event *head)
{
	const __u32 before = watched->references;
	__u32 now;

	watched->hits++;
	if (!READ(now, watched->address))
		lose_event(head);
	else
		watched->freed = !now;
	watched->references = now;
	return before && now ? (int)(now - before) : 0;
}

static __always_inline __u32 subject_of(__u64 object)
{
	const struct code *code = find_code(object);

	return code && code->verdict != PY_MUTE ? LOSS_OF_CODE(code->serial) : LOSS_UNKNOWN;
}

/* On 3.11 a traceback takes over a frame with its reference, and gives that up only later. */
static __always_inline void report_release(struct watch_event *event, __u64 code, __u64 top)
{
	name_call(&event->call, 0);
	follow_greenlet(&event->call.head);
	event->call.head.type = EVENT_WATCH_RELEASE;
	event->call.frame = top;
	event->call.code_address = code;
	send_event_of(&event->call.head, sizeof(event->call), false, LOSS_OF_RETURN);
}

SEC("perf_event")
int watch_code(struct bpf_perf_event_data *ctx)
{
	const __u64 code = ctx->addr;
	struct watched_code *watched = watched_at(code);
	struct watch_event event;
	struct caller caller;
	__u64 top, chunk, frame, function;
	int change;

	if (!begin_hit(&event, EVENT_WATCH_PUSH) || !watched)
		return 0;
	change = count_change(watched, &event.call.head);
	if (!change)
		return 0;
	find_caller(&caller, event.thread_state);
	top = word_at(event.thread_state + py.layout.thread_stack_top);
	frame = top - frame_size(code);
	if (!top)
		lose_event(&event.call.head);
	/* A frame follows its caller's, or is the first in a chunk of the stack. */
	chunk = word_at(event.thread_state + py.layout.thread_stack_top - sizeof(top));
	if (top == caller.end || (frame != caller.end && frame - chunk > CHUNK_HEAD_MAX)) {
		if (change < 0 && py.layout.minor == 11)
			report_release(&event, code, top);
		return 0;
	}
	name_call(&event.call, frame);
	follow_greenlet(&event.call.head);
	event.call.frame = frame;
	event.call.code_address = code;
	event.ip = instruction_pointer(&ctx->regs);
	function = function_of(frame, code);
	if (change > 0) {
		leave_note(&event, function, &caller);
	} else {
		event.call.head.type = EVENT_WATCH_POP;
		identify(&event.call, code, function ?: take_note(&event.call), false, true);
		send_any_arguments(&event.call);
	}
	send_event_of(&event.call.head, sizeof(event), change > 0 && watched->wakes,
		      subject_of(code));
	return 0;
}

/* The kernel counts the hits that return 1, and switches the watchpoint off when they run out. */
SEC("perf_event")
int watch_slot(struct bpf_perf_event_data *ctx)
{
	const __u64 frame = ctx->addr - py.layout.frame_namespace;
	struct watch_event event;
	struct caller caller;
	__u64 code, function;

	if (!begin_hit(&event, EVENT_WATCH_STRAY))
		return 1;
	find_caller(&caller, event.thread_state);
	/* Having no frame is no loss: as C enters Python, the thread has none for an instant. */
	if (!caller.current && !word_at(event.thread_state + py.layout.thread_stack_top))
		lose_event(&event.call.head);
	if (caller.end != frame) {
		send_event_of(&event.call.head, sizeof(event.call.head), false, LOSS_OF_RETURN);
		return 1;
	}
	name_call(&event.call, frame);
	event.call.head.type = EVENT_WATCH_SLOT;
	event.call.frame = frame;
	event.ip = instruction_pointer(&ctx->regs);
	event.caller_code = caller.code;
	event.caller_position = position_in(caller.frame, caller.code);
	code = reference_at(frame + py.layout.frame_code);
	function = function_of(frame, code);
	event.unreadable =
		!word_at(code + py.layout.object_type) ||
		!word_at(reference_at(frame + py.layout.frame_function) + py.layout.object_type);
	if (function) {
		identify(&event.call, code, function, true, true);
		send_any_arguments(&event.call);
	}
	leave_note(&event, function, &caller);
	send_event(&event.call.head, sizeof(event), false);
	return 1;
}
