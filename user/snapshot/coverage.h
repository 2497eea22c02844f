/* A row's coverage, as the word that reports have. docs/reading-a-report.md explains each. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool coverage__is_exact(const char *coverage)
{
	return !strcmp(coverage, "exact");
}

/* Returns the worse of two words, whichever comes first. NULL is better than any word. */
const char *coverage__worse(const char *a, const char *b);
