#include "runtimes/cuda/entry_points.h"

#include <string.h>

#include "base/array.h"

/* Arguments count in words from 1, so that a dim3 is two. */
#define AT(value, word) .sources[value] = { word }
#define IN(value, word, offset) .sources[value] = { word, true, offset }

#define STREAM(word) AT(CUDA_STREAM, word)
#define SUBJECT(word) AT(CUDA_SUBJECT, word)
#define SIZE(word) AT(CUDA_SIZE, word)
#define AREA(width) AT(CUDA_SIZE, width), AT(CUDA_HEIGHT, (width) + 1)
#define KIND(word) AT(CUDA_KIND, word)
#define FUNCTION(word) AT(CUDA_FUNCTION, word)
#define FILL GPU_FILL, GPU_ON_DEVICE

#define DRIVER_LAUNCH FUNCTION(1), AT(CUDA_GRID, 2), AT(CUDA_BLOCK, 5), SIZE(8), STREAM(9)
#define RUNTIME_LAUNCH FUNCTION(1), AT(CUDA_GRID, 2), AT(CUDA_BLOCK, 4), SIZE(7), STREAM(8)
#define LOOK_UP GPU_LOOK_UP, AT(CUDA_RESULT, 1), AT(CUDA_NAME, 3)

/* Where an argument is a structure, or an array: a launch's configuration, and those of copies. */
#define CONFIGURED                                                                                 \
	FUNCTION(2), IN(CUDA_GRID, 1, 0), IN(CUDA_BLOCK, 1, 12), IN(CUDA_SIZE, 1, 24),             \
		IN(CUDA_STREAM, 1, 32)
#define EXTENT(word) IN(CUDA_SIZE, word, 80), IN(CUDA_HEIGHT, word, 88), IN(CUDA_DEPTH, word, 96)
#define BATCH IN(CUDA_SIZE, 3, 0), AT(CUDA_COUNT, 4), .stride = 8
#define BATCH_3D AT(CUDA_COUNT, 1), EXTENT(2), .stride = 112
#define DRIVER_2D                                                                                  \
	IN(CUDA_FROM, 1, 16), IN(CUDA_TO, 1, 72), IN(CUDA_SIZE, 1, 112), IN(CUDA_HEIGHT, 1, 120)
#define DRIVER_3D                                                                                  \
	IN(CUDA_FROM, 1, 32), IN(CUDA_TO, 1, 120), IN(CUDA_SIZE, 1, 176), IN(CUDA_HEIGHT, 1, 184), \
		IN(CUDA_DEPTH, 1, 192)
#define RUNTIME_3D                                                                                 \
	IN(CUDA_SIZE, 1, 128), IN(CUDA_HEIGHT, 1, 136), IN(CUDA_DEPTH, 1, 144),                    \
		IN(CUDA_KIND, 1, 152)

/* Each may also exist with the suffix of a per-thread default stream. */
const struct cuda_entry cuda_entries[] = {
	{ "cuCtxSynchronize", GPU_SYNC_DEVICE },
	{ "cuCtxSynchronize_v2", GPU_SYNC_DEVICE, SUBJECT(1) },
	{ "cudaDeviceSynchronize", GPU_SYNC_DEVICE },
	{ "cuStreamSynchronize", GPU_SYNC_STREAM, STREAM(1) },
	{ "cudaStreamSynchronize", GPU_SYNC_STREAM, STREAM(1) },
	{ "cuEventSynchronize", GPU_SYNC_EVENT, SUBJECT(1) },
	{ "cudaEventSynchronize", GPU_SYNC_EVENT, SUBJECT(1) },
	{ "cuStreamQuery", GPU_QUERY_STREAM, STREAM(1) },
	{ "cudaStreamQuery", GPU_QUERY_STREAM, STREAM(1) },
	{ "cuEventQuery", GPU_QUERY_EVENT, SUBJECT(1) },
	{ "cudaEventQuery", GPU_QUERY_EVENT, SUBJECT(1) },

	{ "cuLaunchKernel", GPU_LAUNCH, DRIVER_LAUNCH },
	{ "cudaLaunchKernel", GPU_LAUNCH, RUNTIME_LAUNCH },
	{ "__cudaLaunchKernel", GPU_LAUNCH, RUNTIME_LAUNCH },
	{ "cuLaunchCooperativeKernel", GPU_LAUNCH, DRIVER_LAUNCH },
	{ "cudaLaunchCooperativeKernel", GPU_LAUNCH, RUNTIME_LAUNCH },
	{ "cuLaunchKernelEx", GPU_LAUNCH, CONFIGURED },
	{ "cudaLaunchKernelExC", GPU_LAUNCH, CONFIGURED },
	{ "cuGraphLaunch", GPU_LAUNCH_GRAPH, FUNCTION(1), STREAM(2) },
	{ "cudaGraphLaunch", GPU_LAUNCH_GRAPH, FUNCTION(1), STREAM(2) },

	{ "cuMemcpy", GPU_COPY, SIZE(3) },
	{ "cuMemcpyHtoD_v2", GPU_COPY, GPU_TO_DEVICE, SIZE(3) },
	{ "cuMemcpyDtoH_v2", GPU_COPY, GPU_TO_HOST, SIZE(3) },
	{ "cuMemcpyDtoD_v2", GPU_COPY, GPU_ON_DEVICE, SIZE(3) },
	{ "cuMemcpyPeer", GPU_COPY, GPU_ON_DEVICE, SIZE(5) },
	{ "cuMemcpy2D_v2", GPU_COPY, DRIVER_2D },
	{ "cuMemcpy2DUnaligned_v2", GPU_COPY, DRIVER_2D },
	{ "cuMemcpy3D_v2", GPU_COPY, DRIVER_3D },
	{ "cudaMemcpy", GPU_COPY, SIZE(3), KIND(4) },
	{ "cudaMemcpyPeer", GPU_COPY, GPU_ON_DEVICE, SIZE(5) },
	{ "cudaMemcpyToSymbol", GPU_COPY, SIZE(3), KIND(5) },
	{ "cudaMemcpyFromSymbol", GPU_COPY, SIZE(3), KIND(5) },
	{ "cudaMemcpy2D", GPU_COPY, AREA(5), KIND(7) },
	{ "cudaMemcpy3D", GPU_COPY, RUNTIME_3D },

	{ "cuMemcpyAsync", GPU_COPY_ASYNC, SIZE(3), STREAM(4) },
	{ "cuMemcpyHtoDAsync_v2", GPU_COPY_ASYNC, GPU_TO_DEVICE, SIZE(3), STREAM(4) },
	{ "cuMemcpyDtoHAsync_v2", GPU_COPY_ASYNC, GPU_TO_HOST, SIZE(3), STREAM(4) },
	{ "cuMemcpyDtoDAsync_v2", GPU_COPY_ASYNC, GPU_ON_DEVICE, SIZE(3), STREAM(4) },
	{ "cuMemcpyPeerAsync", GPU_COPY_ASYNC, GPU_ON_DEVICE, SIZE(5), STREAM(6) },
	{ "cuMemcpy2DAsync_v2", GPU_COPY_ASYNC, DRIVER_2D, STREAM(2) },
	{ "cuMemcpy3DAsync_v2", GPU_COPY_ASYNC, DRIVER_3D, STREAM(2) },
	{ "cudaMemcpyAsync", GPU_COPY_ASYNC, SIZE(3), KIND(4), STREAM(5) },
	{ "cudaMemcpyPeerAsync", GPU_COPY_ASYNC, GPU_ON_DEVICE, SIZE(5), STREAM(6) },
	{ "cudaMemcpyToSymbolAsync", GPU_COPY_ASYNC, SIZE(3), KIND(5), STREAM(6) },
	{ "cudaMemcpyFromSymbolAsync", GPU_COPY_ASYNC, SIZE(3), KIND(5), STREAM(6) },
	{ "cudaMemcpy2DAsync", GPU_COPY_ASYNC, AREA(5), KIND(7), STREAM(8) },
	{ "cudaMemcpy3DAsync", GPU_COPY_ASYNC, RUNTIME_3D, STREAM(2) },
	{ "cuMemcpyWithAttributesAsync", GPU_COPY_ASYNC, SIZE(3), STREAM(5) },
	{ "cuMemcpy3DWithAttributesAsync", GPU_COPY_ASYNC, EXTENT(1), STREAM(3) },
	{ "cuMemcpyBatchAsync", GPU_COPY_ASYNC, BATCH, STREAM(9) },
	{ "cuMemcpyBatchAsync_v2", GPU_COPY_ASYNC, BATCH, STREAM(8) },
	{ "cuMemcpy3DBatchAsync", GPU_COPY_ASYNC, BATCH_3D, STREAM(5) },
	{ "cuMemcpy3DBatchAsync_v2", GPU_COPY_ASYNC, BATCH_3D, STREAM(4) },

	{ "cuMemsetD8_v2", FILL, SIZE(3) },
	{ "cuMemsetD16_v2", FILL, SIZE(3) },
	{ "cuMemsetD32_v2", FILL, SIZE(3) },
	{ "cuMemsetD8Async", FILL, SIZE(3), STREAM(4) },
	{ "cuMemsetD16Async", FILL, SIZE(3), STREAM(4) },
	{ "cuMemsetD32Async", FILL, SIZE(3), STREAM(4) },
	{ "cuMemsetD2D8Async", FILL, AREA(4), STREAM(6) },
	{ "cuMemsetD2D16Async", FILL, AREA(4), STREAM(6) },
	{ "cuMemsetD2D32Async", FILL, AREA(4), STREAM(6) },
	{ "cudaMemset", FILL, SIZE(3) },
	{ "cudaMemsetAsync", FILL, SIZE(3), STREAM(4) },
	{ "cudaMemset2DAsync", FILL, AREA(4), STREAM(6) },

	{ "cuMemPrefetchAsync", GPU_ENQUEUE, STREAM(4) },
	{ "cuMemPrefetchAsync_v2", GPU_ENQUEUE, STREAM(5) },
	{ "cuStreamWaitValue32_v2", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWaitValue64_v2", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWaitValue32", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWaitValue64", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWriteValue32", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWriteValue32_v2", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWriteValue64", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamWriteValue64_v2", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamBatchMemOp", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamBatchMemOp_v2", GPU_ENQUEUE, STREAM(1) },
	{ "cuStreamAddCallback", GPU_ENQUEUE, STREAM(1) },
	{ "cudaStreamAddCallback", GPU_ENQUEUE, STREAM(1) },
	{ "cuLaunchHostFunc", GPU_ENQUEUE, STREAM(1) },
	{ "cuLaunchHostFunc_v2", GPU_ENQUEUE, STREAM(1) },
	{ "cudaLaunchHostFunc", GPU_ENQUEUE, STREAM(1) },

	{ "cuEventRecord", GPU_RECORD_EVENT, SUBJECT(1), STREAM(2) },
	{ "cudaEventRecord", GPU_RECORD_EVENT, SUBJECT(1), STREAM(2) },
	{ "cuEventRecordWithFlags", GPU_RECORD_EVENT, SUBJECT(1), STREAM(2) },
	{ "cudaEventRecordWithFlags", GPU_RECORD_EVENT, SUBJECT(1), STREAM(2) },
	{ "cuCtxRecordEvent", GPU_RECORD_DEVICE, SUBJECT(2) },
	{ "cuStreamWaitEvent", GPU_AWAIT_EVENT, STREAM(1), SUBJECT(2) },
	{ "cudaStreamWaitEvent", GPU_AWAIT_EVENT, STREAM(1), SUBJECT(2) },
	{ "cuEventDestroy_v2", GPU_DESTROY_EVENT, SUBJECT(1) },
	{ "cudaEventDestroy", GPU_DESTROY_EVENT, SUBJECT(1) },
	{ "cuStreamDestroy_v2", GPU_DESTROY_STREAM, STREAM(1) },
	{ "cudaStreamDestroy", GPU_DESTROY_STREAM, STREAM(1) },

	{ "cuStreamBeginCapture", GPU_BEGIN_CAPTURE, STREAM(1) },
	{ "cuStreamBeginCapture_v2", GPU_BEGIN_CAPTURE, STREAM(1) },
	{ "cudaStreamBeginCapture", GPU_BEGIN_CAPTURE, STREAM(1) },
	{ "cuStreamBeginCaptureToGraph", GPU_BEGIN_CAPTURE, STREAM(1) },
	{ "cudaStreamBeginCaptureToGraph", GPU_BEGIN_CAPTURE, STREAM(1) },
	{ "cuStreamEndCapture", GPU_END_CAPTURE, STREAM(1) },
	{ "cudaStreamEndCapture", GPU_END_CAPTURE, STREAM(1) },

	{ "cuCtxSetCurrent", GPU_USE_DEVICE, SUBJECT(1) },
	{ "cuCtxPushCurrent_v2", GPU_USE_DEVICE, SUBJECT(1) },
	{ "cudaSetDevice", GPU_USE_DEVICE, SUBJECT(1) },

	{ "cuModuleGetFunction", LOOK_UP },
	{ "cuLibraryGetKernel", LOOK_UP },

	{ "cuMemAlloc_v2", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemAllocAsync", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemAllocFromPoolAsync", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemAllocManaged", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemAllocHost_v2", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemHostAlloc", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemCreate", GPU_ALLOCATE, SIZE(2) },
	{ "cudaMalloc", GPU_ALLOCATE, SIZE(2) },
	{ "cudaMallocAsync", GPU_ALLOCATE, SIZE(2) },
	{ "cudaMallocFromPoolAsync", GPU_ALLOCATE, SIZE(2) },
	{ "cudaMallocManaged", GPU_ALLOCATE, SIZE(2) },
	{ "cudaMallocHost", GPU_ALLOCATE, SIZE(2) },
	{ "cudaHostAlloc", GPU_ALLOCATE, SIZE(2) },
	{ "cuMemFree_v2", GPU_FREE },
	{ "cudaFree", GPU_FREE },

	{ "cuModuleLoad", GPU_LOAD },
	{ "cuModuleLoadData", GPU_LOAD },
	{ "cuModuleLoadDataEx", GPU_LOAD },
	{ "cuLibraryLoadData", GPU_LOAD },
	{ .name = NULL },
};

_Static_assert(ARRAY_SIZE(cuda_entries) <= CUDA_SIGNATURES, "a cookie has one byte for an entry");

static bool begins_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

const struct cuda_entry *cuda__find(const char *symbol, bool *per_thread)
{
	if (!begins_with(symbol, "cu") && !begins_with(symbol, "__cuda"))
		return NULL;
	for (const struct cuda_entry *entry = cuda_entries; entry->name; entry++) {
		const char *suffix;

		if (!begins_with(symbol, entry->name))
			continue;
		suffix = symbol + strlen(entry->name);
		*per_thread = !strcmp(suffix, "_ptsz") || !strcmp(suffix, "_ptds");
		if (*per_thread || !suffix[0])
			return entry;
	}
	return NULL;
}

bool cuda_entry__is_runtime(const struct cuda_entry *entry)
{
	return begins_with(entry->name, "cuda") || entry->name[0] == '_';
}

bool cuda__is_driver_file(const char *name)
{
	return begins_with(name, "libcuda.so");
}

bool cuda__is_own_code(const char *file_name, const char *symbol)
{
	return cuda__is_driver_file(file_name) || begins_with(file_name, "libcudart") ||
	       begins_with(symbol, "libcudart_static_") || begins_with(symbol, "__cudart") ||
	       cuda__find(symbol, &(bool){ false });
}
