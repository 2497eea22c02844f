/*
 * Greenlets take turns on one thread, so its calls do not nest. From 3.11 each greenlet has a data
 * stack of its own, whose first chunk tells it from the others.
 */
#pragma once

#include "thread_state.bpf.h"
#include "unnamed.bpf.h"

#define CHUNKS_MAX 64

/* The greenlet that each thread's latest event was of. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u64);
} greenlets SEC(".maps") __weak;

/* Precedes an event of a thread that runs Python: says so if it is of another greenlet. */
VERIFIED_ONCE int follow_greenlet(const struct event *head)
{
	struct greenlet_event event;
	const __u64 *latest;
	__u64 chunk, key;

	if (!head || !has_data_stack())
		return 0;
	event = (struct greenlet_event){ *head };
	event.head.type = EVENT_PY_GREENLET;
	chunk = word_at(running_state(head->tid) + py.layout.thread_stack_top - sizeof(chunk));
	for (int i = 0; chunk && i < CHUNKS_MAX; i++) {
		event.greenlet = chunk;
		chunk = word_at(chunk); /* the one before it */
	}
	key = own_key(event.head.tid);
	latest = bpf_map_lookup_elem(&greenlets, &key);
	if (!event.greenlet || (latest && *latest == event.greenlet))
		return 0;
	if (bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_NO_WAKEUP))
		lose_event(&event.head);
	else
		bpf_map_update_elem(&greenlets, &key, &event.greenlet, BPF_ANY);
	return 0;
}
