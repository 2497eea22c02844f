/* What calls have asked of an accelerator, and how long they have waited for it. */
#pragma once

#include <stdint.h>

#define DEVICE_COPY_DIRECTIONS 4

struct device_usage {
	uint64_t wait_ns;
	uint64_t stall_ns; /* the part of wait_ns that the device's work did not cause */
	uint64_t launches;
	uint64_t copied[DEVICE_COPY_DIRECTIONS]; /* bytes; the runtime numbers the directions */
	uint64_t allocations;
	uint64_t allocated; /* bytes */
};

/* `sign` is 1, or -1 to subtract. */
static inline void device_usage__add(struct device_usage *sum, const struct device_usage *part,
				     int sign)
{
	sum->wait_ns += sign * part->wait_ns;
	sum->stall_ns += sign * part->stall_ns;
	sum->launches += sign * part->launches;
	for (int direction = 0; direction < DEVICE_COPY_DIRECTIONS; direction++)
		sum->copied[direction] += sign * part->copied[direction];
	sum->allocations += sign * part->allocations;
	sum->allocated += sign * part->allocated;
}
