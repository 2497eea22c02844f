/* The latest stretch of time in which the probes on all calls were gone, or did not count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it stands for no such stretch. While one lasts, `until_ns` is UINT64_MAX. */
struct unprobed {
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t probed_ns; /* when the probes were all back after the latest one; or 0 */
};

/* Whether only watchpoints see the start of a function's call at this time. */
static inline bool unprobed__at(const struct unprobed *unprobed, uint64_t time_ns)
{
	return time_ns > unprobed->from_ns && time_ns < unprobed->until_ns;
}

static inline bool unprobed__now(const struct unprobed *unprobed)
{
	return unprobed->until_ns == UINT64_MAX;
}
