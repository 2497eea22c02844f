/* The shape of a torch.Tensor, from a copy of part of its TensorImpl. */
#pragma once

#include <stdbool.h>

#include "collect/size.h"
#include "cpython/object.h"
#include "protocol.h"

bool torch_tensor__is_class(const struct py_runtime *py, uint64_t type);
/* Unknown for a tensor without dimensions, or with more than SIZE_RANK_MAX. */
struct size torch_tensor__shape(const __u64 words[TENSOR_WORDS]);
