/* One table gives the keys their actions, the help its text and the bottom bar its labels. */
#include "tui/keys.h"

#include <curses.h>

#define KEY_ESCAPE 27
#define KEY_RUBOUT 127
#define FAR (1 << 28) /* lines: further than any list goes */

enum screen_id controls__screen(const struct controls *controls)
{
	if (controls->in_help)
		return SCREEN_HELP;
	return controls->in_detail ? SCREEN_DETAIL : controls->tab;
}

/* --- Screens --- */

static void show_tab(struct controls *controls, enum screen_id tab)
{
	if (controls->tab != SCREEN_TREE)
		controls->tab_before_tree = controls->tab;
	controls->tab = tab;
	controls->in_detail = controls->in_help = false;
}

static void next_tab(struct controls *controls, int key)
{
	show_tab(controls, (controls->tab + (key == KEY_BTAB ? TABS - 1 : 1)) % TABS);
}

static void choose_tab(struct controls *controls, int key)
{
	show_tab(controls, key - '1');
}

static void toggle_tree(struct controls *controls, int key)
{
	show_tab(controls, controls__screen(controls) == SCREEN_TREE ? controls->tab_before_tree
								     : SCREEN_TREE);
}

static void toggle_help(struct controls *controls, int key)
{
	controls->in_help = !controls->in_help;
}

static void go_back(struct controls *controls, int key)
{
	if (controls->in_help)
		controls->in_help = false;
	else if (controls->in_detail)
		controls->in_detail = false;
	else
		controls->filter[0] = '\0';
}

static void open_detail(struct controls *controls, int key)
{
	const struct line *line = layout__cursor(controls->layout);
	const struct grid_row *row = layout__selected_row(controls->layout);

	if (controls__screen(controls) >= TABS && !(row && row->subject)) {
		go_back(controls, key);
	} else if (row) {
		detail__describe(&controls->detail, line->grid, line->row);
		controls->in_detail = true;
		controls->positions[SCREEN_DETAIL] = (struct position){ 0 };
	}
}

/* --- Rows --- */

static void move_cursor(struct controls *controls, int key)
{
	layout__move_cursor(controls->layout, key == 'k' || key == KEY_UP ? -1 : 1);
}

static void jump(struct controls *controls, int key)
{
	if (key == KEY_NPAGE || key == KEY_PPAGE)
		layout__turn_page(controls->layout, key == KEY_PPAGE ? -1 : 1);
	else
		layout__move_cursor(controls->layout, key == KEY_HOME || key == 'g' ? -FAR : FAR);
}

static void fold(struct controls *controls, int key)
{
	if (key == '*')
		layout__fold_all(controls->layout);
	else
		layout__fold(controls->layout, key == '-' || key == KEY_LEFT);
}

static void move_sort(struct controls *controls, int key)
{
	layout__move_sort(controls->layout, key == '<' || key == ',' ? -1 : 1);
}

static void invert(struct controls *controls, int key)
{
	controls->positions[controls__screen(controls)].inverted ^= true;
}

static void begin_filter(struct controls *controls, int key)
{
	controls->typing = true;
	controls->in_detail = controls->in_help = false;
}

/* Returns false for a key that keeps its usual meaning while a filter is typed. */
static bool type_filter(struct controls *controls, int key)
{
	size_t length = strlen(controls->filter);

	if (key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b') {
		while (length && (controls->filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (key == '\n' || key == '\r' || key == KEY_ENTER || key == KEY_ESCAPE) {
		length = key == KEY_ESCAPE ? 0 : length;
		controls->typing = false;
	} else if (key < ' ' || key >= KEY_MIN) {
		return false;
	} else if (length + 1 < sizeof(controls->filter)) {
		controls->filter[length++] = (char)key;
	}
	controls->filter[length] = '\0';
	return true;
}

/* --- The numbers --- */

static void toggle_pause(struct controls *controls, int key)
{
	controls->paused = !controls->paused;
	controls->request = controls->paused ? VIEW_NOTHING : VIEW_REFRESH;
}

static void toggle_recent(struct controls *controls, int key)
{
	controls->recent = !controls->recent;
	controls->paused = false;
	controls->request = VIEW_REFRESH;
}

static void toggle_groups(struct controls *controls, int key)
{
	controls->grouped = !controls->grouped;
}

static void time_function(struct controls *controls, int key)
{
	const struct grid_row *row = layout__selected_row(controls->layout);

	if (row && row->function)
		controls->request = VIEW_TIME_FUNCTION;
	else
		snprintf(controls->message, sizeof(controls->message),
			 "Move to a sampled function first; 9 shows them all");
}

static void reset(struct controls *controls, int key)
{
	controls->paused = false;
	controls->request = VIEW_RESET;
}

static void save(struct controls *controls, int key)
{
	controls->request = VIEW_SAVE;
}

static void quit(struct controls *controls, int key)
{
	controls->request = VIEW_QUIT;
}

/* clang-format off */
const struct binding bindings[] = {
	{ { 'q', KEY_F(10) }, "q", "report", "stop tracing and print the report", quit },
	{ { '?', 'h', KEY_F(1) }, "?", "help", "show or hide this help", toggle_help },
	{ { '\t', KEY_BTAB }, "Tab", "screen", "the next screen; with Shift, the one before", next_tab },
	{ { '1', '2', '3', '4', '5', '6', '7', '8', '9' }, "1..9", NULL, "a screen by its number", choose_tab },
	{ { '\n', '\r', KEY_ENTER }, "Enter", "detail", "a row's slow layers, histogram, callers, callees and source", open_detail },
	{ { KEY_ESCAPE, KEY_BACKSPACE }, "Esc", NULL, "go back, or clear the filter", go_back },
	{ { '/', KEY_F(4) }, "/", "filter", "show only the rows that hold some text", begin_filter },
	{ { '<', '>', ',', '.' }, "< >", "sort", "sort by the column to the left or right", move_sort },
	{ { 'I' }, "I", NULL, "invert the order", invert },
	{ { ' ' }, "Space", "pause", "freeze the screen; tracing goes on", toggle_pause },
	{ { 'w' }, "w", "window", "the last 10 seconds, or all since the start", toggle_recent },
	{ { 'r' }, "r", "reset", "start the statistics afresh, the report's too", reset },
	{ { 's' }, "s", "save", "save what is shown as a JSON report", save },
	{ { 'a' }, "a", NULL, "group the modules that are alike, as blocks.*.conv", toggle_groups },
	{ { 'x' }, "x", NULL, "time the chosen function exactly, from now on", time_function },
	{ { 't', KEY_F(5) }, "t", "tree", "the call tree, and back", toggle_tree },
	{ { 'j', 'k', KEY_DOWN, KEY_UP }, "j k", NULL, "move down or up (also the arrows)", move_cursor },
	{ { KEY_NPAGE, KEY_PPAGE, KEY_HOME, KEY_END, 'g', 'G' }, "PgDn PgUp", NULL, "move a page (Home and End: all the way)", jump },
	{ { '-', '+', '=', KEY_LEFT, KEY_RIGHT, '*' }, "- + *", NULL, "fold or unfold a row (also Left and Right), or all", fold },
	{ .act = NULL },
};
/* clang-format on */

void controls__apply_key(struct controls *controls, int key)
{
	if (key == KEY_RESIZE)
		return;
	controls->message[0] = '\0';
	if (controls->typing && type_filter(controls, key))
		return;
	for (const struct binding *binding = bindings; key && binding->act; binding++) {
		for (size_t i = 0; i < ARRAY_SIZE(binding->keys); i++) {
			if (binding->keys[i] == key)
				binding->act(controls, key);
		}
	}
}
