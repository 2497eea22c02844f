/*
 * The sampled profile: the wall time of each function that a sample of a stack has found.
 *
 * A service that loads models, or generates code, has new functions for as long as it runs. So when
 * the table is nearly full, it forgets those that have neither run lately nor taken much time.
 * Their time stays in the whole and in their callers' totals.
 */
#pragma once

#include "collect/stack_tree.h"

#define PROFILE_FUNCTIONS_MAX 8192

struct profile_counts {
	uint64_t samples;    /* in which the function was anywhere on the stack */
	uint64_t total_ns;   /* the time that those stand for */
	uint64_t self_ns;    /* the same, for samples in which it was innermost */
	uint64_t between_ns; /* the part of total_ns at which no request was open */
};

/* The texts are the target's, and not yet escaped. */
struct profile_function {
	const char *name;   /* qualified */
	const char *module; /* empty if unknown, like the file */
	const char *file;
	uint32_t line; /* where it is defined */
	struct profile_counts counts;
	uint64_t stack; /* the latest stack that counted it, so recursion counts once */
	uint64_t serial;
	bool is_pinned; /* something keeps a pointer to it for good, so it is never forgotten */
	bool is_held;	/* the same, for the next profile__evict() only */
	char texts[];
};

struct profile {
	struct map functions;
	struct profile_counts all; /* of all stacks together: what shares are shares of */
	uint64_t stacks;
	uint64_t serial;	 /* of the latest function */
	uint64_t evicted_serial; /* the same, at the latest eviction */
	struct stack_tree tree;
};

/* NULL, with a note, when there is no room for another. */
struct profile_function *profile__function(struct profile *profile, struct stats *stats,
					   const struct profile_function *like);
/* Counts so many samples of one stack, given innermost first. Any of its entries may be NULL. */
void profile__add(struct profile *profile, struct profile_function *const *stack, size_t depth,
		  uint64_t samples, uint64_t ns);
/* So much of the time that was counted for this stack lay between requests. */
void profile__add_between(struct profile *profile, struct profile_function *const *stack,
			  size_t depth, uint64_t ns);
bool profile__is_crowded(const struct profile *profile);
/* Frees functions to make room. Only pointers to those that are pinned or held stay valid. */
void profile__evict(struct profile *profile, struct stats *stats);
void profile__reset(struct profile *profile);
void profile__copy(const struct profile *profile, struct builder *builder);
void profile__free(struct profile *profile);
