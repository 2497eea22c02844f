/* Many threads and many calls. It answers "REQUEST THREADS CALLS" with the calls that it made. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS_MAX 256
#define SPINS 20000

static atomic_long made;
static long calls;

__attribute__((noinline)) void step(int spins)
{
	for (volatile int spin = 0; spin < spins; spin++)
		continue;
	made++;
}

__attribute__((noinline)) void descend(long depth) // NOLINT(misc-no-recursion)
{
	if (depth > 1)
		descend(depth - 1);
	made++;
}

static void *busy(void *unused)
{
	for (long call = 0; call < calls; call++)
		step(SPINS);
	return NULL;
}

static void *storm(void *unused)
{
	for (long call = 0; call < calls; call++)
		step(0);
	return NULL;
}

static void *deep(void *unused)
{
	descend(calls);
	return NULL;
}

static void run(void *(*work)(void *), long count)
{
	pthread_t threads[THREADS_MAX];

	for (long left = count; left > 0; left -= THREADS_MAX) {
		const long batch = left < THREADS_MAX ? left : THREADS_MAX;

		for (long i = 0; i < batch; i++) {
			if (pthread_create(&threads[i], NULL, work, NULL))
				abort();
		}
		for (long i = 0; i < batch; i++)
			pthread_join(threads[i], NULL);
	}
}

int main(void)
{
	char line[80], *rest;

	setlinebuf(stdout);
	puts("\"ready\"");
	while (fgets(line, sizeof(line), stdin)) {
		const long threads = strtol(line + strcspn(line, " "), &rest, 10);

		calls = strtol(rest, NULL, 10);
		made = 0;
		run(!strncmp(line, "busy", 4)	? busy
		    : !strncmp(line, "deep", 4) ? deep
						: storm,
		    threads);
		printf("%ld\n", (long)made);
	}
	return 0;
}
