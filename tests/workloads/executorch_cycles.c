/* Prints bounds on the rate of the time-stamp counter, from a tenth of a second of it. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
	const double before = now();
	const unsigned long long first = __builtin_ia32_rdtsc();
	const double begin = now();
	double end, cycles;

	usleep(100000);
	end = now();
	cycles = (double)(__builtin_ia32_rdtsc() - first);
	printf("{\"low_hz\": %f, \"high_hz\": %f}\n", cycles / (now() - before),
	       cycles / (end - begin));
	return 0;
}
