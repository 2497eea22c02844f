#include "tui/draw.h"

#include <curses.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "report/summary.h"
#include "tui/terminal.h"

/* --- The header: the process, the health of tracing, the summary, what runs, the tabs --- */

static void draw_process(const struct execprof_snapshot *snapshot, const struct controls *controls,
			 int y)
{
	const struct execprof_overview *overview = &snapshot->overview;
	char pipelines[SUMMARY_MAX];
	const size_t processes = snapshot->processes.count;
	int x = overview->pid ? terminal__print(y, 0, STYLE_TITLE, "PID %d  ", overview->pid) : 0;

	if (processes)
		x = terminal__print(y, x, STYLE_TITLE, "%zu process%s  ", processes,
				    processes > 1 ? "es" : "");
	summary__pipelines(snapshot, pipelines);
	if (pipelines[0])
		x = terminal__print(y, x, STYLE_TITLE, "%s  ", pipelines);
	if (overview->python)
		x = terminal__print(y, x, STYLE_PLAIN, "Python %s  ", overview->python);
	terminal__field(y, x, COLS - x, FIT_NAME, STYLE_PLAIN, overview->command);
}

static void draw_health(const struct execprof_snapshot *snapshot, const struct controls *controls,
			int y)
{
	const struct execprof_overview *overview = &snapshot->overview;
	const unsigned long long seconds = snapshot->elapsed_ns / NS_PER_S;
	const bool sampled = summary__is_only_sampled(snapshot);
	const double rate = NS_PER_S * ratio(sampled ? overview->samples : snapshot->requests,
					     overview->duration_ns);
	int decimals = rate < 100 ? 2 : 0;
	int x = terminal__print(y, 0, STYLE_PLAIN, "%llu:%02llu:%02llu  ", seconds / 3600,
				seconds / 60 % 60, seconds % 60);

	if (rate && rate < 0.1)
		decimals = 4;
	x = terminal__print(y, x, STYLE_TITLE, "%.*f %s/s", decimals, rate,
			    sampled ? "samples" : "calls");
	x = terminal__print(y, x, STYLE_PLAIN, "  engine %s  overhead ~%.1f%%  ", overview->engine,
			    summary__overhead(snapshot));
	x = terminal__print(y, x, overview->lost_events ? STYLE_ALARM : STYLE_PLAIN,
			    "%" PRIu64 " lost", overview->lost_events);
	if (snapshot->note)
		terminal__field(y, x + COLUMN_GAP, COLS - x - COLUMN_GAP, FIT_LEFT, STYLE_PLAIN,
				snapshot->note);
}

static void draw_summary(const struct execprof_snapshot *snapshot, const struct controls *controls,
			 int y)
{
	char line[SUMMARY_MAX];
	int x = 0;

	if (summary__tokens(snapshot, controls->unit, line))
		x = terminal__print(y, 0, STYLE_TITLE, "%s  ", line);
	summary__fit(snapshot, controls->unit, COLS - x, line);
	if (!x || text__width(line) <= COLS - x)
		terminal__print(y, x, STYLE_PLAIN, "%s", line);
}

/* The innermost call that is overdue, or NULL. */
static const struct running_call *overdue_call(const struct snapshot_thread *thread)
{
	for (size_t depth = thread->running.count; depth--;) {
		if (thread->running.items[depth].overdue)
			return &thread->running.items[depth];
	}
	return NULL;
}

/* Chooses a thread with an overdue call, or else the one whose call is the oldest. */
static const struct snapshot_thread *choose_thread(const struct execprof_snapshot *snapshot,
						   int *others)
{
	const struct snapshot_thread *chosen = NULL;

	*others = -1;
	array__for_each(thread, &snapshot->threads) {
		if (!thread->running.count)
			continue;
		++*others;
		if (!chosen || (COMPARE(!overdue_call(chosen), !overdue_call(thread))
					?: COMPARE(thread->running.items->call.age_ns,
						   chosen->running.items->call.age_ns)) > 0)
			chosen = thread;
	}
	return chosen;
}

static int format_call(struct unit unit, const struct snapshot_thread *thread, size_t depth,
		       char out[CELL_MAX])
{
	const struct running_call *running = &thread->running.items[depth];

	out[0] = '\0';
	text__append(out, CELL_MAX, "%s%s %s%s %s", depth ? " > " : "", running->row.name,
		     running->call.older ? ">=" : "", unit__format(unit, running->call.age_ns),
		     unit__name(unit));
	if (running == overdue_call(thread))
		text__append(out, CELL_MAX, ", usually %s", unit__format(unit, running->usual_ns));
	return text__width(out);
}

/* If a thread's calls do not fit, the innermost are kept. */
static void draw_running(const struct execprof_snapshot *snapshot, const struct controls *controls,
			 int y)
{
	const struct unit unit = unit__of(controls->unit, snapshot);
	int others, x, room;
	const struct snapshot_thread *thread = choose_thread(snapshot, &others);
	char text[CELL_MAX], more[32] = "";
	size_t depth;

	if (summary__is_only_sampled(snapshot) && snapshot->functions.count) {
		terminal__print(y, terminal__print(y, 0, STYLE_TITLE, "Hottest: "), STYLE_RUNNING,
				"%s", snapshot->functions.items->name);
		return;
	}
	if (!thread) {
		terminal__print(y, terminal__print(y, 0, STYLE_TITLE, "Running: "), STYLE_PLAIN,
				"nothing");
		return;
	}
	if (others)
		snprintf(more, sizeof(more), " (+%d)", others);
	x = terminal__print(y, 0, overdue_call(thread) ? STYLE_ALARM : STYLE_TITLE,
			    "%s %u%s: ", overdue_call(thread) ? "OVERDUE" : "Running", thread->tid,
			    more);
	depth = thread->running.count - 1;
	room = COLS - x - 1 - format_call(unit, thread, depth, text);
	while (depth && (room -= format_call(unit, thread, depth - 1, text)) >= 0)
		depth--;
	if (depth)
		x = terminal__print(y, x, STYLE_RUNNING, "%s", terminal__glyphs()->ellipsis);
	for (; depth < thread->running.count; depth++) {
		format_call(unit, thread, depth, text);
		x = terminal__print(
			y, x, thread->running.items[depth].overdue ? STYLE_ALARM : STYLE_RUNNING,
			"%s", text);
	}
}

typedef const char *title_fn(enum screen_id screen);

/* The chosen tab always has its full title. */
static int width_of_tabs(const struct controls *controls, title_fn *title_of)
{
	int width = 0;

	for (enum screen_id tab = 0; tab < TABS; tab++)
		width += text__width(tab == controls->tab ? screen__title(tab) : title_of(tab)) +
			 (int)strlen("[1 ]");
	return width;
}

/* The chosen tab has brackets too, for a terminal that shows no style. */
static void draw_tabs(const struct execprof_snapshot *snapshot, const struct controls *controls,
		      int y)
{
	char state[CELL_MAX] = "";
	title_fn *title_of = NULL;
	int x = 0, room;

	if (controls->filter[0])
		text__append(state, sizeof(state), "/%s", controls->filter);
	if (controls->grouped)
		text__append(state, sizeof(state), "%sgrouped", state[0] ? "  " : "");
	if (snapshot->interval)
		text__append(state, sizeof(state), "%slast %.0f s", state[0] ? "  " : "",
			     (double)snapshot->overview.duration_ns / 1e9);
	if (controls->paused)
		text__append(state, sizeof(state), "%sPAUSED", state[0] ? "  " : "");
	room = COLS - text__width(state);
	if (width_of_tabs(controls, screen__title) <= room)
		title_of = screen__title;
	else if (width_of_tabs(controls, screen__short_title) <= room)
		title_of = screen__short_title;
	for (enum screen_id tab = 0; tab < TABS; tab++) {
		if (tab == controls->tab)
			x = terminal__print(y, x, STYLE_KEY, "[%d %s]", tab + 1,
					    screen__title(tab));
		else if (title_of)
			x = terminal__print(y, x, STYLE_PLAIN, " %d %s ", tab + 1, title_of(tab));
		else
			x = terminal__print(y, x, STYLE_PLAIN, " %d ", tab + 1);
	}
	terminal__print(y, MAX(COLS - text__width(state), 0), STYLE_WARNING, "%s", state);
}

/* On a short terminal, the lines with the least to say go first. */
static void draw_header(const struct execprof_snapshot *snapshot, const struct controls *controls,
			int height)
{
	static const struct {
		void (*draw)(const struct execprof_snapshot *snapshot,
			     const struct controls *controls, int y);
		int needs; /* so many lines of header */
	} lines[HEADER_LINES] = {
		{ draw_process, 4 }, { draw_health, 3 }, { draw_summary, 5 },
		{ draw_running, 2 }, { draw_tabs, 1 },
	};

	for (int i = 0, y = 0; i < HEADER_LINES; i++) {
		if (lines[i].needs <= height)
			lines[i].draw(snapshot, controls, y++);
	}
}

/* --- The lines and the bottom bar --- */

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

static void draw_heading(const struct layout *layout, int y, const struct grid *grid)
{
	const int sorted = layout__sort_column(layout, grid);

	terminal__field(y, 0, COLS, FIT_LEFT, STYLE_HEADING, "");
	for (int index = 0, x = 0; index < (int)grid->columns.count; index++) {
		const struct grid_column *column = &grid->columns.items[index];
		const bool descends = (column->kind == AS_TEXT) == layout->position->inverted;
		const enum style style = index == sorted ? STYLE_SORTED : STYLE_HEADING;

		if (!column->width)
			continue;
		x = terminal__field(y, x, column->width, fit_of(grid, column), style,
				    !index && layout__has_title_in_heading(grid) ? grid->title
										 : column->title);
		if (index == sorted)
			terminal__print(y, x, style, "%s",
					descends ? terminal__glyphs()->down
						 : terminal__glyphs()->up);
		x += COLUMN_GAP;
	}
}

/* The lines that lead to a nested row, and the sign of a folded one. Returns the next column. */
static int draw_guides(int y, const struct line *line, enum style style)
{
	const struct terminal_glyphs *glyphs = terminal__glyphs();
	const int depth = line->grid->rows.items[line->row].depth;
	const int thirds = line->grid->has_long_names ? 1 : 2;
	const int room = line->grid->columns.items->width * thirds / 3 / GRID_INDENT;
	int x = 0;

	for (int level = MAX(depth - room, 0) + 1; level <= depth; level++) {
		const bool more = line->siblings_below >> level & 1;
		const char *guide = more ? glyphs->stem : "";

		if (level == depth)
			guide = more ? glyphs->fork : glyphs->corner;
		x = terminal__field(y, x, GRID_INDENT, FIT_LEFT, style, guide);
	}
	return line->folded ? terminal__print(y, x, style, "+ ") : x;
}

static void draw_row(int y, const struct line *line, bool selected)
{
	const struct grid *grid = line->grid;
	const enum style style =
		selected ? STYLE_SELECTED : tones[grid->rows.items[line->row].tone];
	int indent;

	terminal__field(y, 0, COLS, FIT_LEFT, style, "");
	indent = draw_guides(y, line, style);
	for (int index = 0, x = indent; index < (int)grid->columns.count; index++, indent = 0) {
		const struct grid_column *column = &grid->columns.items[index];
		const bool is_picture = column->kind == AS_PICTURE && style == STYLE_PLAIN;

		if (!column->width)
			continue;
		x = terminal__field(y, x, column->width - indent, fit_of(grid, column),
				    is_picture ? STYLE_PICTURE : style,
				    grid__shown(grid, line->row, index));
		x += COLUMN_GAP;
	}
}

static void draw_line(const struct layout *layout, int y, const struct line *line)
{
	const bool selected = line == layout__cursor(layout) && layout->position->moved;

	if (line->kind == LINE_TITLE)
		terminal__print(y, 0, STYLE_TITLE, "%s", line->grid->title);
	else if (line->kind == LINE_HEADING)
		draw_heading(layout, y, line->grid);
	else if (line->kind == LINE_ROW)
		draw_row(y, line, line == layout__cursor(layout));
	else if (line->kind == LINE_TEXT)
		terminal__print(y, 0, selected ? STYLE_SELECTED : tones[line->grid->tone], "%.*s",
				(int)line->length, line->text);
	else if (line->kind == LINE_MORE)
		terminal__print(y, 0, selected ? STYLE_SELECTED : STYLE_PLAIN, "%s",
				grid__more(line->grid).text);
}

static void draw_bar(const struct controls *controls, int y)
{
	int x = 0;

	if (controls->typing) {
		x = terminal__print(y, 0, STYLE_KEY, "Filter:");
		terminal__print(y, x, STYLE_PLAIN, " %s_   Enter keeps it, Esc clears it",
				controls->filter);
		return;
	}
	if (controls->message[0]) {
		terminal__field(y, 0, COLS, FIT_LEFT, STYLE_TITLE, controls->message);
		return;
	}
	for (const struct binding *binding = bindings; binding->act; binding++) {
		if (!binding->brief)
			continue;
		if (x + text__width(binding->spelling) + 1 + text__width(binding->brief) > COLS)
			return;
		x = terminal__print(y, x, STYLE_KEY, "%s", binding->spelling);
		x = terminal__print(y, x, STYLE_PLAIN, " %s", binding->brief) + COLUMN_GAP;
	}
}

/* ncurses sends only what differs from the last time, so nothing flickers. */
void draw__screen(const struct execprof_snapshot *snapshot, const struct controls *controls,
		  const struct layout *layout)
{
	const struct line *lines;
	const int count = layout__visible(layout, &lines);

	erase();
	draw_header(snapshot, controls, layout->top);
	for (int i = 0; i < count; i++)
		draw_line(layout, layout->top + i, &lines[i]);
	if (LINES > 1)
		draw_bar(controls, LINES - 1);
	refresh();
}
