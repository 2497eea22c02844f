#include "base/array.h"

#include <string.h>

void *array__grow(void *items, size_t *count, size_t *capacity, size_t item_size)
{
	char *base;

	memcpy(&base, items, sizeof(base));
	if (*count == *capacity) {
		size_t larger = *capacity ? *capacity * 2 : 8;

		base = reallocarray(base, larger, item_size);
		if (!base)
			return NULL;
		memcpy(items, &base, sizeof(base));
		*capacity = larger;
	}
	return memset(base + (*count)++ * item_size, 0, item_size);
}
