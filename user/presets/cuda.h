/* The CUDA entry points in which a thread can wait for the GPU. */
#pragma once

#include <stdbool.h>

enum cuda_layer {
	CUDA_NONE,
	CUDA_RUNTIME, /* cudart, shared or static */
	CUDA_DRIVER,  /* libcuda */
};

enum cuda_layer cuda__layer_of(const char *symbol);
bool cuda__is_driver_file(const char *name);
