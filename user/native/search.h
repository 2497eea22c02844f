/* Going through the symbols of one file, for the user's patterns, CUDA and the runtimes. */
#pragma once

#include "native/match.h"
#include "native/native.h"

/* One function may have many symbols, and is planned once for each of these. */
enum purpose {
	FOR_PATTERN,
	FOR_CUDA,
	FOR_UNWINDING,
	FOR_RUNTIME,
};

struct search {
	struct native *native;
	struct native_plan plan;
	struct native_plan unwinders;
	bool wants_cudart;

	struct binary *symbols; /* the file itself, or its debug file */
	enum symbol_scope scope;
	ARRAY(struct native_matcher) matchers;
	ARRAY(struct late_symbol) per_thread;
	struct map pipelines; /* of halide_symbols.c, by name */
	struct map taken;
};

/* Fills in the plans, of which the caller has set the file and its place. */
void search__run(struct search *search, struct file_cache *cache);

/* --- For the runtimes' parts of a search --- */

/* Whether this is the first symbol of its function to be taken for this purpose. */
bool search__take(struct search *search, const struct symbol *symbol, enum purpose purpose);
/* Says where the label's function is, or else the obstacle. Returns whether there is none. */
bool search__record(struct search *search, struct label *label, const char *name,
		    const char *obstacle);
/* Both plans a function and records it. `label` may be NULL. */
bool search__trace(struct search *search, const struct symbol *symbol, struct label *label,
		   const char *name);

void executorch__visit(struct search *search, const struct symbol *symbol);
void halide__visit(struct search *search, const struct symbol *symbol);
/* After the last symbol. */
void halide__find_pipelines(struct search *search);
