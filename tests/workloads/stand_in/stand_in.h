/*
 * Not CUDA: a test fixture with some of its names and signatures. Nothing runs. Each operation gets
 * a deadline, max(now, the one before it, its dependencies) + its duration, and waits end by those.
 *
 * STAND_IN_DEPTH operations fit in a stream's queue, and STAND_IN_BATCH leave a full one at a time.
 * Waits spin unless STAND_IN_SLEEPS is set. CUDA_LAUNCH_BLOCKING does what it says.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NOT_READY 600
#define INVALID_VALUE 1
#define DEINITIALISED 4

enum copy_kind {
	TO_DEVICE = 1,
	TO_HOST,
	ON_DEVICE,
};

typedef struct stream *stream_t; /* 0 and 1 are the legacy stream, and 2 each thread's own */
typedef struct event *event_t;
typedef struct graph *graph_t;

struct dim3 {
	unsigned int x, y, z;
};

struct launch_config {
	struct dim3 grid, block;
	size_t shared;
	stream_t stream;
};

/* What CUDA would not tell. The counts are the calling thread's. */
struct truth {
	int64_t finish_ns;     /* the later of now and the end of all work so far */
	int64_t own_finish_ns; /* and of this thread's */
	int64_t launches, copied[ON_DEVICE + 1], allocations, allocated;
	int64_t blocked_ns; /* in launches */
};

#pragma GCC visibility push(default)
struct truth stand_in_truth(void);
/* The thread's next kernels take so long. */
void stand_in_set_kernels(uint64_t ns);
/* Work that reaches the legacy stream through no known entry point. */
void stand_in_smuggle(uint64_t ns);
/* The thread's next launch takes so long on the host, as one that loads a module does. */
void stand_in_stall(uint64_t ns);
/* By how much syncs have returned more than 0.4 ms after their work ended, in all. */
uint64_t stand_in_lateness_ns(void);
#pragma GCC visibility pop

int cuCtxSynchronize_v2(void *context);
int cuCtxSetCurrent(void *context);
int cuStreamCreate(stream_t *stream, unsigned int flags);
int cuStreamDestroy_v2(stream_t stream);
int cuStreamSynchronize(stream_t stream);
int cuStreamSynchronize_ptsz(stream_t stream);
int cuStreamQuery(stream_t stream);
int cuStreamWaitEvent(stream_t stream, event_t event, unsigned int flags);
int cuStreamBeginCapture_v2(stream_t stream, int mode);
int cuStreamBeginCapture(stream_t stream);
int cuStreamEndCapture(stream_t stream, graph_t *graph);
int cuEventCreate(event_t *event, unsigned int flags);
int cuEventRecord(event_t event, stream_t stream);
int cuEventSynchronize(event_t event);
int cuEventQuery(event_t event);
int cuModuleGetFunction(void **kernel, void *module, const char *name);
int cuLaunchKernel(void *kernel, unsigned int gx, unsigned int gy, unsigned int gz, unsigned int bx,
		   unsigned int by, unsigned int bz, unsigned int shared, stream_t stream,
		   void **arguments, void **extra);
int cuLaunchKernelEx(const struct launch_config *config, void *kernel, void **arguments,
		     void **extra);
int cuGraphLaunch(graph_t graph, stream_t stream);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size);
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, stream_t stream);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, stream_t stream);
int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t size, stream_t stream);
int cuMemcpyBatchAsync_v2(void **to, void **from, size_t *sizes, size_t count, void *attributes,
			  size_t *indexes, size_t attribute_count, stream_t stream);
int cuMemsetD8Async(void *to, unsigned char value, size_t size, stream_t stream);
int cuMemAlloc_v2(void **memory, size_t size);
int cuMemHostAlloc(void **memory, size_t size, unsigned int flags);

#pragma GCC visibility push(default)
int cudaDeviceSynchronize(void);
int cudaSetDevice(int device);
int cudaStreamCreate(stream_t *stream);
int cudaStreamDestroy(stream_t stream);
int cudaStreamSynchronize(stream_t stream);
int cudaStreamSynchronize_ptsz(stream_t stream);
int cudaStreamQuery(stream_t stream);
int cudaStreamWaitEvent(stream_t stream, event_t event, unsigned int flags);
int cudaStreamBeginCapture(stream_t stream, int mode);
int stand_in_begin_capture_of_old(stream_t stream);
int cudaStreamEndCapture(stream_t stream, graph_t *graph);
int cudaEventCreate(event_t *event);
int cudaEventRecord(event_t event, stream_t stream);
int cudaEventSynchronize(event_t event);
int cudaEventQuery(event_t event);
/* As in the real one, a kernel goes by the address of a function of its name on the host. */
int cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		     size_t shared, stream_t stream);
int cudaLaunchKernelExC(const struct launch_config *config, void *kernel, void **arguments);
int cudaGraphLaunch(graph_t graph, stream_t stream);
int cudaMemcpy(void *to, const void *from, size_t size, enum copy_kind kind);
int cudaMemcpyAsync(void *to, const void *from, size_t size, enum copy_kind kind, stream_t stream);
int cudaMemcpyBatchAsync(void **to, void **from, size_t *sizes, size_t count, void *attributes,
			 size_t *indexes, size_t attribute_count, stream_t stream);
int cudaMemsetAsync(void *to, int value, size_t size, stream_t stream);
int cudaMalloc(void **memory, size_t size);
int cudaHostAlloc(void **memory, size_t size, unsigned int flags);
#pragma GCC visibility pop
