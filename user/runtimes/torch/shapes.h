/* The types and shapes that Dynamo has worked out for the values in a graph. */
#pragma once

#include "cpython/object.h"

/*
 * Describes a tensor as f32[s77, 3], or a symbolic number as Sym(2*s77), as PyTorch's readable
 * graphs do. False for any other object. It reads none of a tensor's data.
 */
bool torch_shape__describe(const struct py_runtime *py, uint64_t value, char *out, size_t size);
