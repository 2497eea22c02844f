/*
 * Watchpoints on slots. Frames lie end to end on their thread's data stack, so all that a request's
 * own code calls lands at one address: its slot. One watchpoint there sees each of those calls,
 * whatever function it is of. It stays armed between the thread's requests.
 *
 * Only we can arm a slot, and only once its request has begun, unless the thread's last request had
 * the same. What the pipeline calls until then is missed. Its frame tells how far its code has
 * come, and so which rows that can have touched; those are marked.
 *
 * A slot may be hot: the pipeline may call something in a tight loop, and between requests the slot
 * is ordinary stack. So it is granted hits at a fixed rate, and the kernel stops it when they run
 * out.
 */
#pragma once

#include "pytrace/py_calls.h"
#include "pytrace/unprobed.h"

/* Set the first two members, and zero the rest. */
struct slots {
	struct py_calls *calls;
	const struct unprobed *unprobed;

	bool are_wanted; /* else none is armed */
	int failure;	 /* the negative errno of one that could not be armed; or 0 */
	bool is_cramped; /* one lies so near the end of a chunk that calls may land elsewhere */
	uint64_t closed_hits; /* by the kernel's count */
	size_t armed;

	struct map threads;
	struct map gaps; /* what may have been missed, by the pipeline's label */
};

/* A request is about to begin. Arming comes first, for the target is not waiting. */
void slots__expect(struct slots *slots, uint32_t tid, uint64_t stack_base, uint64_t place);
/* Call it whenever the thread's spans may have changed. */
void slots__follow(struct slots *slots, uint32_t tid);
/* The probes on all calls have just stopped counting. */
void slots__check(struct slots *slots);
/* Takes in a hit, of any kind. */
void slots__note_hit(struct slots *slots, const struct watch_event *hit);
/* Whether the thread's slot has been at this frame since before that time. */
bool slots__cover(const struct slots *slots, uint32_t tid, uint64_t frame, uint64_t time_ns);
/* Whether the watchpoint that made a hit at this frame and time has been moved or closed since. */
bool slots__has_moved(const struct slots *slots, uint32_t tid, uint64_t frame, uint64_t time_ns);
/* A call in the thread's slot will never be named. */
void slots__lose_call(struct slots *slots, uint32_t tid);
/* Grants hits, and closes the slots of threads that have ended. */
void slots__tend(struct slots *slots);
void slots__mark_rows(struct slots *slots);
void slots__close(struct slots *slots);
void slots__free(struct slots *slots);
