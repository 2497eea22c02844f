#include "collect/period.h"

#include <string.h>

#include "base/clock.h"

/* A varint has 7 bits of a number in each byte, the lowest first. The top bit says more follow. */
#define VARINT_BITS 7
#define VARINT_MORE 0x80

static void write_number(struct period *period, uint64_t number)
{
	struct baseline *to = period->to;

	do {
		uint8_t *byte = to->bytes.count < to->bytes.capacity
					? &to->bytes.items[to->bytes.count++]
					: array__add(&to->bytes);

		if (!byte) {
			period->incomplete = true;
			return;
		}
		*byte = number % VARINT_MORE | (number >= VARINT_MORE ? VARINT_MORE : 0);
	} while (number >>= VARINT_BITS);
}

static uint64_t read_number(const uint8_t **bytes)
{
	uint64_t number = 0;

	for (int shift = 0;; shift += VARINT_BITS) {
		const uint8_t byte = *(*bytes)++;

		number |= (uint64_t)(byte % VARINT_MORE) << shift;
		if (byte < VARINT_MORE)
			return number;
	}
}

/* False if there is no baseline to write to. */
static bool begin_record(struct period *period, uint64_t id)
{
	struct baseline_record *record = period->to ? array__add(&period->to->records) : NULL;

	if (record)
		*record = (struct baseline_record){ id, period->to->bytes.count };
	period->incomplete |= period->to && !record;
	return record;
}

static void write_record(struct period *period, uint64_t id, const char *value, size_t size)
{
	uint64_t word;

	if (!begin_record(period, id))
		return;
	for (size_t at = 0; at < size; at += sizeof(word)) {
		memcpy(&word, value + at, sizeof(word));
		write_number(period, word);
	}
}

static int by_id(const void *first, const void *second)
{
	const struct baseline_record *a = first, *b = second;

	return COMPARE(a->id, b->id);
}

/* The bytes that were recorded under this id at the start of the period, or NULL. */
static const uint8_t *find_record(const struct period *period, uint64_t id)
{
	const struct baseline *from = period->from;
	const struct baseline_record *record;

	if (!from || !from->records.count)
		return NULL;
	record = bsearch(&(struct baseline_record){ id }, from->records.items, from->records.count,
			 sizeof(*record), by_id);
	return record ? from->bytes.items + record->offset : NULL;
}

bool period__recall(struct period *period, uint64_t id, const void *value, void *earlier,
		    size_t size)
{
	const uint8_t *bytes = find_record(period, id);

	write_record(period, id, value, size);
	for (size_t at = 0; bytes && at < size; at += sizeof(uint64_t))
		memcpy((char *)earlier + at, &(uint64_t){ read_number(&bytes) }, sizeof(uint64_t));
	return bytes;
}

void period__clip(struct period *period, uint64_t id, void *counters, size_t size)
{
	const uint8_t *bytes = find_record(period, id);
	uint64_t *now = counters;

	write_record(period, id, counters, size);
	for (size_t i = 0; bytes && i < size / sizeof(*now); i++)
		now[i] = since(read_number(&bytes), now[i]);
}

/* Writes the sum; each bucket's count, and its distance from the bucket before; then a count of 0.
 */
static void write_histogram(struct period *period, const struct histogram *histogram)
{
	unsigned int number = 0;

	write_number(period, histogram->sum);
	for (struct bucket bucket = { 0 }; histogram__next(histogram, &bucket);) {
		write_number(period, bucket.count);
		write_number(period, bucket.number - number);
		number = bucket.number;
	}
	write_number(period, 0);
}

void period__clip_histogram(struct period *period, uint64_t id, struct histogram *histogram)
{
	const uint8_t *bytes = find_record(period, id);
	unsigned int number = 0;

	if (begin_record(period, id))
		write_histogram(period, histogram);
	if (!bytes)
		return;
	histogram->sum = since(read_number(&bytes), histogram->sum);
	for (uint64_t count; (count = read_number(&bytes));) {
		number += read_number(&bytes);
		histogram__drain(histogram, number, count);
	}
	histogram__narrow(histogram);
	histogram__trim(histogram);
}

void period__finish(struct period *period)
{
	if (period->to)
		array__sort(&period->to->records, by_id);
}

size_t baseline__size(const struct baseline *baseline)
{
	return baseline->bytes.count + baseline->records.count * sizeof(*baseline->records.items);
}

void baseline__free(struct baseline *baseline)
{
	array__free(&baseline->records);
	array__free(&baseline->bytes);
	*baseline = (struct baseline){ 0 };
}
