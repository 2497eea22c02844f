/* The sampled profile: the wall time of each function that a sample of a stack has found. */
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
	char texts[];
};

struct profile {
	struct map functions;
	struct profile_counts all; /* of all stacks together: what shares are shares of */
	uint64_t stacks;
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
void profile__reset(struct profile *profile);
void profile__copy(const struct profile *profile, struct builder *builder);
void profile__free(struct profile *profile);
