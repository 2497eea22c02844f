/* The names that come closest to one that matched nothing. */
#pragma once

#include <stddef.h>

#define SUGGESTIONS 3

/* Empty when zeroed. */
struct suggestions {
	size_t count;
	struct suggestion {
		int distance;
		char text[200];
	} best[SUGGESTIONS];
};

/* How many edits `name` is from matching `glob`, or -1 if it is nothing like it. */
int suggest__distance(const char *glob, const char *name);
void suggestions__offer(struct suggestions *suggestions, int distance, const char *text);
/* Writes "a, b or c". */
void suggestions__format(const struct suggestions *suggestions, char *out, size_t size);
