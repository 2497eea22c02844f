/* How large an argument is: an integer, a length, or a tensor's shape. */
#pragma once

#include <stdint.h>

#define SIZE_RANK_MAX 5

struct size {
	unsigned int rank; /* 0 if unknown; an integer and a length have 1 */
	uint64_t extents[SIZE_RANK_MAX];
};

/* The product of the extents, or 0 if they are unknown. */
static inline uint64_t size__total(const struct size *size)
{
	uint64_t total = size->rank != 0;

	for (unsigned int i = 0; i < size->rank; i++)
		total *= size->extents[i];
	return total;
}
