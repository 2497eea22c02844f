/*
 * The largest of a series of values, over any period that ends now.
 *
 * A sum over a period is the difference of two sums, but a maximum cannot be had that way. So this
 * keeps each value that no later one has reached. Those fall with time, and the first of them in a
 * period is that period's peak. A value may be only an upper bound; if such a one comes first, the
 * period's peak is unknown.
 */
#pragma once

#include "collect/period.h"

#define PEAKS_MAX 64

/* A zeroed one is empty. */
struct peaks {
	uint64_t added; /* how many values have been */
	ARRAY(struct peak {
		uint64_t serial;
		uint64_t value;
		bool is_exact;
	})
	falling;
	bool incomplete; /* memory ran out */
};

/* Unless it `is_exact`, the true value is at most `value`. */
void peaks__add(struct peaks *peaks, uint64_t value, bool is_exact);
/* Gives the period's peak, which is 0 without any value. False, with 0, if it is unknown. */
bool peaks__in(const struct peaks *peaks, struct period *period, uint64_t *peak);
/* Forgets all values so far. It can still be used. */
void peaks__free(struct peaks *peaks);
