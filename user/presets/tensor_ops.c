#include "presets/tensor_ops.h"

#include <stddef.h>

const char *const tensor_ops_py[] = {
	"max.experimental.tensor:Tensor.to=tensor/to",
	"max.experimental.tensor:Tensor.cast=tensor/cast",
	"max.experimental.tensor:Tensor.from_dlpack=tensor/from_dlpack",
	NULL,
};

/* What Python calls, and not the operators beneath, which many others call too. */
const char *const tensor_ops_native[] = {
	"libtorch_python:torch::autograd::THPVariable_to=tensor/to",
	"libtorch_python:THPModule_fromDLPack=tensor/from_dlpack",
	NULL,
};
