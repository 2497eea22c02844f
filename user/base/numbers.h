/* Arithmetic that stays sane on numbers from a file, which may be anything. */
#pragma once

#include <stdint.h>

/* Stops at the largest number that a report can hold. */
static inline void add_to(uint64_t *sum, uint64_t part)
{
	if (__builtin_add_overflow(*sum, part, sum) || *sum > INT64_MAX)
		*sum = INT64_MAX;
}

/* 0 where there is nothing to divide by. */
static inline double ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
