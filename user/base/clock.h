/* The clock that BPF stamps events with. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

static inline uint64_t clock__read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline uint64_t clock__now(void)
{
	return clock__read(CLOCK_MONOTONIC);
}

/* The difference, or 0 where it would be negative. */
static inline uint64_t since(uint64_t then, uint64_t now)
{
	return now > then ? now - then : 0;
}

/* The CPU time of the calling thread. */
static inline uint64_t clock__effort(void)
{
	return clock__read(CLOCK_THREAD_CPUTIME_ID);
}
