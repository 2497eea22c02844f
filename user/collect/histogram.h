/* Durations in buckets 1/64 of a power of two wide: percentiles within 1%, in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HISTOGRAM_BITS 6

/* A zeroed histogram is empty. */
struct histogram {
	uint64_t count;
	uint64_t min;
	uint64_t max;
	uint64_t *octaves[64 - HISTOGRAM_BITS + 1]; /* allocated when first used */
};

/* False, with nothing added, when out of memory. */
bool histogram__add(struct histogram *histogram, uint64_t value);
/* The smallest value that so many percent of the values do not exceed; 0 if there are none. */
uint64_t histogram__percentile(const struct histogram *histogram, unsigned int percent);
void histogram__free(struct histogram *histogram);
