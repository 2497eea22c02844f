#include "tui/layout.h"

#include <curses.h>
#include <sys/param.h>

#include "base/text.h"

#define FIRST_WIDTH_MIN 22
#define FIRST_PERCENT_MIN 28 /* of a wide terminal */
#define LONG_FIRST_PERCENT_MIN 45
#define TEXT_WIDTH_MIN 16
#define DEPTH_MAX 63
#define BODY_LINES_MIN 3 /* which the header gives way to */

/* --- Columns --- */

int layout__sort_column(const struct layout *layout, const struct grid *grid)
{
	const char *title = layout->position->sort;
	const int chosen = title ? grid__find_column(grid, title) : -1;

	return chosen >= 0 || !grid->order ? chosen : grid__find_column(grid, grid->order);
}

static int least_width(const struct grid *grid, const struct grid_column *column)
{
	const int indent = column == grid->columns.items ? GRID_INDENT * MIN(grid->depth, 2) : 0;
	const int percent = grid->has_long_names ? LONG_FIRST_PERCENT_MIN : FIRST_PERCENT_MIN;
	const int first_width = MAX(FIRST_WIDTH_MIN, COLS * percent / 100);

	if (column->kind != AS_TEXT)
		return column->width;
	return MIN(MIN(column->width, MAX(COLS / 2, 1)),
		   column == grid->columns.items ? first_width + indent : TEXT_WIDTH_MIN);
}

/* What is left of the screen if all text is as narrow as it may be. One is for the sort's arrow. */
static int width_left(const struct grid *grid)
{
	int left = COLS + COLUMN_GAP - 1;

	array__for_each(column, &grid->columns)
		left -= column->width ? least_width(grid, column) + COLUMN_GAP : 0;
	return left;
}

/* Drops columns, the least useful first, until the rest fit. Text takes what room is left. */
static void fit_columns(const struct layout *layout, struct grid *grid)
{
	const int sorted = COLS < 2 * FIRST_WIDTH_MIN ? -1 : layout__sort_column(layout, grid);
	int left;

	while ((left = width_left(grid)) < 0) {
		struct grid_column *lowest = NULL;

		for (int index = 1; index < (int)grid->columns.count; index++) {
			struct grid_column *column = &grid->columns.items[index];

			if (column->width && index != sorted &&
			    (!lowest || column->rank < lowest->rank))
				lowest = column;
		}
		if (!lowest)
			break;
		lowest->width = 0;
	}
	array__for_each(column, &grid->columns) {
		const int least = least_width(grid, column);

		column->width = MIN(column->width, least + MAX(left, 0));
		left -= column->width - least;
	}
}

bool layout__has_title_in_heading(const struct grid *grid)
{
	return !strcmp(grid->columns.items->title, "name");
}

static void make_room_for_titles(const struct page *page)
{
	array__for_each(grid, &page->grids) {
		if ((*grid)->columns.count && layout__has_title_in_heading(*grid))
			(*grid)->columns.items->width =
				MAX((*grid)->columns.items->width, text__width((*grid)->title));
	}
	page__align(page);
}

/* --- Sorting, filtering and folding --- */

static void add_line(struct layout *layout, struct line line)
{
	struct line *slot = array__add(&layout->lines);

	if (slot)
		*slot = line;
}

struct ordering {
	struct layout *layout;
	const struct grid *grid;
	int column; /* to sort by, or -1 */
	bool inverted;
	size_t *sorted; /* rows: the children of each parent lie together, and the roots last */
	struct entry {
		size_t first_child; /* in `sorted` */
		size_t children;
		bool matches; /* the row or an ancestor passes the filter */
		bool wanted;  /* a descendant does */
	} * entries;	      /* by row, and one more for the parent of the roots */
};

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
				entry->children && map__get_id(&ordering->layout->folded,
							       ordering->grid->rows.items[row].id),
		};

		add_line(ordering->layout, line);
		if (!line.folded)
			add_children(ordering, entry, depth + 1, line.siblings_below);
	}
}

static void add_rows(struct layout *layout, const struct grid *grid)
{
	const size_t count = grid->rows.count;
	struct ordering ordering = {
		layout,
		grid,
		layout__sort_column(layout, grid),
		layout->position->inverted,
		calloc(count + 1, sizeof(*ordering.sorted)),
		calloc(count + 1, sizeof(*ordering.entries)),
	};

	if (ordering.sorted && ordering.entries) {
		const size_t kept = apply_filter(&ordering, layout->page.filter ?: "");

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

/* --- Lines --- */

static void add_paragraph(struct layout *layout, const struct grid *grid)
{
	const char *text = grid->title ?: "";
	size_t length;

	while ((length = text__fit(text, COLS))) {
		const char *space = text[length] ? memrchr(text, ' ', length) : NULL;

		length = space ? (size_t)(space - text) + 1 : length;
		add_line(layout, (struct line){ LINE_TEXT, grid, .text = text, length });
		text += length;
	}
}

/* Returns false if the filter leaves nothing of it. */
static bool add_grid(struct layout *layout, struct grid *grid)
{
	size_t before;

	fit_columns(layout, grid);
	if (!layout__has_title_in_heading(grid))
		add_line(layout, (struct line){ LINE_TITLE, grid });
	add_line(layout, (struct line){ LINE_HEADING, grid });
	before = layout->lines.count;
	add_rows(layout, grid);
	if (grid->left_out)
		add_line(layout, (struct line){ LINE_MORE, grid });
	return layout->lines.count > before;
}

static void add_lines(struct layout *layout)
{
	bool after_paragraph = false;

	layout->lines.count = 0;
	array__for_each(grid, &layout->page.grids) {
		const bool is_paragraph = !(*grid)->columns.count;
		const size_t before = layout->lines.count;

		if (before && !(is_paragraph && after_paragraph))
			add_line(layout, (struct line){ LINE_BLANK });
		if (is_paragraph)
			add_paragraph(layout, *grid);
		else if (!add_grid(layout, *grid))
			layout->lines.count = before;
		after_paragraph = is_paragraph;
	}
}

/* --- The cursor --- */

static uint64_t id_of(const struct line *line)
{
	return line->kind == LINE_ROW ? line->grid->rows.items[line->row].id : 0;
}

static bool can_rest_on(const struct layout *layout, int index)
{
	return index >= 0 && index < (int)layout->lines.count &&
	       layout->lines.items[index].kind >= LINE_ROW;
}

/* Moves the cursor to the nearest line that it can rest on: along `step`, or else the other way. */
static void settle_cursor(struct layout *layout, int step)
{
	struct position *position = layout->position;
	const int last = (int)layout->lines.count - 1;

	position->cursor = MAX(MIN(position->cursor, last), 0);
	for (int tries = 0; tries < 2; tries++, step = -step) {
		for (int index = position->cursor; index >= 0 && index <= last; index += step) {
			if (can_rest_on(layout, index)) {
				position->cursor = index;
				return;
			}
		}
	}
}

/* The headings above the cursor's line come into view with it. */
static void follow_cursor(struct layout *layout)
{
	struct position *position = layout->position;
	int first = position->cursor;

	while (first > 0 && !can_rest_on(layout, first - 1) &&
	       layout->lines.items[first - 1].kind != LINE_BLANK)
		first--;
	position->scroll = MAX(MIN(position->scroll, first), position->cursor + 1 - layout->height);
	position->scroll = MAX(MIN(position->scroll, (int)layout->lines.count - layout->height), 0);
}

const struct line *layout__cursor(const struct layout *layout)
{
	const int cursor = layout->position->cursor;

	return can_rest_on(layout, cursor) ? &layout->lines.items[cursor] : NULL;
}

const struct grid_row *layout__selected_row(const struct layout *layout)
{
	const struct line *line = layout__cursor(layout);

	return line && line->kind == LINE_ROW ? &line->grid->rows.items[line->row] : NULL;
}

/* A heading whose first row would be below the screen is not shown. */
int layout__visible(const struct layout *layout, const struct line **first)
{
	const int scroll = layout->position->scroll;
	int count = layout->height;

	while (count > 0 && !can_rest_on(layout, scroll + count - 1))
		count--;
	*first = count ? &layout->lines.items[scroll] : NULL;
	return count;
}

void layout__move_cursor(struct layout *layout, int lines)
{
	struct position *position = layout->position;

	position->moved = true;
	position->cursor += lines;
	settle_cursor(layout, lines < 0 ? -1 : 1);
	position->cursor_id = layout__cursor(layout) ? id_of(layout__cursor(layout)) : 0;
}

void layout__turn_page(struct layout *layout, int step)
{
	layout->position->scroll += step * layout->height;
	layout__move_cursor(layout, step * layout->height);
}

/* Goes by the columns of the grid that the cursor is in, or else of the first grid. */
void layout__move_sort(struct layout *layout, int step)
{
	const struct line *line =
		layout__selected_row(layout) ? layout__cursor(layout) : layout->lines.items;
	const struct grid *grid = layout->lines.count ? line->grid : NULL;

	for (int index = grid ? layout__sort_column(layout, grid) + step : -1;
	     index >= 0 && index < (int)grid->columns.count; index += step) {
		const struct grid_column *column = &grid->columns.items[index];

		if (column->width && column->kind != AS_PICTURE) {
			layout->position->sort = column->title;
			return;
		}
	}
}

static void set_folded(struct layout *layout, uint64_t id, bool folded)
{
	map__take_id(&layout->folded, id);
	if (folded)
		map__put_id(&layout->folded, id, layout);
}

void layout__fold(struct layout *layout, bool folded)
{
	const struct line *line = layout__cursor(layout);

	if (line && line->has_children)
		set_folded(layout, id_of(line), folded);
}

void layout__fold_all(struct layout *layout)
{
	bool any_open = false;

	array__for_each(line, &layout->lines)
		any_open |= line->has_children && !line->folded;
	array__for_each(grid, &layout->page.grids) {
		array__for_each(row, &(*grid)->rows)
			set_folded(layout, row->id, any_open && !row->depth);
	}
}

void layout__arrange(struct layout *layout, struct position *position)
{
	layout->position = position;
	layout->top = MAX(MIN(HEADER_LINES, LINES - 1 - BODY_LINES_MIN), 0);
	layout->height = MAX(LINES - 1 - layout->top, 1);
	make_room_for_titles(&layout->page);
	add_lines(layout);
	if (!position->moved && layout->page.focus) {
		position->cursor_id = layout->page.focus;
		position->moved = true;
	}
	array__for_each(line, &layout->lines) {
		if (position->cursor_id && id_of(line) == position->cursor_id)
			position->cursor = (int)(line - layout->lines.items);
	}
	position->cursor = position->moved ? position->cursor : 0;
	settle_cursor(layout, 1);
	follow_cursor(layout);
}
