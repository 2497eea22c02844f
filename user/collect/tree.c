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

void tree__reset(struct map *tree)
{
	map__for_each(struct node, node, tree)
		node->counts = (struct counts){ 0 };
}

/*
 * Adds a node to the snapshot's tree under `parent`, and returns the branch for its children. A
 * row that the tables do not show leaves its self time, and its callees, to its caller.
 */
static struct branch *copy_node(const struct observer *observers, struct builder *builder,
				struct map *branches, const struct node *node,
				struct branch *parent)
{
	struct counts counts;
	const uint64_t earlier_ns = builder__counts(builder, node, &node->counts, &counts);
	struct branch *branch;

	if (!builder__shown_row(builder, node->key.row)) {
		if (parent)
			parent->self_ns += counts.deferred_ns;
		return parent;
	}
	branch = snapshot__branch(builder->snapshot, branches, parent, row__name(node->key.row));
	if (!branch)
		return NULL;
	branch->calls += counts.calls;
	branch->total_ns += counts.total_ns;
	branch->self_ns += counts.self_ns;
	branch->cuda_wait_ns += counts.device.wait_ns;
	branch->open_calls += counts.open_calls;
	branch->open_ns += counts.open_ns;
	branch->earlier_ns += earlier_ns;
	branch->suspended_ns += counts.suspended_ns;
	observers__notify(observers, fill_branch, builder, node, branch);
	return branch;
}

void tree__copy(const struct map *tree, const struct observer *observers, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct map branches = { 0 };
	struct map indexes = { 0 }; /* of the branch for each node's children */

	map__for_each(const struct node, node, tree) {
		size_t *index = map__get_id(&indexes, (uintptr_t)node->key.parent);
		const struct branch *branch =
			copy_node(observers, builder, &branches, node,
				  index ? &snapshot->tree.items[*index] : NULL);

		if (!branch)
			continue;
		index = map__add_id(&indexes, (uintptr_t)node, sizeof(*index));
		if (snapshot__check(snapshot, index))
			*index = branch - snapshot->tree.items;
	}
	map__clear(&branches, free);
	map__clear(&indexes, free);
}
