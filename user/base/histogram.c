/*
 * A process may have ten thousand rows, each with a histogram, so these are sparse: an array of
 * 32-bit words, sorted by bucket. A word holds a bucket's number in its top 12 bits, and 20 bits of
 * that bucket's count. A count that needs more goes on in the next words, the lowest bits first.
 */
#include "base/histogram.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"

#define BITS 6
#define BUCKETS (1U << BITS) /* in each octave */
#define DIGIT_BITS 20
#define DIGIT_MAX ((1U << DIGIT_BITS) - 1)
#define DIGITS_MAX 4 /* of a 64-bit count */

/* Octave 0 holds the values below BUCKETS, and octave n those from BUCKETS << (n - 1). */
static unsigned int number_of(uint64_t value)
{
	const int octave = value < BUCKETS ? 0 : 64 - BITS - __builtin_clzll(value);

	return octave * BUCKETS + (octave ? value >> (octave - 1) : value) % BUCKETS;
}

struct bucket bucket__at(unsigned int number)
{
	const unsigned int octave = number / BUCKETS, shift = octave ? octave - 1 : 0;
	const uint64_t low = (uint64_t)((octave ? BUCKETS : 0) + number % BUCKETS) << shift;

	return (struct bucket){ low, low + ((1ULL << shift) - 1), .number = number };
}

/* The words of one bucket. An empty bucket has none, and `first` is where they would go. */
struct slot {
	unsigned int number;
	uint32_t first;
	uint32_t length;
	uint64_t count;
};

static struct slot read_slot(const struct histogram *histogram, unsigned int number, uint32_t first)
{
	struct slot slot = { number, first };

	for (uint32_t at = first; at < histogram->used && slot.length < DIGITS_MAX &&
				  histogram->words[at] >> DIGIT_BITS == number;
	     at++)
		slot.count |= (uint64_t)(histogram->words[at] & DIGIT_MAX)
			      << DIGIT_BITS * slot.length++;
	return slot;
}

static struct slot find_slot(const struct histogram *histogram, unsigned int number)
{
	uint32_t low = 0, high = histogram->used;

	while (low < high) {
		const uint32_t middle = (low + high) / 2;

		if (histogram->words[middle] >> DIGIT_BITS < number)
			low = middle + 1;
		else
			high = middle;
	}
	return read_slot(histogram, number, low);
}

static bool reserve(struct histogram *histogram, uint32_t capacity)
{
	uint32_t *words = reallocarray(histogram->words, capacity, sizeof(*words));

	if (!words)
		return false;
	histogram->words = words;
	histogram->capacity = capacity;
	return true;
}

/* Fails only for a count that has grown, when out of memory. */
static bool write_slot(struct histogram *histogram, struct slot slot)
{
	const uint32_t length =
		slot.count ? (63 - __builtin_clzll(slot.count)) / DIGIT_BITS + 1 : 0;
	const uint32_t used = histogram->used - slot.length + length;

	if (used > histogram->capacity && !reserve(histogram, used + used / 8 + 4))
		return false;
	if (length != slot.length)
		memmove(histogram->words + slot.first + length,
			histogram->words + slot.first + slot.length,
			(used - slot.first - length) * sizeof(*histogram->words));
	histogram->used = used;
	for (uint32_t i = 0; i < length; i++, slot.count >>= DIGIT_BITS)
		histogram->words[slot.first + i] =
			slot.number << DIGIT_BITS | (slot.count & DIGIT_MAX);
	return true;
}

bool histogram__fill(struct histogram *histogram, uint64_t value, uint64_t count)
{
	struct slot slot = find_slot(histogram, number_of(value));

	add_to(&slot.count, count);
	if (!write_slot(histogram, slot))
		return false;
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
	struct slot slot;

	if (bucket->next >= histogram->used)
		return false;
	slot = read_slot(histogram, histogram->words[bucket->next] >> DIGIT_BITS, bucket->next);
	*bucket = bucket__at(slot.number);
	bucket->count = slot.count;
	bucket->next = slot.first + slot.length;
	return true;
}

/* Into an empty histogram. */
static bool copy_buckets(struct histogram *histogram, const struct histogram *other)
{
	if (!reserve(histogram, other->used))
		return false;
	memcpy(histogram->words, other->words, other->used * sizeof(*other->words));
	histogram->used = other->used;
	histogram->count = other->count;
	return true;
}

bool histogram__merge(struct histogram *histogram, const struct histogram *other)
{
	struct bucket bucket = { 0 };

	if (other->count)
		histogram->min = histogram->count ? MIN(histogram->min, other->min) : other->min;
	histogram->max = MAX(histogram->max, other->max);
	add_to(&histogram->sum, other->sum);
	if (!histogram->used && other->used)
		return copy_buckets(histogram, other);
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

void histogram__trim(struct histogram *histogram)
{
	reserve(histogram, MAX(histogram->used, 1));
}

void histogram__drain(struct histogram *histogram, unsigned int number, uint64_t count)
{
	struct slot slot = find_slot(histogram, number);

	count = MIN(count, slot.count);
	slot.count -= count;
	write_slot(histogram, slot);
	histogram->count -= MIN(count, histogram->count);
}

void histogram__remove(struct histogram *histogram, uint64_t value)
{
	const uint64_t count = histogram->count;

	histogram__drain(histogram, number_of(value), 1);
	if (histogram->count == count)
		return;
	histogram->sum -= MIN(value, histogram->sum);
	histogram__narrow(histogram);
}

void histogram__subtract(struct histogram *histogram, const struct histogram *part)
{
	for (struct bucket bucket = { 0 }; histogram__next(part, &bucket);)
		histogram__drain(histogram, bucket.number, bucket.count);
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
	free(histogram->words);
	*histogram = (struct histogram){ 0 };
}

void histogram__delete(struct histogram *histogram)
{
	if (histogram)
		histogram__free(histogram);
	free(histogram);
}
