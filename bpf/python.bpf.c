/*
 * Python calls from 3.11 on, seen from the interpreter's own opcode handlers.
 *
 * A frame starts in RESUME and ends in a RETURN, a YIELD or an unwinding. Each of those handlers
 * stores the instruction pointer in the frame, so user space can tell from the machine code where
 * the frame pointer lives, and passes that in the cookie. Compilers merge the handlers' tails; the
 * opcode that the frame points at has the last word on what a hit means.
 *
 * Every call of every function comes through here. The path that must be short is the one for a
 * muted code object: two reads and two lookups.
 */
#include "steps.bpf.h"

/* The step that an instruction stands for, among those that the site announces, or -1. */
static __always_inline int step_of(__u8 opcode, __u8 argument, __u8 steps)
{
	const __u8 start = argument ? EVENT_PY_RESUME : EVENT_PY_ENTER;
	__u8 step;

	switch (py.layout.opcode_roles[opcode]) {
	case PY_OP_RESUME:
		step = start;
		break;
	case PY_OP_RETURN:
		step = EVENT_PY_RETURN;
		break;
	case PY_OP_YIELD:
		step = EVENT_PY_SUSPEND;
		break;
	case PY_OP_RAISE:
		if (argument)
			return -1;
		__attribute__((fallthrough));
	case PY_OP_RERAISE:
		step = EVENT_PY_RAISE;
		break;
	case PY_OP_DISGUISE:
		step = steps & 1 << start	       ? start
		       : steps & 1 << EVENT_PY_RETURN  ? EVENT_PY_RETURN
		       : steps & 1 << EVENT_PY_SUSPEND ? EVENT_PY_SUSPEND
						       : EVENT_PY_RAISE;
		break;
	default:
		return -1;
	}
	if (step == EVENT_PY_RESUME && argument == py.layout.resume_before_generator)
		return -1;
	return steps & 1 << step ? step : -1;
}

/* Reports a step of `frame`: one of `steps` by its opcode, or a raise if there are none. */
static __always_inline void report_step(__u64 frame, __u8 steps)
{
	struct call call = { frame, frame, reference_at(frame + py.layout.frame_code) };
	const struct code *code = find_code(call.code);
	int step = EVENT_PY_RAISE;
	struct py_event event;
	__u8 instruction[2];
	__u64 address;

	call.direct = is_callees_place(frame);
	if (is_muted(code, &call))
		return;
	__builtin_memset(&event, 0, sizeof(event));
	if (!begin_event(&event.head, step))
		return;
	if (!call.code || !READ(address, frame + py.layout.frame_instruction))
		goto lost;
	if (steps == 1 << EVENT_PY_SUSPEND) { /* from 3.13 the frame may not point at its YIELD */
		step = EVENT_PY_SUSPEND;
	} else if (steps) {
		if (!READ(instruction, address))
			goto lost;
		step = step_of(instruction[0], instruction[1], steps);
		if (step < 0)
			return;
	}
	name_call(&event, 0);
	follow_greenlet(&event.head);
	event.head.type = step;
	event.position = position_in(frame, call.code);
	call.function = reference_at(frame + py.layout.frame_function);
	send_step(&event, code ? code : find_code(call.code), &call);
	return;
lost:
	lose_event(&event.head);
}

/* In an opcode handler or the error path after it, with the frame. */
SEC("uprobe")
int py_handler(struct pt_regs *ctx)
{
	union cookie cookie;

	if (take_hit(ctx, &cookie, WORK_HANDLER))
		report_step(site_argument(ctx, &cookie), cookie.py.steps);
	return 0;
}

/* In PyTraceBack_Here(frame object), which runs as a new exception passes through each frame. */
SEC("uprobe")
int py_traceback(struct pt_regs *ctx)
{
	union cookie cookie;

	if (take_hit(ctx, &cookie, WORK_HANDLER))
		report_step(word_at(site_argument(ctx, &cookie) + py.layout.frameobject_frame), 0);
	return 0;
}

/* In close(generator) and its destructor, which from 3.12 skip a generator with nothing to do. */
SEC("uprobe")
int py_close(struct pt_regs *ctx)
{
	const struct code *code;
	struct py_event event;
	union cookie cookie;
	__u64 frame;
	__u8 argument;

	if (!take_hit(ctx, &cookie, WORK_HANDLER))
		return 0;
	frame = site_argument(ctx, &cookie) + py.layout.generator_frame;
	code = find_code(reference_at(frame + py.layout.frame_code));
	if (!code || code->verdict == PY_MUTE ||
	    !READ(argument, word_at(frame + py.layout.frame_instruction) + 1) ||
	    (argument & py.layout.close_mask) != py.layout.close_value)
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	event.frame = frame;
	event.code = code->serial;
	if (begin_event(&event.head, EVENT_PY_CLOSE))
		send_event_of(&event.head, offsetof(struct py_event, place), false,
			      LOSS_OF_CODE(event.code));
	return 0;
}

/* In the handler that enters compiled code. */
SEC("uprobe")
int py_jit(struct pt_regs *ctx)
{
	union cookie cookie;
	struct event head;

	if (take_hit(ctx, &cookie, WORK_HANDLER) && begin_event(&head, 0))
		py.jit_ran = true;
	return 0;
}

static __always_inline __u32 awaited_bits(__u64 names, __u64 index)
{
	if (index >= word_at(names + py.layout.object_size))
		return 0;
	return matching_names(word_at(names + py.layout.tuple_items + index * sizeof(names)),
			      py.awaited);
}

/*
 * In the handler of STORE_NAME, which ends each `def` and `class` statement outside a function.
 * While only watchpoints see calls, this shows that a watched function has a new definition.
 */
SEC("uprobe")
int py_bind(struct pt_regs *ctx)
{
	struct definition_event event;
	union cookie cookie;
	__u64 frame, names;
	__u8 units[4]; /* the instruction, after what may be the high byte of its argument */

	if (!take_hit(ctx, &cookie, WORK_EVENT))
		return 0;
	frame = site_argument(ctx, &cookie);
	names = word_at(reference_at(frame + py.layout.frame_code) + py.layout.code_names);
	if (!READ(units, word_at(frame + py.layout.frame_instruction) - 2))
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	event.awaited =
		awaited_bits(names, units[3]) | awaited_bits(names, units[1] << 8 | units[3]);
	if (!event.awaited || !begin_event(&event.head, EVENT_PY_DEFINITION))
		return 0;
	copy_str(event.module, sizeof(event.module),
		 module_name(word_at(frame + py.layout.frame_globals)));
	send_event(&event.head, sizeof(event), true);
	return 0;
}

/* In code_dealloc(code). The allocator will soon hand this address to another code object. */
SEC("uprobe")
int py_code_freed(struct pt_regs *ctx)
{
	const struct code *code;
	struct py_event event;
	union cookie cookie;
	__u64 object, key;

	if (!take_hit(ctx, &cookie, WORK_HANDLER))
		return 0;
	object = site_argument(ctx, &cookie);
	code = find_code(object);
	if (!code)
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	event.code = code->serial;
	if ((code->verdict != PY_MUTE || code->callee) &&
	    begin_event(&event.head, EVENT_PY_CODE_FREED))
		send_event_of(&event.head, offsetof(struct py_event, place), false,
			      LOSS_OF_CODE(event.code));
	key = key_of(object);
	bpf_map_delete_elem(&codes, &key);
	return 0;
}
