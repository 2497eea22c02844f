#include "collect/histogram.h"

#include <sys/param.h>

#include "base/array.h"

#define BUCKETS (1U << HISTOGRAM_BITS)

/* Octave 0 holds the values below BUCKETS, and octave n those from BUCKETS << (n - 1). */
bool histogram__add(struct histogram *histogram, uint64_t value)
{
	const int octave = value < BUCKETS ? 0 : 64 - HISTOGRAM_BITS - __builtin_clzll(value);
	uint64_t **buckets = &histogram->octaves[octave];

	if (!*buckets)
		*buckets = calloc(BUCKETS, sizeof(**buckets));
	if (!*buckets)
		return false;
	(*buckets)[(octave ? value >> (octave - 1) : value) % BUCKETS]++;
	histogram->min = histogram->count++ ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
	return true;
}

static uint64_t bucket_middle(size_t octave, uint64_t bucket)
{
	if (!octave)
		return bucket;
	return ((BUCKETS + bucket) << (octave - 1)) + (1ULL << (octave - 1)) / 2;
}

uint64_t histogram__percentile(const struct histogram *histogram, unsigned int percent)
{
	const uint64_t rank = (histogram->count * percent + 99) / 100;
	uint64_t seen = 0;

	if (rank >= histogram->count)
		return histogram->max;
	for (size_t octave = 0; octave < ARRAY_SIZE(histogram->octaves); octave++) {
		for (uint64_t bucket = 0; histogram->octaves[octave] && bucket < BUCKETS;
		     bucket++) {
			seen += histogram->octaves[octave][bucket];
			if (seen >= rank)
				return MIN(MAX(bucket_middle(octave, bucket), histogram->min),
					   histogram->max);
		}
	}
	return histogram->max;
}

void histogram__free(struct histogram *histogram)
{
	for (size_t octave = 0; octave < ARRAY_SIZE(histogram->octaves); octave++)
		free(histogram->octaves[octave]);
}
