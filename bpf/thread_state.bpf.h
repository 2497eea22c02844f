/*
 * Finds the PyThreadState of the thread that is running Python code. With a GIL, that is its
 * holder. Without one, it is looked up by the thread's id in the interpreter's list, and
 * remembered.
 */
#pragma once

#include "objects.bpf.h"

#define THREAD_STATES_MAX 1024

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, THREAD_STATES_MAX);
	__type(key, __u32);
	__type(value, __u64);
} thread_states SEC(".maps") __weak;

/* A state that has yet to run, or that was deleted, may bear the id too, but has no data stack. */
VERIFIED_ONCE int is_state_of(__u64 state, __u32 tid)
{
	return word_at(state + py.threads.id) == tid &&
	       word_at(state + py.layout.thread_stack_top - sizeof(state));
}

/* Returns 0 if it is not known. */
VERIFIED_ONCE __u64 running_state(__u32 tid)
{
	const __u64 *known;
	__u64 state;

	if (!is_free_threaded())
		return py.gil_holder ? word_at(py.gil_holder) : 0;
	known = bpf_map_lookup_elem(&thread_states, &tid);
	state = known ? *known : 0;
	if (state && is_state_of(state, tid))
		return state;
	state = word_at(word_at(py.threads.interpreter) + py.threads.first);
	for (int i = 0; state && i < THREAD_STATES_MAX; i++) {
		if (is_state_of(state, tid)) {
			bpf_map_update_elem(&thread_states, &tid, &state, BPF_ANY);
			return state;
		}
		state = word_at(state + py.threads.next);
	}
	return 0;
}
