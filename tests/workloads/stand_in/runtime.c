/* The stand-in for cudart: each of its calls is one of the driver's. */
#include "stand_in.h"

#include <dlfcn.h>

#define KERNELS_MAX 16

/* The driver is asked for each kernel at its first launch. */
static void *handle_of(void *stub)
{
	static _Thread_local struct {
		void *stub, *handle;
	} known[KERNELS_MAX];
	Dl_info info;
	int i = 0;

	while (known[i].stub && known[i].stub != stub)
		i++;
	if (!known[i].stub && stub && dladdr(stub, &info)) {
		known[i].stub = stub;
		cuModuleGetFunction(&known[i].handle, NULL, info.dli_sname ?: "");
	}
	return known[i].handle;
}

#define PASS_ON(name, parameters, call)                                                            \
	int name parameters                                                                        \
	{                                                                                          \
		return call;                                                                       \
	}

/* clang-format off */
PASS_ON(cudaDeviceSynchronize, (void), cuCtxSynchronize_v2(NULL))
PASS_ON(cudaSetDevice, (int device), cuCtxSetCurrent((void *)(uintptr_t)(0x1000 + device)))
PASS_ON(cudaStreamCreate, (stream_t *stream), cuStreamCreate(stream, 0))
PASS_ON(cudaStreamDestroy, (stream_t stream), cuStreamDestroy_v2(stream))
PASS_ON(cudaStreamSynchronize, (stream_t stream), cuStreamSynchronize(stream))
PASS_ON(cudaStreamSynchronize_ptsz, (stream_t stream), cuStreamSynchronize_ptsz(stream))
PASS_ON(cudaStreamQuery, (stream_t stream), cuStreamQuery(stream))
PASS_ON(cudaStreamWaitEvent, (stream_t stream, event_t event, unsigned int flags),
	cuStreamWaitEvent(stream, event, flags))
PASS_ON(cudaStreamBeginCapture, (stream_t stream, int mode), cuStreamBeginCapture_v2(stream, mode))
PASS_ON(stand_in_begin_capture_of_old, (stream_t stream), cuStreamBeginCapture(stream))
PASS_ON(cudaStreamEndCapture, (stream_t stream, graph_t *graph), cuStreamEndCapture(stream, graph))
PASS_ON(cudaEventCreate, (event_t *event), cuEventCreate(event, 0))
PASS_ON(cudaEventRecord, (event_t event, stream_t stream), cuEventRecord(event, stream))
PASS_ON(cudaEventSynchronize, (event_t event), cuEventSynchronize(event))
PASS_ON(cudaEventQuery, (event_t event), cuEventQuery(event))
PASS_ON(cudaLaunchKernel, (void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
			   size_t shared, stream_t stream),
	cuLaunchKernel(handle_of(kernel), grid.x, grid.y, grid.z, block.x, block.y, block.z,
		       shared, stream, arguments, NULL))
PASS_ON(cudaLaunchKernelExC, (const struct launch_config *config, void *kernel, void **arguments),
	cuLaunchKernelEx(config, handle_of(kernel), arguments, NULL))
PASS_ON(cudaGraphLaunch, (graph_t graph, stream_t stream), cuGraphLaunch(graph, stream))
PASS_ON(cudaMemcpy, (void *to, const void *from, size_t size, enum copy_kind kind),
	(kind == TO_HOST ? cuMemcpyDtoH_v2 : cuMemcpyHtoD_v2)(to, from, size))
PASS_ON(cudaMemcpyAsync, (void *to, const void *from, size_t size, enum copy_kind kind,
			  stream_t stream),
	(kind == TO_HOST   ? cuMemcpyDtoHAsync_v2 :
	 kind == TO_DEVICE ? cuMemcpyHtoDAsync_v2 : cuMemcpyDtoDAsync_v2)(to, from, size, stream))
PASS_ON(cudaMemcpyBatchAsync, (void **to, void **from, size_t *sizes, size_t count,
			       void *attributes, size_t *indexes, size_t attribute_count,
			       stream_t stream),
	cuMemcpyBatchAsync_v2(to, from, sizes, count, attributes, indexes, attribute_count, stream))
PASS_ON(cudaMemsetAsync, (void *to, int value, size_t size, stream_t stream),
	cuMemsetD8Async(to, value, size, stream))
PASS_ON(cudaMalloc, (void **memory, size_t size), cuMemAlloc_v2(memory, size))
PASS_ON(cudaHostAlloc, (void **memory, size_t size, unsigned int flags),
	cuMemHostAlloc(memory, size, flags))
/* clang-format on */
