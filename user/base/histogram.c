#include "base/histogram.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/numbers.h"

#define BUCKETS HISTOGRAM_BUCKETS

/* Octave 0 holds the values below BUCKETS, and octave n those from BUCKETS << (n - 1). */
static unsigned int number_of(uint64_t value)
{
	const int octave = value < BUCKETS ? 0 : 64 - HISTOGRAM_BITS - __builtin_clzll(value);

	return octave * BUCKETS + (octave ? value >> (octave - 1) : value) % BUCKETS;
}

struct bucket bucket__at(unsigned int number)
{
	const unsigned int octave = number / BUCKETS, shift = octave ? octave - 1 : 0;
	const uint64_t low = (uint64_t)((octave ? BUCKETS : 0) + number % BUCKETS) << shift;

	return (struct bucket){ low, low + ((1ULL << shift) - 1), .next = number + 1 };
}

bool histogram__fill(struct histogram *histogram, uint64_t value, uint64_t count)
{
	const unsigned int number = number_of(value);
	uint64_t **counts = &histogram->octaves[number / BUCKETS];

	if (!*counts)
		*counts = calloc(BUCKETS, sizeof(**counts));
	if (!*counts)
		return false;
	add_to(&(*counts)[number % BUCKETS], count);
	add_to(&histogram->count, count);
	return true;
}

bool histogram__add(struct histogram *histogram, uint64_t value)
{
	if (!histogram__fill(histogram, value, 1))
		return false;
	histogram->sum += value;
	histogram->min = histogram->count > 1 ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
	return true;
}

bool histogram__next(const struct histogram *histogram, struct bucket *bucket)
{
	for (unsigned int at = bucket->next; at < HISTOGRAM_OCTAVES * BUCKETS; at++) {
		const uint64_t *counts = histogram->octaves[at / BUCKETS];

		if (!counts) {
			at |= BUCKETS - 1;
		} else if (counts[at % BUCKETS]) {
			*bucket = bucket__at(at);
			bucket->count = counts[at % BUCKETS];
			return true;
		}
	}
	return false;
}

bool histogram__merge(struct histogram *histogram, const struct histogram *other)
{
	struct bucket bucket = { 0 };

	if (other->count)
		histogram->min = histogram->count ? MIN(histogram->min, other->min) : other->min;
	histogram->max = MAX(histogram->max, other->max);
	add_to(&histogram->sum, other->sum);
	while (histogram__next(other, &bucket)) {
		if (!histogram__fill(histogram, bucket.low, bucket.count))
			return false;
	}
	return true;
}

/* What stands for the values in a bucket. */
static uint64_t middle_of(const struct histogram *histogram, const struct bucket *bucket)
{
	const uint64_t middle = bucket->low + (bucket->high - bucket->low + 1) / 2;

	return MIN(MAX(middle, histogram->min), histogram->max);
}

void histogram__narrow(struct histogram *histogram)
{
	struct bucket bucket = { 0 };
	uint64_t min = UINT64_MAX, max = 0;

	while (histogram__next(histogram, &bucket)) {
		max = histogram->count > 1 ? middle_of(histogram, &bucket) : histogram->sum;
		min = MIN(min, max);
	}
	histogram->min = MIN(min, max);
	histogram->max = max;
}

static void take_out(struct histogram *histogram, unsigned int number, uint64_t count)
{
	uint64_t *counts = histogram->octaves[number / BUCKETS];

	count = counts ? MIN(count, counts[number % BUCKETS]) : 0;
	if (count)
		counts[number % BUCKETS] -= count;
	histogram->count -= MIN(count, histogram->count);
}

void histogram__remove(struct histogram *histogram, uint64_t value)
{
	const uint64_t count = histogram->count;

	take_out(histogram, number_of(value), 1);
	if (histogram->count == count)
		return;
	histogram->sum -= MIN(value, histogram->sum);
	histogram__narrow(histogram);
}

void histogram__subtract(struct histogram *histogram, const struct histogram *part)
{
	for (struct bucket bucket = { 0 }; histogram__next(part, &bucket);)
		take_out(histogram, bucket.next - 1, bucket.count);
	histogram->sum -= MIN(part->sum, histogram->sum);
	histogram__narrow(histogram);
}

uint64_t histogram__percentile(const struct histogram *histogram, unsigned int percent)
{
	const uint64_t count = histogram->count;
	const uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;
	struct bucket bucket = { 0 };
	uint64_t seen = 0;

	while (rank < count && histogram__next(histogram, &bucket)) {
		seen += bucket.count;
		if (seen >= rank)
			return middle_of(histogram, &bucket);
	}
	return histogram->max;
}

uint64_t histogram__count_up_to(const struct histogram *histogram, uint64_t limit)
{
	struct bucket bucket = { 0 };
	uint64_t count = 0;

	while (histogram__next(histogram, &bucket) && bucket.high <= limit)
		count += bucket.count;
	return count;
}

double histogram__variance(const struct histogram *histogram)
{
	const double mean = ratio(histogram->sum, histogram->count);
	struct bucket bucket = { 0 };
	double squares = 0;

	while (histogram__next(histogram, &bucket)) {
		const double deviation = (double)middle_of(histogram, &bucket) - mean;

		squares += deviation * deviation * (double)bucket.count;
	}
	return histogram->count > 1 ? squares / (double)(histogram->count - 1) : 0;
}

void histogram__free(struct histogram *histogram)
{
	for (int octave = 0; octave < HISTOGRAM_OCTAVES; octave++)
		free(histogram->octaves[octave]);
	*histogram = (struct histogram){ 0 };
}

void histogram__delete(struct histogram *histogram)
{
	if (histogram)
		histogram__free(histogram);
	free(histogram);
}
