/* What is kept of each thread's waits until its next event. waits.bpf.c explains. */
#pragma once

#include <bpf/bpf_core_read.h>

struct thread_waits {
	__u64 ns[WAIT_KINDS];
	struct gil_holder holder;
	__s64 holder_lead_ns; /* by which that one has held the GIL longer than the others */
	__u64 sampled_ns;     /* when a sample last found it collecting garbage, or copying */
	bool is_counted;      /* among its bucket's waiters */

	/* Its latest switch away from a processor, if that is not in `ns` yet. */
	bool is_out;
	__u8 kind;
	__u64 out_ns; /* by the run queue's clock */
	__u64 run_delay;
	__u64 arrivals;
	struct gil_holder latest_holder;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct thread_waits);
} thread_waits SEC(".maps") __weak;

static __always_inline bool has_scheduler_records(const struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

/* A majority vote, weighted by time. */
static __always_inline void vote_for_holder(struct thread_waits *waits, __s64 ns)
{
	const struct gil_holder *latest = &waits->latest_holder;

	if (waits->holder.thread != latest->thread || waits->holder.code != latest->code ||
	    waits->holder.is_collecting != latest->is_collecting)
		waits->holder_lead_ns -= ns;
	else
		waits->holder_lead_ns += ns;
	if (waits->holder_lead_ns >= 0)
		return;
	waits->holder_lead_ns = -waits->holder_lead_ns;
	waits->holder = *latest;
}

/* Adds the running thread's latest time away: asleep, and then waiting for a processor. */
static __always_inline void settle_waits(struct thread_waits *waits)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__s64 away_ns, queued_ns;

	if (!has_scheduler_records(task) || !waits->is_out ||
	    task->sched_info.pcount != waits->arrivals + 1)
		return;
	waits->is_out = false;
	away_ns = task->sched_info.last_arrival - waits->out_ns;
	queued_ns = task->sched_info.run_delay - waits->run_delay;
	if (away_ns <= 0)
		return;
	if (queued_ns > away_ns)
		queued_ns = away_ns;
	waits->ns[WAIT_RUNQUEUE] += queued_ns;
	waits->ns[waits->kind % WAIT_KINDS] += away_ns - queued_ns;
	if (waits->kind == WAIT_GIL)
		vote_for_holder(waits, away_ns - queued_ns);
}

/* Precedes the event that has this head. If the ring is full, the waits stay for the next. */
__weak __noinline int send_waits(const struct event *head)
{
	const __u32 id = bpf_get_current_task_btf()->pid;
	struct thread_waits *waits = bpf_map_lookup_elem(&thread_waits, OWN_KEY(id));
	struct waits_event *event;

	if (!head || !waits || !waits->is_counted)
		return 0;
	settle_waits(waits);
	event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);
	if (!event)
		return 0;
	event->head = *head;
	event->head.type = EVENT_WAITS;
	event->holder = waits->holder;
	for (int kind = 0; kind < WAIT_KINDS; kind++) {
		event->ns[kind] = waits->ns[kind];
		waits->ns[kind] = 0;
	}
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	waits->holder_lead_ns = 0;
	waits->is_counted = false;
	__sync_fetch_and_add(&own_hit_counts()->waiters, -1);
	return 0;
}
