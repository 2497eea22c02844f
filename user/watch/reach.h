/* What a pipeline's code shows before it runs: where to watch, and what it may call from where. */
#pragma once

#include "python/stages.h"

/* How a call of a pipeline begins. */
struct way_in {
	uint64_t function; /* the outermost that is known for what it is */
	uint64_t code;	   /* and its code; 0 if there is none */
	uint64_t depth;	   /* from its frame to the slot of the innermost */
	struct map direct; /* a set of the names that the innermost loads */
	struct map nested; /* and of those in the pipeline's other functions that it can reach */
};

/* `name` is that of the request function. */
void way_in__read(struct way_in *way, const struct stages *stages, uint64_t type, const char *name);
void way_in__free(struct way_in *way);
/* The name that code must load to call a row's function, as far as the row tells. */
const char *label__key_name(const struct label *label);

/*
 * The code object that best stands for a stage, or 0. That is the outermost, since a stage includes
 * its decorators and hooks, unless the set `busy` has it. `object` is the part, or for a pipeline's
 * own function the pipeline's type.
 */
uint64_t stage_code__find(const struct stages *stages, const struct rule *rule, uint64_t object,
			  const struct map *busy);
