/* Puts the lines on the screen, between the header and the bottom bar. */
#include <curses.h>
#include <sys/param.h>

#include "base/text.h"
#include "tui/screen.h"
#include "tui/state.h"

static const enum style tones[] = {
	[TONE_PLAIN] = STYLE_PLAIN,
	[TONE_TITLE] = STYLE_TITLE,
	[TONE_INEXACT] = STYLE_WARNING,
	[TONE_ALARM] = STYLE_ALARM,
};

static enum fit fit_of(const struct grid *grid, const struct grid_column *column)
{
	if (column->kind == AS_NUMBER)
		return FIT_RIGHT;
	return column == grid->columns.items || column->keeps_end ? FIT_NAME : FIT_LEFT;
}

static void draw_heading(const struct view *view, int y, const struct grid *grid)
{
	const struct place *place = &view->places[view__screen(view)];
	const int sorted = order__column(place, grid);

	screen__field(y, 0, COLS, FIT_LEFT, STYLE_HEADING, "");
	for (int index = 0, x = 0; index < (int)grid->columns.count; index++) {
		const struct grid_column *column = &grid->columns.items[index];
		const bool descends = (column->kind == AS_TEXT) == place->inverted;
		const enum style style = index == sorted ? STYLE_SORTED : STYLE_HEADING;

		if (!column->width)
			continue;
		x = screen__field(y, x, column->width, fit_of(grid, column), style,
				  !index && layout__has_title_in_heading(grid) ? grid->title
									       : column->title);
		if (index == sorted)
			screen__print(y, x, style, "%s",
				      descends ? screen__glyphs()->down : screen__glyphs()->up);
		x += COLUMN_GAP;
	}
}

/* The lines that lead to a nested row, and the sign of a folded one. Returns the next column. */
static int draw_guides(int y, const struct line *line, enum style style)
{
	const struct screen_glyphs *glyphs = screen__glyphs();
	const int depth = line->grid->rows.items[line->row].depth;
	const int thirds = line->grid->has_long_names ? 1 : 2;
	const int room = line->grid->columns.items->width * thirds / 3 / GRID_INDENT;
	int x = 0;

	for (int level = MAX(depth - room, 0) + 1; level <= depth; level++) {
		const bool more = line->siblings_below >> level & 1;

		x = screen__field(y, x, GRID_INDENT, FIT_LEFT, style,
				  level == depth ? more ? glyphs->fork : glyphs->corner
				  : more	 ? glyphs->stem
						 : "");
	}
	return line->folded ? screen__print(y, x, style, "+ ") : x;
}

static void draw_row(int y, const struct line *line, bool selected)
{
	const struct grid *grid = line->grid;
	const enum style style =
		selected ? STYLE_SELECTED : tones[grid->rows.items[line->row].tone];
	int indent;

	screen__field(y, 0, COLS, FIT_LEFT, style, "");
	indent = draw_guides(y, line, style);
	for (int index = 0, x = indent; index < (int)grid->columns.count; index++, indent = 0) {
		const struct grid_column *column = &grid->columns.items[index];

		if (column->width)
			x = COLUMN_GAP +
			    screen__field(y, x, column->width - indent, fit_of(grid, column),
					  column->kind == AS_PICTURE && style == STYLE_PLAIN
						  ? STYLE_PICTURE
						  : style,
					  grid__shown(grid, line->row, index));
	}
}

static void draw_line(const struct view *view, int y, const struct line *line)
{
	const bool selected =
		line == layout__cursor(view) && view->places[view__screen(view)].moved;

	if (line->kind == LINE_TITLE)
		screen__print(y, 0, STYLE_TITLE, "%s", line->grid->title);
	else if (line->kind == LINE_HEADING)
		draw_heading(view, y, line->grid);
	else if (line->kind == LINE_ROW)
		draw_row(y, line, line == layout__cursor(view));
	else if (line->kind == LINE_TEXT)
		screen__print(y, 0, selected ? STYLE_SELECTED : tones[line->grid->tone], "%.*s",
			      (int)line->length, line->text);
	else if (line->kind == LINE_MORE)
		screen__print(y, 0, selected ? STYLE_SELECTED : STYLE_PLAIN, "%s",
			      grid__more(line->grid).text);
}

static void draw_bar(const struct view *view, int y)
{
	int x = 0;

	if (view->typing) {
		x = screen__print(y, 0, STYLE_KEY, "Filter:");
		screen__print(y, x, STYLE_PLAIN, " %s_   Enter keeps it, Esc clears it",
			      view->filter);
		return;
	}
	if (view->message[0]) {
		screen__field(y, 0, COLS, FIT_LEFT, STYLE_TITLE, view->message);
		return;
	}
	for (const struct binding *binding = bindings; binding->act; binding++) {
		if (!binding->brief)
			continue;
		if (x + text__width(binding->spelling) + 1 + text__width(binding->brief) > COLS)
			return;
		x = screen__print(y, x, STYLE_KEY, "%s", binding->spelling);
		x = screen__print(y, x, STYLE_PLAIN, " %s", binding->brief) + COLUMN_GAP;
	}
}

/* ncurses sends only what differs from the last time, so nothing flickers. */
void draw__screen(const struct view *view)
{
	const int scroll = view->places[view__screen(view)].scroll;

	erase();
	header__draw(view);
	for (int i = 0; i < view->page_lines && scroll + i < (int)view->lines.count; i++)
		draw_line(view, view->top + i, &view->lines.items[scroll + i]);
	if (LINES > 1)
		draw_bar(view, LINES - 1);
	refresh();
}
