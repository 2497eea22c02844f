#include "presets/cuda.h"

#include <string.h>

#include "base/array.h"

/*
 * Each may also exist with the suffix of a per-thread default stream. The asynchronous copies are
 * here because they block on pageable memory: that is where PyTorch's .item() and .cpu() wait.
 */
static const char *const waits[] = {
	"cudaDeviceSynchronize",
	"cudaStreamSynchronize",
	"cudaEventSynchronize",
	"cudaMemcpy",
	"cudaMemcpy2D",
	"cudaMemcpy3D",
	"cudaMemcpyPeer",
	"cudaMemcpyFromSymbol",
	"cudaMemcpyToSymbol",
	"cudaMemcpyAsync",

	"cuCtxSynchronize",
	"cuCtxSynchronize_v2",
	"cuStreamSynchronize",
	"cuEventSynchronize",
	"cuMemcpy",
	"cuMemcpyDtoH_v2",
	"cuMemcpyHtoD_v2",
	"cuMemcpyDtoD_v2",
	"cuMemcpy2D_v2",
	"cuMemcpy2DUnaligned_v2",
	"cuMemcpy3D_v2",
	"cuMemcpyPeer",
	"cuMemcpyAsync",
	"cuMemcpyDtoHAsync_v2",
	"cuMemcpyHtoDAsync_v2",
};

enum cuda_layer cuda__layer_of(const char *symbol)
{
	if (symbol[0] != 'c' || symbol[1] != 'u')
		return CUDA_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		const size_t length = strlen(waits[i]);

		if (!strncmp(symbol, waits[i], length) &&
		    (!symbol[length] || !strcmp(symbol + length, "_ptsz") ||
		     !strcmp(symbol + length, "_ptds")))
			return strncmp(symbol, "cuda", 4) ? CUDA_DRIVER : CUDA_RUNTIME;
	}
	return CUDA_NONE;
}

bool cuda__is_driver_file(const char *name)
{
	return !strncmp(name, "libcuda.so", strlen("libcuda.so"));
}
