/* One table gives the keys their actions, the help screen its text and the bottom bar its labels.
 */
#include <curses.h>

#include "base/array.h"
#include "tui/state.h"

static void quit(struct view_state *state)
{
	state->quit = true;
}

static void toggle_help(struct view_state *state)
{
	state->help = !state->help;
}

static void move_sort(struct view_state *state, int step)
{
	for (int column = (int)state->sort + step; column >= 0 && column < COLUMNS;
	     column += step) {
		if (state->widths[column]) {
			state->sort = column;
			state->sort_chosen = true;
			return;
		}
	}
}

static void sort_left(struct view_state *state)
{
	move_sort(state, -1);
}

static void sort_right(struct view_state *state)
{
	move_sort(state, 1);
}

static void invert(struct view_state *state)
{
	state->inverted = !state->inverted;
}

static void toggle_pause(struct view_state *state)
{
	state->paused = !state->paused;
}

static void line_up(struct view_state *state)
{
	state->scroll--;
}

static void line_down(struct view_state *state)
{
	state->scroll++;
}

static void page_up(struct view_state *state)
{
	state->scroll -= state->page_lines;
}

static void page_down(struct view_state *state)
{
	state->scroll += state->page_lines;
}

const struct binding bindings[] = {
	{ { 'q', KEY_F(10) }, "q", "report", "stop tracing and print the report", quit },
	{ { '?', 'h', KEY_F(1) }, "?", "help", "show or hide this help", toggle_help },
	{ { '<', ',', KEY_LEFT }, "<", "", "sort by the column to the left", sort_left },
	{ { '>', '.', KEY_RIGHT }, ">", "sort", "sort by the column to the right", sort_right },
	{ { 'I' }, "I", "invert", "invert the order", invert },
	{ { ' ' }, "Space", "pause", "freeze the screen; tracing goes on", toggle_pause },
	{ { 'j', KEY_DOWN }, "j", "", "scroll down (also Down)", line_down },
	{ { 'k', KEY_UP }, "k", "scroll", "scroll up (also Up)", line_up },
	{ { KEY_NPAGE }, "PgDn", NULL, "scroll down a page", page_down },
	{ { KEY_PPAGE }, "PgUp", NULL, "scroll up a page", page_up },
	{ .act = NULL },
};

void keys__apply(struct view_state *state, int key)
{
	for (const struct binding *binding = bindings; key && binding->act; binding++) {
		for (size_t i = 0; i < ARRAY_SIZE(binding->keys); i++) {
			if (binding->keys[i] == key)
				binding->act(state);
		}
	}
}
