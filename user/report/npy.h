/* NumPy's .npy format, version 1. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define NPY_DIMENSIONS_MAX 16

/* The caller vouches that the sizes and strides stay within the data. */
struct npy_array {
	const char *descr; /* NULL for bfloat16, which is widened to float32 */
	size_t item_bytes;
	const void *data;
	size_t dimensions;
	const int32_t *sizes;
	const int32_t *strides; /* in items */
};

/* Writes the items in row-major order, whatever their order in memory. */
void npy__write(const struct npy_array *array, FILE *out);
