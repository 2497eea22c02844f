/*
 * Chooses which modules to show, and arranges them as a tree. A module's parent is the nearest one
 * whose path begins its own: Net for Net.blocks.5, since a container such as Net.blocks has no row.
 */
#pragma once

#include "snapshot/snapshot.h"

/* Which modules to show. Each brings its ancestors along. Shares are of all that is in scope. */
struct module_choice {
	size_t longest;	  /* how many to choose by total time */
	double share_min; /* the share that those need */
	size_t hottest;	  /* how many more to choose by self time */

	const char *under;    /* the path of the only subtree that is in scope, or NULL */
	const char *pipeline; /* of that subtree */
	const char *filter;   /* text that they must hold, or NULL */
};

struct module_node {
	const struct snapshot_row *entry;
	struct module_node *parent;
	uint64_t weight_ns; /* its time, or a descendant's if that is more */
	bool in_scope;

	bool chosen;
	struct module_node *first_child, *next_sibling; /* among the chosen, the longest first */
	size_t folded;					/* the children that are not chosen */
	uint64_t folded_ns;
	size_t grid_row; /* for the caller's use */
};

struct module_tree {
	struct module_node *nodes;   /* one for each row of the table */
	struct module_node *first;   /* of the roots */
	struct module_node *hottest; /* with the most self time; NULL if none is in scope */
	uint64_t whole_ns;
	size_t left_out; /* in scope, and not chosen */
};

/* False when out of memory. Either way, the caller frees `nodes`. */
bool module_tree__build(struct module_tree *tree, const struct execprof_snapshot *snapshot,
			const struct module_choice *choice);
/* The next chosen node, depth first; or NULL. */
struct module_node *module_node__next(const struct module_node *node);
/* Whether the path is `top` or lies under it. */
bool module_path__is_within(const char *path, const char *top);
