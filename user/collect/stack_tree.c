#include "collect/stack_tree.h"

#include <sys/param.h>

#include "collect/profile.h"
#include "snapshot/stacks.h"

#define NODES_MAX 8192
#define PARTS_MAX 2000 /* a snapshot leaves out the nodes with less than one part of the time */
/* An evicted node's address is used again, so a period knows nodes by serials, with this bit. */
#define PERIOD_ID_BIT (1ULL << 63)

struct stack_node {
	struct stack_key {
		const struct stack_node *parent;
		const struct profile_function *function;
	} key;
	uint64_t serial;
	bool is_pruned;
	struct stack_times {
		uint64_t total_ns;
		uint64_t self_ns;
	} times;
};

/* A node has no more time than its parent, so no node outlives its parent. */
static void evict(struct stack_tree *tree, uint64_t limit_ns)
{
	for (; map__count(&tree->nodes) > NODES_MAX / 2; limit_ns *= 2) {
		map__for_each(struct stack_node, node, &tree->nodes) {
			if (node->times.total_ns <= limit_ns)
				free(map__take(&tree->nodes, &node->key, sizeof(node->key)));
		}
	}
}

void stack_tree__add(struct stack_tree *tree, struct profile_function *const *stack, size_t depth,
		     uint64_t ns)
{
	struct stack_node *node = NULL;

	if (map__count(&tree->nodes) + depth > NODES_MAX)
		evict(tree, MAX(ns / 16, 1));
	while (depth && stack[depth - 1]) {
		const struct stack_key key = { node, stack[--depth] };

		node = map__get(&tree->nodes, &key, sizeof(key));
		if (!node) {
			node = map__add(&tree->nodes, &key, sizeof(key), sizeof(*node));
			if (!node)
				return;
			*node = (struct stack_node){ key, ++tree->serial };
		}
		node->times.total_ns += ns;
		node->times.self_ns += depth ? 0 : ns;
	}
}

void stack_tree__prune(struct stack_tree *tree,
		       bool (*is_kept)(const struct profile_function *function))
{
	map__for_each(struct stack_node, node, &tree->nodes)
		node->is_pruned = !is_kept(node->key.function) ||
				  (node->key.parent && node->key.parent->is_pruned);
	map__for_each(struct stack_node, node, &tree->nodes) {
		if (node->is_pruned)
			free(map__take(&tree->nodes, &node->key, sizeof(node->key)));
	}
}

void stack_tree__copy(const struct stack_tree *tree, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct map known = { 0 };
	struct map indexes = { 0 }; /* of the frame for each node that is copied */

	map__for_each(const struct stack_node, node, &tree->nodes) {
		const struct profile_function *function = node->key.function;
		const size_t *parent = map__get_id(&indexes, (uintptr_t)node->key.parent);
		struct stack_times times = node->times;
		const struct stack_frame *frame;
		size_t *index;

		period__clip(&builder->period, node->serial | PERIOD_ID_BIT, &times, sizeof(times));
		if (times.total_ns <= snapshot->overview.sampled_ns / PARTS_MAX ||
		    (node->key.parent && !parent))
			continue;
		frame = stacks__add(snapshot, &known,
				    &(struct stack_frame){
					    .name = function->name,
					    .module = *function->module ? function->module : NULL,
					    .line = function->line,
					    .nested = parent,
					    .parent = parent ? *parent : 0,
					    .total_ns = times.total_ns,
					    .self_ns = times.self_ns,
				    });
		index = frame ? map__add_id(&indexes, (uintptr_t)node, sizeof(*index)) : NULL;
		if (snapshot__check(snapshot, index))
			*index = frame - snapshot->stacks.items;
	}
	map__clear(&known, free);
	map__clear(&indexes, free);
}

void stack_tree__clear(struct stack_tree *tree)
{
	map__clear(&tree->nodes, free);
}
