/* Turns the page into lines that fit the terminal, and keeps the cursor on one of them. */
#include <curses.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "tui/state.h"

#define FIRST_WIDTH_MIN 22
#define FIRST_PERCENT_MIN 28 /* of a wide terminal */
#define LONG_FIRST_PERCENT_MIN 45
#define TEXT_WIDTH_MIN 16
#define BODY_LINES_MIN 3 /* which the header gives way to */

/* --- Columns --- */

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
static int spare_width(const struct grid *grid)
{
	int spare = COLS + COLUMN_GAP - 1;

	array__for_each(column, &grid->columns)
		spare -= column->width ? least_width(grid, column) + COLUMN_GAP : 0;
	return spare;
}

/* Drops columns, the least useful first, until the rest fit. Text takes what room is left. */
static void fit_columns(struct grid *grid, const struct place *place)
{
	const int sorted = COLS < 2 * FIRST_WIDTH_MIN ? -1 : order__column(place, grid);
	int spare;

	while ((spare = spare_width(grid)) < 0) {
		struct grid_column *weakest = NULL;

		for (int index = 1; index < (int)grid->columns.count; index++) {
			struct grid_column *column = &grid->columns.items[index];

			if (column->width && index != sorted &&
			    (!weakest || column->rank < weakest->rank))
				weakest = column;
		}
		if (!weakest)
			break;
		weakest->width = 0;
	}
	array__for_each(column, &grid->columns) {
		const int least = least_width(grid, column);

		column->width = MIN(column->width, least + MAX(spare, 0));
		spare -= column->width - least;
	}
}

/* Such a grid has its title in the place of its first column's. */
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

/* --- Lines --- */

static void add_line(struct view *view, struct line line)
{
	struct line *slot = array__add(&view->lines);

	if (slot)
		*slot = line;
}

static void add_paragraph(struct view *view, const struct grid *grid)
{
	const char *text = grid->title ?: "";
	size_t length;

	while ((length = text__fit(text, COLS))) {
		const char *space = text[length] ? memrchr(text, ' ', length) : NULL;

		length = space ? (size_t)(space - text) + 1 : length;
		add_line(view, (struct line){ LINE_TEXT, grid, .text = text, length });
		text += length;
	}
}

/* Returns false if the filter leaves nothing of it. */
static bool add_grid(struct view *view, struct grid *grid)
{
	size_t before;

	fit_columns(grid, &view->places[view__screen(view)]);
	if (!layout__has_title_in_heading(grid))
		add_line(view, (struct line){ LINE_TITLE, grid });
	add_line(view, (struct line){ LINE_HEADING, grid });
	before = view->lines.count;
	order__add_rows(view, grid);
	if (grid->left_out)
		add_line(view, (struct line){ LINE_MORE, grid });
	return view->lines.count > before;
}

static void add_lines(struct view *view)
{
	bool after_paragraph = false;

	view->lines.count = 0;
	array__for_each(grid, &view->page.grids) {
		const bool is_paragraph = !(*grid)->columns.count;
		const size_t before = view->lines.count;

		if (before && !(is_paragraph && after_paragraph))
			add_line(view, (struct line){ LINE_BLANK });
		if (is_paragraph)
			add_paragraph(view, *grid);
		else if (!add_grid(view, *grid))
			view->lines.count = before;
		after_paragraph = is_paragraph;
	}
}

/* --- The cursor --- */

static uint64_t id_of(const struct line *line)
{
	return line->kind == LINE_ROW ? line->grid->rows.items[line->row].id : 0;
}

static bool can_rest_on(const struct view *view, int index)
{
	return index >= 0 && index < (int)view->lines.count &&
	       view->lines.items[index].kind >= LINE_ROW;
}

/* The nearest line in that direction, or else in the other. */
static void settle_cursor(struct view *view, int step)
{
	struct place *place = &view->places[view__screen(view)];
	const int last = (int)view->lines.count - 1;

	place->cursor = MAX(MIN(place->cursor, last), 0);
	for (int tries = 0; tries < 2; tries++, step = -step) {
		for (int index = place->cursor; index >= 0 && index <= last; index += step) {
			if (can_rest_on(view, index)) {
				place->cursor = index;
				return;
			}
		}
	}
}

/* The headings above the cursor's line come into view with it. */
static void follow_cursor(struct view *view)
{
	struct place *place = &view->places[view__screen(view)];
	int first = place->cursor;

	while (first > 0 && !can_rest_on(view, first - 1) &&
	       view->lines.items[first - 1].kind != LINE_BLANK)
		first--;
	place->scroll = MAX(MIN(place->scroll, first), place->cursor + 1 - view->page_lines);
	place->scroll = MAX(MIN(place->scroll, (int)view->lines.count - view->page_lines), 0);
}

const struct line *layout__cursor(const struct view *view)
{
	const int cursor = view->places[view__screen(view)].cursor;

	return can_rest_on(view, cursor) ? &view->lines.items[cursor] : NULL;
}

void layout__move_cursor(struct view *view, int lines)
{
	struct place *place = &view->places[view__screen(view)];

	place->cursor += lines;
	settle_cursor(view, lines < 0 ? -1 : 1);
	place->cursor_id = layout__cursor(view) ? id_of(layout__cursor(view)) : 0;
}

void layout__arrange(struct view *view)
{
	struct place *place = &view->places[view__screen(view)];

	view->top = MAX(MIN(HEADER_LINES, LINES - 1 - BODY_LINES_MIN), 0);
	view->page_lines = MAX(LINES - 1 - view->top, 1);
	screens__fill(view);
	make_room_for_titles(&view->page);
	add_lines(view);
	if (!place->moved && view->page.focus) {
		place->cursor_id = view->page.focus;
		place->moved = true;
	}
	array__for_each(line, &view->lines) {
		if (place->cursor_id && id_of(line) == place->cursor_id)
			place->cursor = (int)(line - view->lines.items);
	}
	place->cursor = place->moved ? place->cursor : 0;
	settle_cursor(view, 1);
	follow_cursor(view);
}
