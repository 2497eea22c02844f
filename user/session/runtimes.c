#include "session/runtimes.h"

#include "runtimes/cuda/cuda.h"
#include "runtimes/executorch/executorch.h"
#include "runtimes/halide/halide.h"

const struct runtime_ops *const all_runtimes[] = {
	&executorch_runtime,
	&halide_runtime,
	&cuda_runtime,
	NULL,
};
