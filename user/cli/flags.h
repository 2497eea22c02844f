/* The flags, as one table that the parser and --help both read. */
#pragma once

#include <limits.h>

#include "cli/options.h"

/* A flag that has a letter goes by that. */
enum {
	FLAG_FOLLOW = UCHAR_MAX + 1,
	FLAG_PY,
	FLAG_NATIVE,
	FLAG_PRESET,
	FLAG_TENSOR_OPS,
	FLAG_INSTRUCTIONS,
	FLAG_DUMP_TENSORS,
	FLAG_DUMP_LIMIT,
	FLAG_ENGINE,
	FLAG_CUDA,
	FLAG_BLOCKING,
	FLAG_SKIP,
	FLAG_LIST,
	FLAG_NO_TUI,
	FLAG_INTERVAL,
	FLAG_TRACE,
	FLAG_METRICS,
	FLAG_UNIT,
	FLAG_FORMAT,
	FLAG_NOTE,
	FLAG_FAIL_ABOVE,
	FLAG_SOURCE,
	FLAG_VERSION,
};

#define FLAGS_MAX 32

struct flag {
	int key;
	const char *name;
	const char
		*argument; /* a|b|c is also the list of valid values, in the order of their enum */
	const char *help;
	unsigned int actions; /* 1 << action, for each that it goes with */
};

/* Ends in one without a name. */
extern const struct flag flags[FLAGS_MAX];

/* NULL if there is none. */
const struct flag *flags__find(int key);
void flags__print_help(FILE *out);
