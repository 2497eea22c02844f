/* Calls the real CUDA runtime. Without a GPU each call fails at once, which does not matter. */
#include <stdio.h>
#include <stdlib.h>

int cudaDeviceSynchronize(void);
int cudaStreamSynchronize(void *stream);
int cudaStreamSynchronize_ptsz(void *stream);
int cudaEventSynchronize(void *event);
int cudaMemcpy(void *to, const void *from, size_t size, int kind);

static volatile int failures;

__attribute__((noinline)) void synchronise(void)
{
	failures += cudaDeviceSynchronize() != 0;
	failures += cudaStreamSynchronize(NULL) != 0;
	failures += cudaStreamSynchronize_ptsz(NULL) != 0;
	failures += cudaEventSynchronize(NULL) != 0;
}

__attribute__((noinline)) void copy(void)
{
	char from = 0, to;

	failures += cudaMemcpy(&to, &from, 1, 0) != 0;
}

static void answer(long times)
{
	failures = 0;
	while (times--) {
		synchronise();
		copy();
		copy();
	}
	printf("%d\n", failures);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[32];

	answer(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	while (fgets(line, sizeof(line), stdin))
		answer(strtol(line, NULL, 10));
	return 0;
}
