/* Durations in buckets 1/64 of a power of two wide: percentiles within 1%, in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed histogram is empty. Only buckets that are not empty take memory: see histogram.c. */
struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t min;
	uint64_t max;
	uint16_t *words;
	uint32_t used;
	uint32_t capacity;
};

struct bucket {
	uint64_t low, high; /* both are in it */
	uint64_t count;
	unsigned int number;	   /* buckets are numbered from 0, in the order of their values */
	uint32_t next, octave_end; /* where histogram__next() goes on */
};

/* These three return false when out of memory. */
bool histogram__add(struct histogram *histogram, uint64_t value);
/* Leaves the sum, min and max to the caller. */
bool histogram__fill(struct histogram *histogram, uint64_t value, uint64_t count);
bool histogram__merge(struct histogram *histogram, const struct histogram *other);
/* Takes out a value that was added. Like histogram__narrow(), it leaves min and max within 1%. */
void histogram__remove(struct histogram *histogram, uint64_t value);
/* The same for many. */
void histogram__subtract(struct histogram *histogram, const struct histogram *part);
/* Takes up to `count` values out of a bucket. Leaves the sum, min and max to the caller. */
void histogram__drain(struct histogram *histogram, unsigned int number, uint64_t count);
/* Once values have been taken out: moves min and max to the outermost buckets that are left. */
void histogram__narrow(struct histogram *histogram);
/* Gives back the memory of the buckets that are empty. */
void histogram__trim(struct histogram *histogram);

/* The bounds of the bucket with this number. */
struct bucket bucket__at(unsigned int number);
/* Moves on to the next bucket that is not empty. Start with a zeroed bucket. */
bool histogram__next(const struct histogram *histogram, struct bucket *bucket);
/* The smallest value that so many percent of the values do not exceed; 0 if there are none. */
uint64_t histogram__percentile(const struct histogram *histogram, unsigned int percent);
/* Exact if a bucket ends at `limit`. */
uint64_t histogram__count_up_to(const struct histogram *histogram, uint64_t limit);
/* The sample variance; 0 for fewer than two values. */
double histogram__variance(const struct histogram *histogram);
void histogram__free(struct histogram *histogram);
/* For a histogram on the heap, or NULL: frees the structure too. */
void histogram__delete(struct histogram *histogram);
