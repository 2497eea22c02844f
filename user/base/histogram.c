/*
 * A process may have ten thousand rows, each with a histogram, so these are sparse. They are arrays
 * of 16-bit words, each of which has a 6-bit key above a 10-bit value:
 *
 *	octave | length    bucket | digit    bucket | digit ...    octave | length ...
 *
 * An octave that is in use has a heading, and then so many words for its buckets. A count over 1023
 * goes on in more words with the same key, the lowest digit first. All keys are in order.
 */
#include "base/histogram.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"

#define BITS 6
#define BUCKETS (1U << BITS) /* in each octave */
#define DIGIT_BITS 10
#define DIGIT_MAX ((1U << DIGIT_BITS) - 1)
#define KEY(word) ((unsigned int)(word) >> DIGIT_BITS)
#define VALUE(word) ((word)&DIGIT_MAX)
#define WORD(key, value) ((uint16_t)((key) << DIGIT_BITS | (value)))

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

/* The words of one bucket. Where it or its octave has none, the indexes are where they would go. */
struct slot {
	unsigned int number;
	uint32_t heading; /* of its octave */
	bool has_heading;
	uint32_t first;
	uint32_t length;
	uint64_t count;
};

/* The index just past an octave's words. */
static uint32_t end_of(const struct histogram *histogram, uint32_t heading)
{
	return heading + 1 + VALUE(histogram->words[heading]);
}

/* Adds up the digits from `first` on that have this key. Returns the index just past them. */
static uint32_t read_count(const uint16_t *words, uint32_t first, uint32_t end, unsigned int key,
			   uint64_t *count)
{
	uint32_t at = first;

	for (*count = 0; at < end && KEY(words[at]) == key; at++)
		*count |= (uint64_t)VALUE(words[at]) << DIGIT_BITS * (at - first);
	return at;
}

static struct slot find_slot(const struct histogram *histogram, unsigned int number)
{
	const unsigned int octave = number / BUCKETS, key = number % BUCKETS;
	const uint16_t *words = histogram->words;
	struct slot slot = { number };
	uint32_t end;

	while (slot.heading < histogram->used && KEY(words[slot.heading]) < octave)
		slot.heading = end_of(histogram, slot.heading);
	slot.has_heading = slot.heading < histogram->used && KEY(words[slot.heading]) == octave;
	slot.first = slot.heading + 1;
	if (!slot.has_heading)
		return slot;
	end = end_of(histogram, slot.heading);
	while (slot.first < end && KEY(words[slot.first]) < key)
		slot.first++;
	slot.length = read_count(words, slot.first, end, key, &slot.count) - slot.first;
	return slot;
}

static bool reserve(struct histogram *histogram, uint32_t capacity)
{
	uint16_t *words = reallocarray(histogram->words, capacity, sizeof(*words));

	if (!words)
		return false;
	histogram->words = words;
	histogram->capacity = capacity;
	return true;
}

/* Puts room for `added` words in the place of `removed` words. False when out of memory. */
static bool splice(struct histogram *histogram, uint32_t at, uint32_t removed, uint32_t added)
{
	const uint32_t used = histogram->used - removed + added;

	if (used > histogram->capacity && !reserve(histogram, used + used / 8 + 8))
		return false;
	if (added != removed)
		memmove(histogram->words + at + added, histogram->words + at + removed,
			(used - at - added) * sizeof(*histogram->words));
	histogram->used = used;
	return true;
}

/* Fails only for a count that has grown, when out of memory. */
static bool write_slot(struct histogram *histogram, struct slot slot)
{
	const uint32_t length =
		slot.count ? (63 - __builtin_clzll(slot.count)) / DIGIT_BITS + 1 : 0;

	if (!length && !slot.length)
		return true;
	if (!slot.has_heading) {
		if (!splice(histogram, slot.heading, 0, 1))
			return false;
		histogram->words[slot.heading] = WORD(slot.number / BUCKETS, 0);
	}
	if (!splice(histogram, slot.first, slot.length, length))
		return false;
	histogram->words[slot.heading] += length - slot.length;
	for (uint32_t i = 0; i < length; i++, slot.count >>= DIGIT_BITS)
		histogram->words[slot.first + i] = WORD(slot.number % BUCKETS, VALUE(slot.count));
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

/* Moves on like histogram__next(), but leaves the bucket's bounds as they were. */
static inline bool next_count(const struct histogram *histogram, struct bucket *bucket)
{
	const uint16_t *words = histogram->words;
	unsigned int octave = bucket->number / BUCKETS, key;

	for (; bucket->next == bucket->octave_end; bucket->next++) {
		if (bucket->next >= histogram->used)
			return false;
		octave = KEY(words[bucket->next]);
		bucket->octave_end = end_of(histogram, bucket->next);
	}
	key = KEY(words[bucket->next]);
	bucket->number = octave * BUCKETS + key;
	bucket->next = read_count(words, bucket->next, bucket->octave_end, key, &bucket->count);
	return true;
}

bool histogram__next(const struct histogram *histogram, struct bucket *bucket)
{
	struct bucket bounds;

	if (!next_count(histogram, bucket))
		return false;
	bounds = bucket__at(bucket->number);
	bucket->low = bounds.low;
	bucket->high = bounds.high;
	return true;
}

/* The destination must be empty. */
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

	while (rank < count && next_count(histogram, &bucket)) {
		seen += bucket.count;
		if (seen >= rank) {
			bucket = bucket__at(bucket.number);
			return middle_of(histogram, &bucket);
		}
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
