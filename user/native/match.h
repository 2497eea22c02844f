/* Whether a --native pattern names a symbol, at a speed fit for the million symbols of PyTorch. */
#pragma once

#include "presets/pattern.h"
#include "target/symbols.h"

/* A pattern, applied to one file. */
struct native_matcher {
	struct pattern *pattern;
	char word[64];	      /* a part of the pattern that a matching mangled name must contain */
	int near_match_tries; /* how many more names may be demangled just to suggest them */
};

void native_matcher__init(struct native_matcher *matcher, struct pattern *pattern);
/* On a match, writes the spelling that matched: qualified name, signature or symbol. */
bool native_matcher__match(struct native_matcher *matcher, const char *symbol,
			   char spelling[SYMBOL_NAME_MAX]);
