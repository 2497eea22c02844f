/* One table gives the keys their actions, the help its text and the bottom bar its labels. */
#include <curses.h>
#include <string.h>

#include "base/text.h"
#include "tui/state.h"

#define KEY_ESCAPE 27
#define KEY_RUBOUT 127
#define FAR (1 << 28) /* lines: further than any list goes */

static struct place *place_of(struct view *view)
{
	return &view->places[view__screen(view)];
}

const struct grid_row *keys__chosen_row(const struct view *view)
{
	const struct line *line = layout__cursor(view);

	return line && line->kind == LINE_ROW ? &line->grid->rows.items[line->row] : NULL;
}

/* --- Screens --- */

static void show_tab(struct view *view, enum screen_id tab)
{
	if (view->tab != SCREEN_TREE)
		view->tab_before_tree = view->tab;
	view->tab = tab;
	view->in_detail = view->in_help = false;
}

static void next_tab(struct view *view, int key)
{
	show_tab(view, (view->tab + (key == KEY_BTAB ? TABS - 1 : 1)) % TABS);
}

static void choose_tab(struct view *view, int key)
{
	show_tab(view, key - '1');
}

static void toggle_tree(struct view *view, int key)
{
	show_tab(view, view__screen(view) == SCREEN_TREE ? view->tab_before_tree : SCREEN_TREE);
}

static void toggle_help(struct view *view, int key)
{
	view->in_help = !view->in_help;
}

static void go_back(struct view *view, int key)
{
	if (view->in_help)
		view->in_help = false;
	else if (view->in_detail)
		view->in_detail = false;
	else
		view->filter[0] = '\0';
}

/* A row that is about no stage shows its own cells, which the screen may have cut. */
static void open_detail(struct view *view, int key)
{
	const struct line *line = layout__cursor(view);
	const struct grid_row *row = keys__chosen_row(view);
	const struct snapshot_row *subject = row ? row->subject : NULL;

	if (view__screen(view) >= TABS && !subject) {
		go_back(view, key);
		return;
	}
	if (!row)
		return;
	view->detail.is_row = subject;
	if (subject) {
		snprintf(view->detail.text, sizeof(view->detail.text), "%s", subject->row.name);
		snprintf(view->detail.pipeline, sizeof(view->detail.pipeline), "%s",
			 subject->row.pipeline ?: "");
		view->detail.table = subject->table;
	} else {
		grid__spell_out(line->grid, line->row, 0, view->detail.text,
				sizeof(view->detail.text));
	}
	if (row->function && row->function->file)
		text__append(view->detail.text, sizeof(view->detail.text),
			     ". It is defined in %s. On its row, x times it exactly.",
			     row->function->file);
	view->in_detail = true;
	view->places[SCREEN_DETAIL] = (struct place){ 0 };
}

/* --- Rows --- */

static void move_cursor(struct view *view, int key)
{
	const bool up =
		key == 'k' || key == KEY_UP || key == KEY_PPAGE || key == KEY_HOME || key == 'g';
	int lines = FAR;

	if (key == 'j' || key == 'k' || key == KEY_DOWN || key == KEY_UP)
		lines = 1;
	else if (key == KEY_NPAGE || key == KEY_PPAGE)
		lines = view->page_lines;
	if (lines == view->page_lines)
		place_of(view)->scroll += up ? -lines : lines;
	place_of(view)->moved = true;
	layout__move_cursor(view, up ? -lines : lines);
}

static void set_folded(struct view *view, uint64_t id, bool folded)
{
	map__take_id(&view->folded, id);
	if (folded)
		map__put_id(&view->folded, id, view);
}

static void fold_all(struct view *view)
{
	bool any_open = false;

	array__for_each(line, &view->lines)
		any_open |= line->has_children && !line->folded;
	array__for_each(grid, &view->page.grids) {
		array__for_each(row, &(*grid)->rows)
			set_folded(view, row->id, any_open && !row->depth);
	}
}

static void fold(struct view *view, int key)
{
	const struct grid_row *row = keys__chosen_row(view);

	if (key == '*')
		fold_all(view);
	else if (row && layout__cursor(view)->has_children)
		set_folded(view, row->id, key == '-' || key == KEY_LEFT);
}

/* Among the columns of the grid that the cursor is in, or else of the first. */
static void move_sort(struct view *view, int key)
{
	const struct line *line = keys__chosen_row(view) ? layout__cursor(view) : view->lines.items;
	const struct grid *grid = view->lines.count ? line->grid : NULL;
	const int step = key == '<' || key == ',' ? -1 : 1;

	for (int index = grid ? order__column(place_of(view), grid) + step : -1;
	     index >= 0 && index < (int)grid->columns.count; index += step) {
		const struct grid_column *column = &grid->columns.items[index];

		if (column->width && column->kind != AS_PICTURE) {
			place_of(view)->sort = column->title;
			return;
		}
	}
}

static void invert(struct view *view, int key)
{
	place_of(view)->inverted = !place_of(view)->inverted;
}

static void begin_filter(struct view *view, int key)
{
	view->typing = true;
	view->in_detail = view->in_help = false;
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

/* Returns false for a key that has its usual meaning even so. */
static bool type_filter(struct view *view, int key)
{
	size_t length = strlen(view->filter);

	if (key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b') {
		while (length && (view->filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (is_enter(key) || key == KEY_ESCAPE) {
		length = key == KEY_ESCAPE ? 0 : length;
		view->typing = false;
	} else if (key < ' ' || key >= KEY_MIN) {
		return false;
	} else if (length + 1 < sizeof(view->filter)) {
		view->filter[length++] = (char)key;
	}
	view->filter[length] = '\0';
	return true;
}

/* --- The numbers --- */

static void toggle_pause(struct view *view, int key)
{
	view->paused = !view->paused;
	view->wish = view->paused ? VIEW_CONTENT : VIEW_REFRESH;
}

static void toggle_recent(struct view *view, int key)
{
	view->recent = !view->recent;
	view->paused = false;
	view->wish = VIEW_REFRESH;
}

static void toggle_groups(struct view *view, int key)
{
	view->grouped = !view->grouped;
}

static void time_function(struct view *view, int key)
{
	if (view__chosen_function(view))
		view->wish = VIEW_TIME_FUNCTION;
	else
		snprintf(view->message, sizeof(view->message),
			 "Move to a sampled function first; 9 shows them all");
}

static void reset(struct view *view, int key)
{
	view->paused = false;
	view->wish = VIEW_RESET;
}

static void save(struct view *view, int key)
{
	view->wish = VIEW_SAVE;
}

static void quit(struct view *view, int key)
{
	view->wish = VIEW_QUIT;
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
	{ { KEY_NPAGE, KEY_PPAGE, KEY_HOME, KEY_END, 'g', 'G' }, "PgDn PgUp", NULL, "move a page (Home and End: all the way)", move_cursor },
	{ { '-', '+', '=', KEY_LEFT, KEY_RIGHT, '*' }, "- + *", NULL, "fold or unfold a row (also Left and Right), or all", fold },
	{ .act = NULL },
};
/* clang-format on */

void keys__apply(struct view *view, int key)
{
	if (key == KEY_RESIZE)
		return;
	view->message[0] = '\0';
	if (view->typing && type_filter(view, key))
		return;
	for (const struct binding *binding = bindings; key && binding->act; binding++) {
		for (size_t i = 0; i < ARRAY_SIZE(binding->keys); i++) {
			if (binding->keys[i] == key)
				binding->act(view, key);
		}
	}
}
