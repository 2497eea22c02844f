/*
 * The sampled stacks as a tree, with one node for each path of functions.
 *
 * A program can have any number of paths, and its imports alone would fill a table before its work
 * begins. So when the tree is full, the nodes with the least time are evicted. Their time stays in
 * their parent's total, and never counts as its self time. An evicted path that turns up again
 * starts from zero, so a node's times can be too low, but not too high.
 */
#pragma once

#include "collect/builder.h"

struct profile_function;

/* A zeroed tree is empty. */
struct stack_tree {
	struct map nodes; /* each after its parent */
	uint64_t serial;  /* of the latest node */
};

/* Adds time to a stack, given innermost first. The path ends at the outermost entry that is NULL.
 */
void stack_tree__add(struct stack_tree *tree, struct profile_function *const *stack, size_t depth,
		     uint64_t ns);
/* Evicts the nodes of the functions that are not kept, and all below those. */
void stack_tree__prune(struct stack_tree *tree,
		       bool (*is_kept)(const struct profile_function *function));
/* Copies the nodes that have a noticeable share of the snapshot's sampled time. */
void stack_tree__copy(const struct stack_tree *tree, struct builder *builder);
void stack_tree__clear(struct stack_tree *tree);
