/*
 * Turns the hits of watchpoints into the starts and ends of calls. bpf/watch.bpf.c says what each
 * hit is. A call is pushed before its frame says whose it is, and named by a later event, or by a
 * look at the stack.
 *
 * The probes on all calls key a call by its frame too. So while both are on, the first report of a
 * start or an end is the one that counts, and no call is lost or doubled.
 */
#pragma once

#include "pytrace/py_probes.h"
#include "pytrace/registers.h"
#include "pytrace/slots.h"

/* Set the first five members, and zero the rest. */
struct hits {
	struct py_calls *calls;
	const struct py_probes *probes;
	const struct registers *registers;
	struct slots *slots;
	const struct unprobed *unprobed;

	struct map threads;
	struct map sites;  /* where pipelines have called methods, by the caller's instruction */
	struct map stores; /* by the interpreter's instruction: whether a hit there is one */
	struct binary *binary;
	struct decoder *decoder;
};

/* Takes in an event of a frame, from a watchpoint or a probe. */
void hits__handle(struct hits *hits, struct thread *thread, const struct event *head, size_t size);
/* The thread has lost events. */
void hits__take_gap(struct hits *hits, uint32_t tid);
/* The call that bears `key` is about to end, and so have the watched calls inside it. */
void hits__end_inside(struct hits *hits, struct thread *thread, uint64_t key,
		      const struct event *head);
/*
 * Names the calls that have been pushed and have made no event since: all, or only requests.
 * Returns whether a request has yet to show itself.
 */
bool hits__name_running(struct hits *hits, bool only_requests);
/* Names the call that the thread has pushed, if any, from its stack. */
void hits__name_pushed(struct hits *hits, uint32_t tid);
/* Whether a hit may account for this frame, though no span is open for it. */
bool hits__may_have_seen(const struct hits *hits, uint32_t tid, uint64_t frame);
/*
 * Whether a stack that was read at `read_ns` can be believed. A stack changes while it is read, but
 * each change that we follow makes an event. So this handles the events so far, and checks that
 * none since then was the thread's. No event handler may call it.
 */
bool hits__is_quiet(struct hits *hits, uint32_t tid, uint64_t read_ns);
/* Reads the thread's stack afresh, and tells whether it has this frame. */
bool hits__has_frame(const struct hits *hits, uint32_t tid, uint64_t address, uint64_t code,
		     bool if_unreadable);
/* The watchpoints are gone. Marks the rows of the calls that they never named. */
void hits__forget(struct hits *hits);
void hits__free(struct hits *hits);
