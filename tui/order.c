/* Which of a grid's rows are shown, and in what order: sorting, filtering and folding. */
#include <string.h>

#include "base/text.h"
#include "tui/state.h"

#define DEPTH_MAX 63

struct ordering {
	struct view *view;
	const struct grid *grid;
	int column; /* to sort by, or -1 */
	bool inverted;
	size_t *sorted; /* rows: the children of each parent lie together, and the roots last */
	struct entry {
		size_t first_child; /* in `sorted` */
		size_t children;
		bool matches; /* it does itself, or what it lies in does */
		bool wanted;  /* or what lies in it */
	} * entries;	      /* by row, and one more for the parent of the roots */
};

int order__column(const struct place *place, const struct grid *grid)
{
	const int chosen = place->sort ? grid__find_column(grid, place->sort) : -1;

	return chosen >= 0 || !grid->order ? chosen : grid__find_column(grid, grid->order);
}

static struct entry *parent_of(const struct ordering *ordering, size_t row)
{
	const size_t parent = ordering->grid->rows.items[row].parent;

	return &ordering->entries[parent == GRID_NO_PARENT ? ordering->grid->rows.count : parent];
}

/* Text goes from A to Z, and numbers from the largest down. */
static int by_parent_and_column(const void *first, const void *second, void *context)
{
	const size_t a = *(const size_t *)first, b = *(const size_t *)second;
	const struct ordering *ordering = context;
	const struct grid *grid = ordering->grid;
	int order = COMPARE(grid->rows.items[a].parent, grid->rows.items[b].parent);

	if (!order && ordering->column >= 0) {
		const struct cell *one = grid__at(grid, a, ordering->column);
		const struct cell *other = grid__at(grid, b, ordering->column);

		order = grid->columns.items[ordering->column].kind == AS_TEXT
				? text__compare(one->text, other->text)
				: COMPARE(other->value, one->value);
		order = ordering->inverted ? -order : order;
	}
	return order ?: COMPARE(a, b);
}

static bool matches(const struct grid *grid, size_t row, const char *filter)
{
	for (size_t column = 0; column < grid->columns.count; column++) {
		const char *text = grid__at(grid, row, column)->text;

		if (text && grid->columns.items[column].kind == AS_TEXT && strcasestr(text, filter))
			return true;
	}
	return !*filter;
}

/* Returns how many rows pass, which it leaves at the start of `sorted`. */
static size_t apply_filter(struct ordering *ordering, const char *filter)
{
	const size_t count = ordering->grid->rows.count;
	size_t kept = 0;

	for (size_t row = 0; row < count; row++)
		ordering->entries[row].matches =
			parent_of(ordering, row)->matches || matches(ordering->grid, row, filter);
	for (size_t row = count; row--;) {
		struct entry *entry = &ordering->entries[row];

		if (entry->matches || entry->wanted) {
			parent_of(ordering, row)->wanted = true;
			ordering->sorted[kept++] = row;
		}
	}
	return kept;
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static void add_children(const struct ordering *ordering, const struct entry *parent, int depth,
			 uint64_t siblings_below)
{
	for (size_t i = 0; i < parent->children && depth <= DEPTH_MAX; i++) {
		const size_t row = ordering->sorted[parent->first_child + i];
		const struct entry *entry = &ordering->entries[row];
		const struct line line = {
			.kind = LINE_ROW,
			.grid = ordering->grid,
			.row = row,
			.siblings_below = siblings_below | (uint64_t)(i + 1 < parent->children)
								   << depth,
			.has_children = entry->children,
			.folded =
				entry->children && map__get_id(&ordering->view->folded,
							       ordering->grid->rows.items[row].id),
		};
		struct line *slot = array__add(&ordering->view->lines);

		if (slot)
			*slot = line;
		if (!line.folded)
			add_children(ordering, entry, depth + 1, line.siblings_below);
	}
}

void order__add_rows(struct view *view, const struct grid *grid)
{
	const enum screen_id screen = view__screen(view);
	const struct place *place = &view->places[screen];
	const size_t count = grid->rows.count;
	struct ordering ordering = {
		view,
		grid,
		order__column(place, grid),
		place->inverted,
		calloc(count + 1, sizeof(*ordering.sorted)),
		calloc(count + 1, sizeof(*ordering.entries)),
	};

	if (ordering.sorted && ordering.entries) {
		const size_t kept = apply_filter(&ordering, screen < TABS ? view->filter : "");

		qsort_r(ordering.sorted, kept, sizeof(*ordering.sorted), by_parent_and_column,
			&ordering);
		for (size_t i = kept; i--;) {
			parent_of(&ordering, ordering.sorted[i])->first_child = i;
			parent_of(&ordering, ordering.sorted[i])->children++;
		}
		add_children(&ordering, &ordering.entries[count], 0, 0);
	}
	free(ordering.sorted);
	free(ordering.entries);
}
