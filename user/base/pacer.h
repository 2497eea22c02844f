/* Lets a long search give way, every few milliseconds, to work that cannot wait. */
#pragma once

#include "base/clock.h"

#define PACER_INTERVAL_NS (5 * NS_PER_MS)
#define PACER_TICKS_A_LOOK 64

struct pacer {
	void (*give_way)(void *context);
	void *context;
	unsigned int ticks;
	uint64_t last_ns;
};

/* Call it at each small step. `pacer` may be NULL. */
static inline void pacer__tick(struct pacer *pacer)
{
	if (!pacer || ++pacer->ticks % PACER_TICKS_A_LOOK ||
	    clock__now() - pacer->last_ns < PACER_INTERVAL_NS)
		return;
	pacer->give_way(pacer->context);
	pacer->last_ns = clock__now();
}
