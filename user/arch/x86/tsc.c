#include "arch/arch.h"

#include <math.h>
#include <pthread.h>

#include "base/clock.h"

#define TRIES 16
#define MEASURE_NS (2 * NS_PER_MS)
#define STEP_HZ 100000

struct instant {
	uint64_t ns;
	uint64_t cycles;
};

static uint64_t rate_hz;

/* Reads the clock between two readings of the counter, and keeps the least disturbed try. */
static struct instant read_both(void)
{
	struct instant best = { 0 };
	uint64_t narrowest = UINT64_MAX;

	for (int i = 0; i < TRIES; i++) {
		const uint64_t before = __builtin_ia32_rdtsc();
		const uint64_t ns = clock__read(CLOCK_MONOTONIC_RAW);
		const uint64_t width = __builtin_ia32_rdtsc() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct instant){ ns, before + width / 2 };
		}
	}
	return best;
}

static void measure(void)
{
	const struct instant first = read_both();
	struct instant last = first;
	double hz;

	for (int i = 0; i < TRIES && last.ns - first.ns < MEASURE_NS;
	     i++) { /* a signal may wake it */
		nanosleep(&(struct timespec){ .tv_nsec = MEASURE_NS }, NULL);
		last = read_both();
	}
	if (last.ns - first.ns < MEASURE_NS)
		return;
	hz = (double)since(first.cycles, last.cycles) * NS_PER_S / (double)(last.ns - first.ns);
	rate_hz = llround(hz / STEP_HZ) * STEP_HZ;
}

uint64_t tsc__hz(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, measure);
	return rate_hz;
}
