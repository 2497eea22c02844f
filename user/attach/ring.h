/*
 * The reading end of a ring buffer of events.
 *
 * Whoever handles the events also has long jobs, such as searching a heap or the symbols of a new
 * library, and the kernel's buffer can fill in less time than those take. So events always go by
 * way of a backlog in our own memory. A drain moves them there and then handles them. A thread of
 * the ring's own, the spooler, moves them there too whenever BPF asks for a read, and does nothing
 * else. No job thus has to stop for events, and no event is handled in the middle of a job.
 */
#pragma once

#include "execprof.h"
#include "protocol.h"

#define RING_BACKLOG_FACTOR 16 /* the backlog may grow to so many times the kernel's buffer */

/* `size` is the record's, which may be less than its structure's. */
typedef void ring_event_fn(const struct event *event, size_t size, void *context);

/* `fd` is the map's, and stays the caller's. `bytes` is its size. */
struct ring *ring__open(int fd, size_t bytes, struct execprof_error *error);
/* Starts the spooler, and returns its thread id, or -1. Until then, a drain discards events. */
pid_t ring__start(struct ring *ring, ring_event_fn *on_event, void *context,
		  struct execprof_error *error);
/* Readable when events want to be handled at once. */
int ring__wakeup_fd(const struct ring *ring);
/* How many events there was no memory for. */
uint64_t ring__dropped(const struct ring *ring);
/*
 * Hands over the events up to that time, and maybe a few more. With `waits`, it also waits for
 * those behind one that another thread is still writing.
 */
void ring__drain(struct ring *ring, uint64_t until_ns, bool waits);
void ring__close(struct ring *ring);
