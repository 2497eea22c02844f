/*
 * Python calls on 3.10, where each start or resumption of a frame is a call of the C function
 * _PyEval_EvalFrameDefault(thread state, frame). However that ends, it makes the frame's caller the
 * thread's current frame again, and there we see it leave.
 */
#include "steps.bpf.h"

#define STACK_WORDS 24

/* The reported frames that are running, by caller: by then the frame itself is out of reach. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, __u64);
	__type(value, __u64);
} running SEC(".maps");

/* Calls go by a pointer to the function, or to the part of it that begins with its globals. */
VERIFIED_ONCE __u64 function_behind(__u64 pointer, __u64 code, __u64 globals)
{
	for (int part = 0; part < 2; part++, pointer -= py.layout.function_globals) {
		if (word_at(pointer + py.layout.function_code) == code &&
		    word_at(pointer + py.layout.function_globals) == globals)
			return pointer;
	}
	return 0;
}

/* The frame does not know its function, but the C code that made it has just had it in hand. */
static __always_inline __u64 find_function(const struct pt_regs *ctx, const struct call *call)
{
	const __u64 saved[] = { SAVED_REGISTERS(ctx) }, sp = stack_pointer(ctx);
	const __u64 globals = word_at(call->frame + py.layout.frame_globals);
	__u64 function = 0;

#pragma unroll
	for (__u32 i = 0; i < sizeof(saved) / sizeof(saved[0]); i++)
		function = function ?: function_behind(saved[i], call->code, globals);
	for (__u32 i = 0; !function && i < STACK_WORDS; i++)
		function = function_behind(word_at(sp + i * sizeof(sp)), call->code, globals);
	return function;
}

SEC("uprobe")
int py_evaluate(struct pt_regs *ctx)
{
	struct call call = { 0 };
	const struct code *code;
	struct py_event event;
	union cookie cookie;
	__u64 caller;

	if (!take_hit(ctx, &cookie, WORK_HANDLER))
		return 0;
	call.frame = site_argument(ctx, &cookie);
	call.code = word_at(call.frame + py.layout.frame_code);
	call.place = word_at(call.frame + py.layout.frame_previous);
	call.direct = is_callees_place(call.place);
	code = find_code(call.code);
	if (is_muted(code, &call))
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	if (!begin_event(&event.head, EVENT_PY_ENTER))
		return 0;
	if (!READ(event.position, call.frame + py.layout.frame_instruction)) {
		lose_event(&event.head);
		return 0;
	}
	if (event.position >= 0)
		event.head.type = EVENT_PY_RESUME;
	if (!code || event.head.type == EVENT_PY_ENTER)
		call.function = find_function(ctx, &call);
	caller = call.place ?: event.head.tid;
	if (send_step(&event, code, &call))
		bpf_map_update_elem(&running, OWN_KEY(caller), &call.frame, BPF_ANY);
	return 0;
}

/* Just after the thread's current frame was set back, with the thread state. */
SEC("uprobe")
int py_evaluated(struct pt_regs *ctx)
{
	struct call call = { 0 };
	struct py_event event;
	union cookie cookie;
	__u64 caller, *frame;
	__s8 state;

	if (!take_hit(ctx, &cookie, WORK_HANDLER))
		return 0;
	caller = call.place = current_frame(site_argument(ctx, &cookie));
	if (caller && !bpf_map_lookup_elem(&running, OWN_KEY(caller)))
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	if (!begin_event(&event.head, EVENT_PY_RETURN))
		return 0;
	caller = caller ?: event.head.tid;
	frame = bpf_map_lookup_elem(&running, OWN_KEY(caller));
	if (!frame)
		return 0;
	call.frame = *frame;
	bpf_map_delete_elem(&running, OWN_KEY(caller));
	/* User space adds the frames that it finds running, and one may have ended meanwhile. */
	if (word_at(call.frame + py.layout.frame_previous) != call.place)
		return 0;
	if (READ(state, call.frame + py.layout.frame_state) && state == PY_FRAME_SUSPENDED)
		event.head.type = EVENT_PY_SUSPEND;
	call.code = word_at(call.frame + py.layout.frame_code);
	send_step(&event, find_code(call.code), &call);
	return 0;
}
