#include "runtimes/torch/tensor.h"

/* In words from the rank, which five sizes, five strides and the storage's offset follow. */
#define ELEMENTS_AT 12

bool torch_tensor__is_class(const struct py_runtime *py, uint64_t type)
{
	return py_type__inherits(py, type, "torch._C.TensorBase") ||
	       py_type__inherits(py, type, "torch._C._TensorBase");
}

/*
 * The members before the rank differ between versions. The right place is the one where the sizes
 * multiply to the number of elements.
 */
struct size torch_tensor__shape(const __u64 words[TENSOR_WORDS])
{
	for (const __u64 *rank = words; rank + ELEMENTS_AT < words + TENSOR_WORDS; rank++) {
		struct size shape = { *rank <= SIZE_RANK_MAX ? *rank : 0 };

		for (unsigned int i = 0; i < shape.rank; i++)
			shape.extents[i] = rank[1 + i];
		if (size__total(&shape) && size__total(&shape) == rank[ELEMENTS_AT])
			return shape;
	}
	return (struct size){ 0 };
}
