/* What every probe in native code does. Records are filled in where they lie in the ring. */
#pragma once

#define CAN_SLEEP may_sleep

#include "unnamed.bpf.h"
#include <bpf/bpf_core_read.h>

static __noinline void name_python_caller(const struct event *head)
{
	struct py_event event;

	__builtin_memset(&event, 0, sizeof(event));
	event.head = *head;
	name_call(&event, 0);
}

/* False if the hit is of no interest. */
static __always_inline bool begin_native(struct pt_regs *ctx, union cookie *cookie,
					 struct event *head)
{
	if (!take_hit(ctx, cookie, WORK_EVENT) || !begin_event(head, EVENT_NATIVE))
		return false;
	if (py.is_watching)
		name_python_caller(head);
	return true;
}

static __always_inline void lose_hit(const struct event *head, const union cookie *cookie)
{
	const __u32 site = cookie->native.site;

	lose_calls(head, cookie->native.entries,
		   site == NATIVE_SITE_RETURN ? LOSS_OF_RETURN : LOSS_OF_SITE(site));
}

/* `size` must be a constant. */
static __always_inline void *reserve(const struct event *head, const struct pt_regs *ctx,
				     const union cookie *cookie, __u32 size)
{
	struct native_event *event = bpf_ringbuf_reserve(&ring, size, 0);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!event) {
		lose_hit(head, cookie);
		return NULL;
	}
	event->head = *head;
	event->head.after_gap = close_gap(head->tid);
	event->sp = stack_pointer(ctx);
	event->delay_us = event->turns = 0;
	if (bpf_core_field_exists(task->sched_info.run_delay)) {
		event->delay_us = task->sched_info.run_delay / 1000;
		event->turns = task->sched_info.pcount;
	}
	event->site = cookie->native.site;
	event->flags = condition_flags(ctx);
	return event;
}

static __always_inline void send_hit(const struct event *head, const struct pt_regs *ctx,
				     const union cookie *cookie, __u64 value)
{
	struct native_event *event = reserve(head, ctx, cookie, sizeof(*event));

	if (!event)
		return;
	event->value = value;
	bpf_ringbuf_submit(event, wakeup_flags(head, false));
}

/* For work whose cost varies, and so is measured each time. */
static __always_inline void count_time_since(__u64 time_ns)
{
	own_hit_counts()->cost_ns += bpf_ktime_get_ns() + control.clock_offset_ns - time_ns;
}
