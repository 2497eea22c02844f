#include "collect/tree.h"

struct node *tree__node(struct map *tree, struct stats *stats, const struct node *parent,
			struct row *row)
{
	const struct node_key key = { parent, row };
	const uint32_t depth = parent ? parent->depth + 1 : 0;
	struct node *node = row->latest_node;

	if (!node || node->key.parent != parent)
		node = map__get(tree, &key, sizeof(key));
	if (!node && depth < TREE_DEPTH_MAX && map__count(tree) < TREE_NODES_MAX &&
	    (node = map__add(tree, &key, sizeof(key), sizeof(*node))))
		*node = (struct node){ key, depth };
	if (!node && !stats->tree_pruned)
		stats__note(stats,
			    "the call tree ends at %d levels and %d branches; the tables are whole",
			    TREE_DEPTH_MAX, TREE_NODES_MAX);
	stats->tree_pruned |= !node;
	return row->latest_node = node;
}

static bool reset_node(void *value, void *context)
{
	struct node *node = value;

	node->counts = (struct counts){ 0 };
	return true;
}

void tree__reset(struct map *tree)
{
	map__filter(tree, reset_node, NULL);
}
