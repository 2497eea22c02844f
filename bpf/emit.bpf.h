/* The ring buffer and the counters that all programs share. Weak, so the linker keeps one copy. */
#pragma once

#include "x86.bpf.h"
#include "protocol.h"

const volatile bool may_sleep __weak; /* whether uprobe programs may wait for a page */
const volatile __u32 ring_bytes __weak;
const volatile __u64 key_mark __weak;
struct control control __weak;
struct losses lost __weak;
extern __u8 lost_subjects[LOSS_SLOTS];
/* Not in a map: while a look-up from user space is preempted, its CPU runs no perf programs. */
extern struct hit_counts hit_buckets[HIT_BUCKETS];

/* The key for a thread's id or an address, in a map that other processes' tracers may share. */
static __always_inline __u64 own_key(__u64 id)
{
	return id ^ key_mark;
}

#define OWN_KEY(id) (&(__u64){ own_key(id) })

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} ring SEC(".maps") __weak;

/* The threads that have lost events and not yet said so, and the sources of those. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, __u8);
} gaps SEC(".maps") __weak;

static __always_inline struct hit_counts *own_hit_counts(void)
{
	return &hit_buckets[(__u32)bpf_get_current_task_btf()->pid % HIT_BUCKETS];
}

#include "waits.bpf.h"

static __always_inline void count_hit(__u32 kind, enum hit_work work)
{
	struct hit_counts *counts = own_hit_counts();
	const __u32 cost_ns = control.hit_ns[kind % HIT_KINDS] + control.work_ns[work];

	counts->hits++;
	counts->cost_ns += cost_ns;
	if (work == WORK_HANDLER)
		counts->interpreter_ns += cost_ns;
}

/* Counts a uprobe's hit and reads its cookie. False while tracing is off. */
static __always_inline bool take_hit(void *ctx, union cookie *cookie, enum hit_work work)
{
	if (!control.enabled)
		return false;
	cookie->raw = bpf_get_attach_cookie(ctx);
	count_hit(cookie->py.hit_kind, work);
	return true;
}

/* The running thread's ids in the target's namespace. False if it has none there. */
static __always_inline bool find_ids(struct bpf_pidns_info *ids)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	*ids = (struct bpf_pidns_info){ .pid = task->pid, .tgid = task->tgid };
	return control.pidns_ino == PROC_PID_INIT_INO ||
	       !bpf_get_ns_current_pid_tgid(control.pidns_dev, control.pidns_ino, ids,
					    sizeof(*ids));
}

/*
 * Starts an event, unless the hit is another process's. The kernel's own filter is not enough: it
 * lets vfork children through, and on older kernels the return probes of any traced process.
 */
static __always_inline bool begin_event(struct event *event, __u8 type)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct bpf_pidns_info ids;

	if (!find_ids(&ids) || ids.tgid != control.pid || ids.pid == control.ignored_tid ||
	    ids.pid == control.spooler_tid)
		return false;
	if (control.await_exec && task->self_exec_id == task->parent_exec_id)
		return false;
	event->time_ns = bpf_ktime_get_ns() + control.clock_offset_ns;
	event->cost_ns = own_hit_counts()->cost_ns;
	event->tid = ids.pid;
	event->image = task->self_exec_id;
	event->type = type;
	event->after_gap = 0;
	if (own_hit_counts()->waiters)
		send_waits(event);
	return true;
}

/* This and take_gap() are not inlined, since their callers have no stack to spare. */
__weak __noinline int widen_gap(__u32 tid, __u32 more)
{
	const __u64 key = own_key(tid);
	const __u8 *earlier = bpf_map_lookup_elem(&gaps, &key);
	const __u8 sources = more | (earlier ? *earlier : 0);

	return bpf_map_update_elem(&gaps, &key, &sources, BPF_ANY);
}

__weak __noinline int take_gap(__u32 tid)
{
	const __u64 key = own_key(tid);
	const __u8 *sources = bpf_map_lookup_elem(&gaps, &key);
	const __u8 copy = sources ? *sources : 0;

	if (sources)
		bpf_map_delete_elem(&gaps, &key);
	return copy;
}

/* `calls` is how many began with the lost event. */
static __always_inline void lose_calls(const struct event *event, __u32 calls, __u32 subject)
{
	const __u8 source = event->type >= EVENT_NATIVE ? SOURCE_NATIVE : SOURCE_PYTHON;

	barrier_var(subject); /* or the compiler drops a bound that verifiers need */
	if (subject == LOSS_UNKNOWN)
		__sync_fetch_and_or(&lost.unknown, source);
	else
		lost_subjects[subject % LOSS_SLOTS] = true;
	__sync_fetch_and_add(&lost.events, 1);
	__sync_fetch_and_add(&lost.calls, calls);
	widen_gap(event->tid, source | event->after_gap);
}

static __always_inline void lose_event_of(const struct event *event, __u32 subject)
{
	const bool begins =
		event->type == EVENT_INSTANCE_CALL ||
		event->type == (control.probes_calls ? EVENT_PY_ENTER : EVENT_WATCH_PUSH);

	lose_calls(event, begins, subject);
}

static __always_inline void lose_event(const struct event *event)
{
	lose_event_of(event, LOSS_UNKNOWN);
}

/* Waking the reader costs the target more than the hit did, so it mostly polls. */
static __always_inline __u64 wakeup_flags(const struct event *event, bool at_once)
{
	/* Asking how full the ring is has a cost too, so only one event in eight asks. */
	const bool looks = !(event->time_ns >> 4 & 7);

	if (at_once || (looks && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > ring_bytes / 4))
		return BPF_RB_FORCE_WAKEUP;
	return BPF_RB_NO_WAKEUP;
}

/* The sources of what the thread has lost since its last record. */
static __always_inline __u8 close_gap(__u32 tid)
{
	return lost.events ? take_gap(tid) : 0;
}

static __always_inline void send_event_of(struct event *event, __u32 size, bool at_once,
					  __u32 subject)
{
	event->after_gap |= close_gap(event->tid);
	if (bpf_ringbuf_output(&ring, event, size, wakeup_flags(event, at_once)))
		lose_event_of(event, subject);
}

static __always_inline void send_event(struct event *event, __u32 size, bool at_once)
{
	send_event_of(event, size, at_once, LOSS_UNKNOWN);
}
