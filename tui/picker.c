#include "tui/picker.h"

#include <curses.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "tui/terminal.h"

#define GAP 2
#define KEY_ESCAPE 27
#define LINES_ABOVE 2 /* the title and the headings */
#define NOWHERE SIZE_MAX

static size_t cursor_row(const struct picker *picker, const struct grid *grid)
{
	array__for_each(row, &grid->rows) {
		if (row->id == picker->cursor)
			return row - grid->rows.items;
	}
	return NOWHERE;
}

static int rows_in_view(void)
{
	return MAX(LINES - LINES_ABOVE - 1, 1);
}

/* `row` is NOWHERE for the headings. */
static void draw_line(const struct grid *grid, size_t row, int y, enum style style)
{
	terminal__field(y, 0, COLS, FIT_LEFT, style, "");
	for (int index = 0, x = 0; index < (int)grid->columns.count; index++) {
		const struct grid_column *column = &grid->columns.items[index];
		const char *text = row == NOWHERE ? column->title : grid__shown(grid, row, index);

		if (column->width)
			x = GAP + terminal__field(y, x, column->width,
						  column->kind == AS_NUMBER ? FIT_RIGHT : FIT_LEFT,
						  style, text);
	}
}

static void draw(struct picker *picker, const struct grid *grid, const char *if_empty)
{
	static const char *const keys[][2] = { { "Enter", "trace" },
					       { "j k", "move" },
					       { "q", "quit" } };
	const size_t cursor = cursor_row(picker, grid), height = rows_in_view();

	if (cursor != NOWHERE)
		picker->top = MAX(MIN(picker->top, cursor), since(height, cursor + 1));
	picker->top = MIN(picker->top, since(height, grid->rows.count));
	erase();
	terminal__print(0, 0, STYLE_TITLE, "%s: %zu", grid->title, grid->rows.count);
	draw_line(grid, NOWHERE, 1, STYLE_HEADING);
	for (size_t row = picker->top; row < MIN(grid->rows.count, picker->top + height); row++)
		draw_line(grid, row, LINES_ABOVE + (int)(row - picker->top),
			  row == cursor ? STYLE_SELECTED : STYLE_PLAIN);
	if (!grid->rows.count)
		terminal__print(LINES_ABOVE, 0, STYLE_PLAIN, "%s", if_empty);
	for (int i = 0, x = 0; i < (int)ARRAY_SIZE(keys) && LINES > LINES_ABOVE + 1; i++) {
		x = terminal__print(LINES - 1, x, STYLE_KEY, "%s", keys[i][0]);
		x = terminal__print(LINES - 1, x, STYLE_PLAIN, " %s", keys[i][1]) + GAP;
	}
	refresh();
}

/* By how many rows the key moves the cursor. */
static long step_of(int key, long count)
{
	switch (key) {
	case 'j':
	case KEY_DOWN:
		return 1;
	case 'k':
	case KEY_UP:
		return -1;
	case KEY_NPAGE:
		return rows_in_view();
	case KEY_PPAGE:
		return -rows_in_view();
	case KEY_END:
		return count;
	case KEY_HOME:
		return -count;
	default:
		return 0;
	}
}

static enum pick take_key(struct picker *picker, const struct grid *grid, int key)
{
	const size_t cursor = cursor_row(picker, grid);
	const long count = (long)grid->rows.count, step = step_of(key, count);

	if (key == 'q' || key == KEY_ESCAPE)
		return PICK_DECLINED;
	if ((key == '\n' || key == '\r' || key == KEY_ENTER) && cursor != NOWHERE)
		return PICK_MADE;
	if (step && count) {
		const long row = cursor == NOWHERE ? 0 : (long)cursor + step;

		picker->cursor = grid->rows.items[MIN(MAX(row, 0), count - 1)].id;
	}
	return PICK_NOT_YET;
}

enum pick picker__run(struct picker *picker, const struct grid *grid, const char *if_empty,
		      uint64_t wait_ns, size_t *row)
{
	const uint64_t end_ns = clock__now() + wait_ns;
	enum pick pick = PICK_NOT_YET;

	if (!picker->cursor && grid->rows.count)
		picker->cursor = grid->rows.items->id;
	while (!pick && clock__now() < end_ns) {
		struct pollfd input = { STDIN_FILENO, POLLIN };
		int key;

		draw(picker, grid, if_empty);
		poll(&input, 1, (int)(since(clock__now(), end_ns) / NS_PER_MS) + 1);
		if (input.revents & ~POLLIN) /* the terminal has hung up */
			return PICK_DECLINED;
		while (!pick && (key = getch()) != ERR)
			pick = take_key(picker, grid, key);
	}
	*row = cursor_row(picker, grid);
	return pick;
}
