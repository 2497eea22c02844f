#include "report/module_tree.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"

#define HOT_SHARE_MIN 0.01 /* of self time, for all but the hottest */

bool module_path__is_within(const char *path, const char *top)
{
	const size_t length = strlen(top);

	return !strncmp(path, top, length) && (!path[length] || path[length] == '.');
}

static bool is_in_subtree(const struct execprof_row *row, const struct module_choice *choice)
{
	return !choice->under || (module_path__is_within(row->name, choice->under) &&
				  !text__compare(row->pipeline, choice->pipeline));
}

static bool passes_filter(const struct execprof_row *row, const char *filter)
{
	return !filter || strcasestr(row->name, filter) || strcasestr(row->coverage, filter) ||
	       (row->pipeline && strcasestr(row->pipeline, filter));
}

static const struct snapshot_row *find_parent(const struct execprof_snapshot *snapshot,
					      const struct snapshot_row *entry)
{
	const struct snapshot_row *parent = NULL;
	char path[SNAPSHOT_TEXT_MAX], *dot;

	snprintf(path, sizeof(path), "%s", entry->row.name);
	while (!parent && (dot = strrchr(path, '.'))) {
		*dot = '\0';
		parent = snapshot__find(
			snapshot, (struct row_name){ path, entry->row.pipeline, EXECPROF_MODULES });
	}
	return parent;
}

/* Fills `order` with the nodes of the subtree, and returns how many there are. */
static size_t link_parents(struct module_tree *tree, const struct execprof_snapshot *snapshot,
			   const struct module_choice *choice, struct module_node **order)
{
	const struct snapshot_row *table = snapshot->tables[EXECPROF_MODULES].items;
	size_t count = 0;

	array__for_each(entry, &snapshot->tables[EXECPROF_MODULES]) {
		struct module_node *node = &tree->nodes[entry - table];
		const struct snapshot_row *parent;

		node->entry = entry;
		if (!is_in_subtree(&entry->row, choice))
			continue;
		parent = find_parent(snapshot, entry);
		if (parent && is_in_subtree(&parent->row, choice))
			node->parent = &tree->nodes[parent - table];
		node->in_scope = passes_filter(&entry->row, choice->filter);
		order[count++] = node;
	}
	return count;
}

static void propagate_time(struct module_node *node)
{
	uint64_t ns = row__settled_ns(&node->entry->row);

	add_to(&ns, node->entry->row.open_ns);
	for (; node && node->weight_ns < ns; node = node->parent)
		node->weight_ns = ns;
}

/* Ties go by address, which is the order of the table. */
static int by_weight(const void *first, const void *second)
{
	const struct module_node *a = *(struct module_node *const *)first;
	const struct module_node *b = *(struct module_node *const *)second;

	return COMPARE(b->weight_ns, a->weight_ns) ?: COMPARE(a, b);
}

static void choose(struct module_node *node)
{
	for (; node && !node->chosen; node = node->parent)
		node->chosen = true;
}

static void choose_longest(const struct module_tree *tree, const struct module_choice *choice,
			   struct module_node **order, size_t count)
{
	for (size_t i = 0, chosen = 0; i < count && chosen < choice->longest; i++) {
		struct module_node *node = order[i];

		if (node->in_scope && (!node->parent || ratio(node->weight_ns, tree->whole_ns) >=
								choice->share_min)) {
			choose(node);
			chosen++;
		}
	}
}

static uint64_t self_ns(const struct module_node *node)
{
	return snapshot_row__settled_self_ns(node->entry);
}

static bool is_hotter(const struct module_node *a, const struct module_node *b)
{
	return (COMPARE(self_ns(a), self_ns(b)) ?: COMPARE(b, a)) > 0;
}

/* One slow layer among many like it may be far down the order of totals. */
static void choose_hottest(struct module_tree *tree, const struct module_choice *choice,
			   struct module_node **order, size_t count)
{
	const struct module_node *last = NULL;

	for (size_t round = 0; round < choice->hottest; round++) {
		struct module_node *next = NULL;

		for (size_t i = 0; i < count; i++) {
			if (order[i]->in_scope && (!last || is_hotter(last, order[i])) &&
			    (!next || is_hotter(order[i], next)))
				next = order[i];
		}
		if (!next || (last && ratio(self_ns(next), tree->whole_ns) < HOT_SHARE_MIN))
			return;
		choose(next);
		tree->hottest = tree->hottest ?: next;
		last = next;
	}
}

static void link_chosen(struct module_tree *tree, struct module_node **order, size_t count)
{
	for (size_t i = count; i--;) {
		struct module_node *node = order[i], *parent = node->parent;
		struct module_node **first = parent ? &parent->first_child : &tree->first;

		if (node->chosen) {
			node->next_sibling = *first;
			*first = node;
		} else if (node->in_scope) {
			tree->left_out++;
			if (parent) {
				parent->folded++;
				add_to(&parent->folded_ns, row__settled_ns(&node->entry->row));
			}
		}
	}
}

bool module_tree__build(struct module_tree *tree, const struct execprof_snapshot *snapshot,
			const struct module_choice *choice)
{
	size_t count = snapshot->tables[EXECPROF_MODULES].count;
	struct module_node **order = calloc(count + 1, sizeof(*order));

	*tree = (struct module_tree){ calloc(count + 1, sizeof(*tree->nodes)) };
	if (!order || !tree->nodes) {
		free((void *)order);
		return false;
	}
	count = link_parents(tree, snapshot, choice, order);
	for (size_t i = 0; i < count; i++)
		propagate_time(order[i]);
	for (size_t i = 0; i < count; i++)
		add_to(&tree->whole_ns, order[i]->parent ? 0 : order[i]->weight_ns);
	qsort((void *)order, count, sizeof(*order), by_weight);
	choose_longest(tree, choice, order, count);
	choose_hottest(tree, choice, order, count);
	link_chosen(tree, order, count);
	free((void *)order);
	return true;
}

struct module_node *module_node__next(const struct module_node *node)
{
	if (node->first_child)
		return node->first_child;
	while (node && !node->next_sibling)
		node = node->parent;
	return node ? node->next_sibling : NULL;
}
