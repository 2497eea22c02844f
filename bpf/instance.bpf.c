/*
 * Calls of instances: of modules, pipelines, and anything else whose class defines __call__.
 *
 * However `x(...)` is written, and whoever makes it, CPython goes through one C function,
 * slot_tp_call(x, args, kwargs). So probes at its entry and its exits see every such call, outside
 * any hook or decorator, and cost plain functions nothing. A call is keyed by the stack pointer at
 * its entry. A return probe is not used, since it would kill a process that switches greenlets.
 *
 * slot_tp_setattro(x, name, value) is the same for classes that define __setattr__, as modules and
 * pipelines do. It shows when one is being built or changed.
 *
 * A model calls a thousand modules in a step, so these programs look nothing up.
 */
#define CAN_SLEEP may_sleep

#include "greenlets.bpf.h"

/* Older kernels leave too little stack for both. */
union room {
	struct instance_event event;
	struct py_event caller;
};

static __always_inline bool begin_instance(union room *room, struct pt_regs *ctx, __u8 type)
{
	struct instance_event *event = &room->event;
	union cookie cookie;
	__u64 thread_state = 0;

	__builtin_memset(room, 0, sizeof(*room));
	if (!take_hit(ctx, &cookie, WORK_INSTANCE) || !begin_event(&event->head, type))
		return false;
	name_call(&room->caller, 0);
	follow_greenlet(&event->head);
	event->sp = stack_pointer(ctx) + cookie.instance.depth;
	event->flags = condition_flags(ctx);
	event->condition = (int)cookie.instance.condition;
	if (type != EVENT_INSTANCE_RETURN || py.has_older_requests)
		thread_state = running_state(event->head.tid);
	if (thread_state) {
		event->caller = current_frame(thread_state);
		if (has_data_stack())
			event->stack_top = word_at(thread_state + py.layout.thread_stack_top);
	}
	return true;
}

/* Returns the urgency that the instance's type had, or -1 if the event is lost. */
static __always_inline int read_instance(struct instance_event *event, const struct pt_regs *ctx)
{
	__u8 *urgency, before;

	event->self = register_argument(ctx, 1);
	if (!READ(event->type, event->self + py.layout.object_type)) {
		lose_event_of(&event->head, LOSS_OF_INSTANCE);
		return -1;
	}
	event->type_version = int_at(event->type + py.layout.type_version);
	urgency = &py.type_urgencies[TYPE_SLOT(event->type) % TYPE_SLOTS];
	before = *urgency;
	if (before == TYPE_UNSEEN)
		*urgency = TYPE_QUIET;
	return before;
}

static __noinline void send_first_argument(const struct instance_event *call, __u64 arguments)
{
	struct argument_event *event;

	if (!word_at(arguments + py.layout.object_size))
		return;
	event = begin_argument(&call->head, call->sp | 1,
			       word_at(arguments + py.layout.tuple_items));
	if (!event)
		return;
	event->self_type = call->type;
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* Set by a change, so that user space reads what was built while that is still there. */
bool wakes_at_next_call;

SEC("uprobe")
int instance_call(struct pt_regs *ctx)
{
	union room room;
	struct instance_event *event = &room.event;
	bool at_once;
	int urgency;

	if (!begin_instance(&room, ctx, EVENT_INSTANCE_CALL) ||
	    (urgency = read_instance(event, ctx)) < 0)
		return 0;
	if (event->caller)
		event->caller_code = reference_at(event->caller + py.layout.frame_code);
	if (py.type_arguments[TYPE_SLOT(event->type) % TYPE_SLOTS] != ARGUMENT_UNWANTED)
		send_first_argument(event, register_argument(ctx, 2));
	at_once = urgency != TYPE_QUIET || (wakes_at_next_call && may_wake(&event->head));
	if (at_once)
		wakes_at_next_call = false;
	send_event_of(&event->head, offsetof(struct instance_event, value), at_once,
		      LOSS_OF_INSTANCE);
	return 0;
}

SEC("uprobe")
int instance_return(struct pt_regs *ctx)
{
	union room room;
	struct instance_event *event = &room.event;

	if (begin_instance(&room, ctx, EVENT_INSTANCE_RETURN))
		send_event_of(&event->head, offsetof(struct instance_event, self), false,
			      LOSS_OF_RETURN);
	return 0;
}

SEC("uprobe")
int instance_change(struct pt_regs *ctx)
{
	const __u64 name = register_argument(ctx, 2), value = register_argument(ctx, 3);
	union room room;
	struct instance_event *event = &room.event;
	int urgency;

	if (!begin_instance(&room, ctx, EVENT_INSTANCE_CHANGE) ||
	    STR_BEGINS(name, "training") || /* which eval() sets on every module */
	    (urgency = read_instance(event, ctx)) < 0)
		return 0;
	event->value = value;
	event->value_type = value ? word_at(value + py.layout.object_type) : 0;
	event->is_rewired = !value || word_at(event->value_type + py.layout.type_call);
	wakes_at_next_call |= event->is_rewired;
	send_event_of(&event->head, sizeof(*event),
		      urgency == TYPE_UNSEEN || (event->is_rewired && may_wake(&event->head)),
		      LOSS_OF_INSTANCE);
	return 0;
}
