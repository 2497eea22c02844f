/* Not CUDA: two of its names, on functions that wait for a known time. */
#include <unistd.h>

__attribute__((noinline)) int cuStreamSynchronize(void *stream)
{
	return usleep(5000);
}

int cudaStreamSynchronize(void *stream)
{
	return cuStreamSynchronize(stream) ? 1 : 0;
}
