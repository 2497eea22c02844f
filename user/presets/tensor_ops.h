/* --tensor-ops: the functions that convert and move tensors, as patterns. Lists end in NULL. */
#pragma once

#define TENSOR_OPS_MODULE "max.experimental"

/* MAX's, for a process that has imported that module. */
extern const char *const tensor_ops_py[];
/* PyTorch's. */
extern const char *const tensor_ops_native[];
