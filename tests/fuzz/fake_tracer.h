/* A tracer with no kernel behind it. Its ring holds what a fuzz target has put there. */
#pragma once

#include "attach/tracer.h"

struct fake_tracer {
	ring_event_fn *on_event;
	void *context;
	struct py_shared shared;
	struct hit_counts counts;
	struct losses losses;
	unsigned int detached; /* 1 << batch */
	int refusal;	       /* a negative errno, for the watchpoints to come; or 0 */
	uint64_t slot_hits;
	uint64_t slots[8]; /* the watched words, by descriptor; 0 if closed */
};

extern struct fake_tracer fake_tracer;

/* Starts afresh. The ring must be empty. */
struct tracer *fake_tracer__start(ring_event_fn *on_event, void *context);
/* The record is `size` bytes, and a reader that goes further is caught. */
void fake_tracer__send(const struct event *event, size_t size);
