/* The call tree: a node for each way in which a row is reached. */
#pragma once

#include "collect/builder.h"
#include "collect/observer.h"

#define TREE_DEPTH_MAX 32
#define TREE_NODES_MAX 16384

struct node {
	struct node_key {
		const struct node *parent;
		const struct row *row;
	} key;
	uint32_t depth;
	struct counts counts;
};

/* `tree` holds parents before their children. NULL, with a note, beyond the limits. */
struct node *tree__node(struct map *tree, struct stats *stats, const struct node *parent,
			struct row *row);
void tree__reset(struct map *tree);
/* The builder must have the tables already. */
void tree__copy(const struct map *tree, const struct observer *observers, struct builder *builder);
