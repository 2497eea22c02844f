/* The parts of a stretch of time in which a thread was not at its own work on a processor. */
#pragma once

#include <stdint.h>

struct waits {
	uint64_t runqueue_ns;
	uint64_t gil_ns;
	uint64_t gc_ns;
	uint64_t blocked_ns; /* but not in a call that counts as a wait for a device */
};

/* `sign` is 1, or -1 to subtract. */
static inline void waits__add(struct waits *sum, const struct waits *part, int sign)
{
	sum->runqueue_ns += sign * part->runqueue_ns;
	sum->gil_ns += sign * part->gil_ns;
	sum->gc_ns += sign * part->gc_ns;
	sum->blocked_ns += sign * part->blocked_ns;
}
