/* The tree of a PyTorch program's modules. There may be thousands, so each section selects some. */
#include "base/numbers.h"
#include "base/text.h"
#include "report/module_tree.h"
#include "report/page.h"
#include "report/tables.h"

#define COMPONENT_PREFIX "component/"
#define FOLDED_SHARE_MIN 0.05 /* that a module's omitted children need for a "more" line */

static const struct module_choice hot_paths = { .longest = 24, .share_min = 0.02, .hottest = 5 };
static const struct module_choice in_detail = { .longest = 10, .hottest = 3 };
static const struct module_choice in_full = { .longest = 1000, .hottest = 20 };

static void add_folded(const struct table *table, const struct module_tree *tree,
		       const struct module_node *node)
{
	if (ratio(node->folded_ns, tree->whole_ns) < FOLDED_SHARE_MIN)
		return;
	grid__row(table->grid, node->grid_row, "more", 0);
	grid__cell(table->grid, 0, "(%zu more)", node->folded);
	grid__text(table->grid, NULL);
	/* The sort key is 0, so that this line stays below the modules. */
	grid__cell(table->grid, 0, "%s%s", node->entry->row.settled.estimated ? "~" : "",
		   unit__format(table->page->unit, node->folded_ns));
}

/* Adds the lines for the folded children of each node that ends with this one. */
static void close_nodes(const struct table *table, const struct module_tree *tree,
			const struct module_node *node)
{
	for (; node; node = node->next_sibling ? NULL : node->parent)
		add_folded(table, tree, node);
}

/* Returns the id of the row with the most self time, or 0. */
static uint64_t add_tree(struct page *page, struct module_choice choice)
{
	struct module_tree tree;
	struct table table;
	uint64_t hottest = 0;

	if (!page->modules->tables[EXECPROF_MODULES].count)
		return 0;
	table = table__begin(page, EXECPROF_MODULES);
	table.grid->has_long_names = true;
	choice.filter = page->filter;
	table.grid->incomplete |= !module_tree__build(&tree, page->modules, &choice);
	for (struct module_node *node = tree.first; node; node = module_node__next(node)) {
		node->grid_row = table__add_row(
			&table, node->parent ? node->parent->grid_row : GRID_NO_PARENT,
			node->entry);
		if (!node->first_child)
			close_nodes(&table, &tree, node);
	}
	if (tree.hottest && !table.grid->incomplete)
		hottest = table.grid->rows.items[tree.hottest->grid_row].id;
	table.grid->left_out = tree.left_out;
	page__explain_omitted(page, table.grid, " module");
	free(tree.nodes);
	return hottest;
}

void section__hot_modules(struct page *page)
{
	add_tree(page, page->filter ? in_full : hot_paths);
}

void section__modules(struct page *page)
{
	add_tree(page, in_full);
}

/* Whether any module lies below this path. */
static bool has_parts(const struct page *page, const char *path, const char *pipeline)
{
	array__for_each(entry, &page->modules->tables[EXECPROF_MODULES]) {
		if (module_path__is_within(entry->row.name, path) &&
		    entry->row.name[strlen(path)] && !text__compare(entry->row.pipeline, pipeline))
			return true;
	}
	return false;
}

void section__modules_of(struct page *page, const struct snapshot_row *entry)
{
	const char *name = entry->row.name, *pipeline = entry->row.pipeline;
	struct module_choice choice = in_detail;
	char path[SNAPSHOT_TEXT_MAX];
	char *method;

	if (entry->table != EXECPROF_MODULES && !text__begins(name, COMPONENT_PREFIX))
		return;
	snprintf(path, sizeof(path), "%s",
		 entry->table == EXECPROF_MODULES ? name : name + strlen(COMPONENT_PREFIX));
	/* The modules that component/vae.decode calls are vae's. */
	method = entry->table == EXECPROF_MODULES ? NULL : strrchr(path, '.');
	if (method && !has_parts(page, path, pipeline))
		*method = '\0';
	if (!has_parts(page, path, pipeline))
		return;
	choice.under = path;
	choice.pipeline = pipeline;
	page->focus = add_tree(page, choice);
}
