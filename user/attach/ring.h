/* The reading end of a ring buffer of events. */
#pragma once

#include "execprof.h"
#include "protocol.h"

/* `size` is the record's, which may be less than its structure's. */
typedef void ring_event_fn(const struct event *event, size_t size, void *context);

/* A zeroed ring is closed. An open ring must not move. */
struct ring {
	ring_event_fn *on_event; /* while it is NULL, events are dropped */
	void *context;
	int wakeups; /* readable when BPF wants its events read at once */

	int fd;
	struct ring_buffer *buffer;
	uint64_t until_ns;
};

/* `fd` is the map's, and stays the caller's. */
int ring__open(struct ring *ring, int fd, struct execprof_error *error);
/* Hands over the events up to that time, and maybe a few more. True if it met a later event. */
bool ring__drain(struct ring *ring, uint64_t until_ns);
/* The same, but also waits for events behind one that another thread is still writing. */
void ring__drain_all(struct ring *ring, uint64_t until_ns);
void ring__close(struct ring *ring);
