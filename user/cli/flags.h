/* The flags, as one table that the parser and --help both read. */
#pragma once

#include <limits.h>

#include "cli/options.h"

#define FLAGS_MAX 32

struct flag {
	char letter; /* or 0 */
	const char *name;
	const char *argument; /* a|b|c also lists the valid values, in the order of their enum */
	const char *help;
	unsigned int actions; /* 1 << action, for each that the flag goes with */
	int (*parse)(const struct flag *flag, const char *text, void *out,
		     struct execprof_error *error);
	size_t member; /* the offset of `out` in struct options */
};

/* Ends in one without a name. */
extern const struct flag flags[FLAGS_MAX];

/* What getopt_long() returns for the flag. */
static inline int flag__key(const struct flag *flag)
{
	return flag->letter ?: UCHAR_MAX + 1 + (int)(flag - flags);
}

/* Fails if the flag has a list of valid values, and `text` is not in it. */
int flag__check_choice(const struct flag *flag, const char *text, struct execprof_error *error);
/* NULL if no flag has this key. */
const struct flag *flags__find(int key);
void flags__print_help(FILE *out);
