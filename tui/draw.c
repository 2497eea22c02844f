/* Lays out the screen: a header, what is running, the tables and the notes, and the keys. */
#include <curses.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "report/sheets.h"
#include "tui/screen.h"
#include "tui/state.h"

#define LINE_MAX_BYTES 1024
#define GAP 2
#define NAME_WIDTH_MIN 28
#define RUNNING_LINES_MAX 4
#define HEADER_LINES 3

/* The part of the screen that scrolls. Its lines are counted whether or not they are drawn. */
struct pane {
	struct view_state *state;
	struct cell_style style;
	int top;
	int lines;
};

/* The screen row of the pane's next line, or -1 if that is scrolled out of sight. */
static int next_row(struct pane *pane)
{
	const int offset = pane->lines++ - pane->state->scroll;

	return offset >= 0 && offset < pane->state->page_lines ? pane->top + offset : -1;
}

static void begin_section(struct pane *pane)
{
	if (pane->lines)
		next_row(pane);
}

static void draw_header(const struct view_state *state, const struct cell_style *style)
{
	const struct execprof_overview *overview = execprof_snapshot__overview(state->snapshot);
	char line[LINE_MAX_BYTES];
	int x;

	snprintf(line, sizeof(line), "%sPID %d  %.1f s  %s%s", state->paused ? "PAUSED  " : "",
		 overview->pid, (double)overview->duration_ns / 1e9,
		 style->pipeline ? style->pipeline : "", style->pipeline ? "  " : "");
	x = screen__text(0, 0, STYLE_TITLE, line);
	screen__text(0, x, STYLE_PLAIN, overview->command);
	summary__format(overview, style, line, sizeof(line));
	screen__text(1, 0, STYLE_PLAIN, line);
	health__format(overview, state->unit, line, sizeof(line));
	screen__text(2, 0, overview->lost_events ? STYLE_WARNING : STYLE_PLAIN, line);
}

static int format_call(const struct view_state *state, size_t index, char *out, size_t size)
{
	const struct execprof_call *call = execprof_snapshot__running(state->snapshot, index);
	char age[32];

	unit__format(state->unit, (double)call->age_ns, age, sizeof(age));
	snprintf(out, size, "%s%s %s%s %s", call->depth ? " > " : "", call->name,
		 call->older ? ">=" : "", age, unit__name(state->unit));
	return text__width(out);
}

/* One thread's calls, `first` to before `end`. If they do not fit, the innermost are kept. */
static void draw_thread(const struct view_state *state, int y, size_t first, size_t end)
{
	char text[LINE_MAX_BYTES];
	size_t from = end - 1;
	int x, room;

	snprintf(text, sizeof(text),
		 "Running %u: ", execprof_snapshot__running(state->snapshot, first)->tid);
	x = screen__text(y, 0, STYLE_TITLE, text);
	room = COLS - x - format_call(state, from, text, sizeof(text));
	while (from > first && (room -= format_call(state, from - 1, text, sizeof(text))) >= 0)
		from--;
	for (; from < end; from++) {
		format_call(state, from, text, sizeof(text));
		x = screen__text(y, x, STYLE_RUNNING, text);
	}
}

static void draw_running(struct view_state *state, int top)
{
	const struct execprof_call *call;
	int threads = 0;
	char text[64];

	for (size_t first = 0, end = 1; execprof_snapshot__running(state->snapshot, first);
	     first = end++) {
		while ((call = execprof_snapshot__running(state->snapshot, end)) && call->depth)
			end++;
		if (threads < RUNNING_LINES_MAX)
			draw_thread(state, top + threads, first, end);
		threads++;
	}
	if (!threads)
		screen__text(top, screen__text(top, 0, STYLE_TITLE, "Running: "), STYLE_PLAIN,
			     "nothing");
	if (threads > RUNNING_LINES_MAX) {
		snprintf(text, sizeof(text), "and %d more threads",
			 threads - RUNNING_LINES_MAX + 1);
		screen__field(top + RUNNING_LINES_MAX - 1, 0, COLS, false, STYLE_PLAIN, text);
	}
	state->running_lines = MIN(MAX(MAX(threads, 1), state->running_lines), RUNNING_LINES_MAX);
}

/* Narrows the names and drops columns, the least useful first, until the rest fit. */
static void fit_columns(struct view_state *state, const struct cell_style *style)
{
	int *widths = state->widths, name_width;

	columns__measure(state->snapshot, style, widths);
	name_width = MAX(widths[COLUMN_NAME], (int)strlen("Components (ms)v"));
	for (;;) {
		int others = 0, weakest = COLUMN_NAME;

		for (int column = COLUMN_NAME + 1; column < COLUMNS; column++) {
			others += widths[column] ? GAP + widths[column] : 0;
			if (widths[column] &&
			    (column != (int)state->sort || COLS < 2 * NAME_WIDTH_MIN) &&
			    column__rank(column) < column__rank(weakest))
				weakest = column;
		}
		widths[COLUMN_NAME] = MAX(MIN(name_width, COLS - others), 1);
		if (widths[COLUMN_NAME] >= MIN(MIN(name_width, NAME_WIDTH_MIN), COLS / 2) ||
		    weakest == COLUMN_NAME)
			break;
		widths[weakest] = 0;
	}
}

static void draw_titles(struct pane *pane, enum execprof_table table)
{
	const struct view_state *state = pane->state;
	const int y = next_row(pane);
	char title[CELL_MAX];

	screen__field(y, 0, COLS, false, STYLE_HEADING, "");
	for (int column = 0, x = 0; column < COLUMNS; column++) {
		const bool sorted = column == (int)state->sort, text = column__is_text(column);
		const char *arrow = !sorted ? " " : text == state->inverted ? "v" : "^";

		if (!state->widths[column] || !column__is_in(column, table))
			continue;
		if (column == COLUMN_NAME)
			snprintf(title, sizeof(title), "%s (%s)", table__title(table),
				 unit__name(state->unit));
		else
			snprintf(title, sizeof(title), "%s", column__title(column));
		x = screen__field(y, x, state->widths[column], !text,
				  sorted ? STYLE_SORTED : STYLE_HEADING, title);
		x = screen__field(y, x, GAP, false, STYLE_HEADING, arrow);
	}
}

static void draw_row(struct pane *pane, enum execprof_table table, const struct execprof_row *row)
{
	const enum style style = strcmp(row->coverage, "exact") ? STYLE_WARNING : STYLE_PLAIN;
	const int y = next_row(pane), *widths = pane->state->widths;
	char cell[CELL_MAX];

	for (int column = 0, x = 0; y >= 0 && column < COLUMNS; column++) {
		if (!widths[column] || !column__is_in(column, table))
			continue;
		column__format(column, row, &pane->style, cell);
		x = GAP +
		    screen__field(y, x, widths[column], !column__is_text(column), style, cell);
	}
}

static int by_chosen_column(const void *first, const void *second, void *context)
{
	const struct execprof_row *a = *(const struct execprof_row *const *)first;
	const struct execprof_row *b = *(const struct execprof_row *const *)second;
	const struct view_state *state = context;
	const int order = column__compare(state->sort, a, b);

	return !order ? COMPARE(a, b) : state->inverted ? -order : order;
}

static void draw_table(struct pane *pane, enum execprof_table table)
{
	ARRAY(const struct execprof_row *) rows = { 0 };
	const struct execprof_row *row, **slot;

	while ((row = execprof_snapshot__row(pane->state->snapshot, table, rows.count)) &&
	       (slot = array__add(&rows)))
		*slot = row;
	if (rows.count) {
		qsort_r(rows.items, rows.count, sizeof(void *), by_chosen_column, pane->state);
		begin_section(pane);
		draw_titles(pane, table);
		array__for_each(sorted, &rows)
			draw_row(pane, table, *sorted);
	}
	array__free(&rows);
}

static void draw_wrapped(struct pane *pane, enum style style, const char *text)
{
	char line[LINE_MAX_BYTES];
	size_t length;

	while ((length = text__fit(text, COLS))) {
		const char *space = text[length] ? memrchr(text, ' ', length) : NULL;

		length = space ? (size_t)(space - text) + 1 : length;
		snprintf(line, sizeof(line), "%.*s", (int)length, text);
		screen__text(next_row(pane), 0, style, line);
		text += length;
	}
}

static void draw_sheet_line(enum sheet_line kind, const char *text, void *context)
{
	static const enum style styles[] = {
		[SHEET_TITLE] = STYLE_TITLE,
		[SHEET_HEADING] = STYLE_HEADING,
		[SHEET_ROW] = STYLE_PLAIN,
	};
	struct pane *pane = context;

	if (kind == SHEET_TITLE)
		begin_section(pane);
	screen__field(next_row(pane), 0, COLS, false, styles[kind], text);
}

static void draw_pane(struct pane *pane)
{
	const struct view_state *state = pane->state;
	const char *note;

	pane->lines = 0;
	for (const struct binding *binding = bindings; state->help && binding->act; binding++) {
		const int y = next_row(pane);

		screen__text(y, screen__field(y, 0, 8, false, STYLE_TITLE, binding->spelling),
			     STYLE_PLAIN, binding->help);
	}
	if (state->help)
		return;
	draw_table(pane, EXECPROF_COMPONENTS);
	draw_table(pane, EXECPROF_METHODS);
	sheet__groups(state->snapshot, state->unit, draw_sheet_line, pane);
	sheet__sites(state->snapshot, state->unit, draw_sheet_line, pane);
	draw_table(pane, EXECPROF_CUDA);
	sheet__memory(state->snapshot, draw_sheet_line, pane);
	begin_section(pane);
	for (size_t i = 0; (note = execprof_snapshot__note(state->snapshot, i)); i++)
		draw_wrapped(pane, STYLE_WARNING, note);
}

static void draw_keys(int y)
{
	int x = 0;

	screen__field(y, 0, COLS, false, STYLE_PLAIN, "");
	for (const struct binding *binding = bindings; binding->act; binding++) {
		if (!binding->brief)
			continue;
		x = screen__text(y, x, STYLE_KEY, binding->spelling) + 1;
		if (binding->brief[0])
			x = screen__text(y, x, STYLE_PLAIN, binding->brief) + GAP;
	}
}

void draw__screen(struct view_state *state)
{
	struct pane pane = { state, cell_style__for(state->snapshot, state->unit), .lines = 0 };

	if (!state->sort_chosen)
		state->sort = pane.style.shown[COLUMN_SETTLED] ? COLUMN_SETTLED : COLUMN_TOTAL;
	erase();
	draw_header(state, &pane.style);
	draw_running(state, HEADER_LINES);
	fit_columns(state, &pane.style);
	pane.top = HEADER_LINES + state->running_lines + 1;

	state->page_lines = 0; /* a first pass that only counts, to know how far it can scroll */
	draw_pane(&pane);
	state->page_lines = MAX(LINES - 1 - pane.top, 0);
	state->scroll = MAX(MIN(state->scroll, pane.lines - state->page_lines), 0);
	draw_pane(&pane);
	if (LINES > 1)
		draw_keys(LINES - 1);
	refresh();
}
