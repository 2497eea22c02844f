/* The lines at the top: the process, how tracing goes, the summary, what is running, the tabs. */
#include <curses.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "report/summary.h"
#include "tui/screen.h"
#include "tui/state.h"

static void draw_process(const struct view *view, int y)
{
	const struct execprof_overview *overview = &view->snapshot->overview;
	char pipelines[SUMMARY_MAX];
	const size_t processes = view->snapshot->processes.count;
	int x = overview->pid ? screen__print(y, 0, STYLE_TITLE, "PID %d  ", overview->pid) : 0;

	if (processes)
		x = screen__print(y, x, STYLE_TITLE, "%zu process%s  ", processes,
				  processes > 1 ? "es" : "");
	summary__pipelines(view->snapshot, pipelines);
	if (pipelines[0])
		x = screen__print(y, x, STYLE_TITLE, "%s  ", pipelines);
	if (overview->python)
		x = screen__print(y, x, STYLE_PLAIN, "Python %s  ", overview->python);
	screen__field(y, x, COLS - x, FIT_NAME, STYLE_PLAIN, overview->command);
}

static void draw_health(const struct view *view, int y)
{
	const struct execprof_snapshot *snapshot = view->snapshot;
	const struct execprof_overview *overview = &snapshot->overview;
	const unsigned long long seconds = snapshot->elapsed_ns / NS_PER_S;
	const bool sampled = summary__is_only_sampled(snapshot);
	const double rate = NS_PER_S * ratio(sampled ? overview->samples : snapshot->requests,
					     overview->duration_ns);
	int x = screen__print(y, 0, STYLE_PLAIN, "%llu:%02llu:%02llu  ", seconds / 3600,
			      seconds / 60 % 60, seconds % 60);

	x = screen__print(y, x, STYLE_TITLE, "%.*f %s/s",
			  rate && rate < 0.1 ? 4
			  : rate < 100	     ? 2
					     : 0,
			  rate, sampled ? "samples" : "calls");
	x = screen__print(y, x, STYLE_PLAIN, "  engine %s  overhead ~%.1f%%  ", overview->engine,
			  summary__overhead(snapshot));
	x = screen__print(y, x, overview->lost_events ? STYLE_ALARM : STYLE_PLAIN,
			  "%" PRIu64 " lost", overview->lost_events);
	if (snapshot->note)
		screen__field(y, x + COLUMN_GAP, COLS - x - COLUMN_GAP, FIT_LEFT, STYLE_PLAIN,
			      snapshot->note);
}

static void draw_summary(const struct view *view, int y)
{
	char line[SUMMARY_MAX];

	summary__fit(view->snapshot, view->unit, COLS, line);
	screen__print(y, 0, STYLE_PLAIN, "%s", line);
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

/* One that is overdue, or else the one that has run the longest. */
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

static int format_call(const struct view *view, const struct snapshot_thread *thread, size_t depth,
		       char out[CELL_MAX])
{
	const struct running_call *running = &thread->running.items[depth];

	out[0] = '\0';
	text__append(out, CELL_MAX, "%s%s %s%s %s", depth ? " > " : "", running->row.name,
		     running->call.older ? ">=" : "",
		     unit__format(view->unit, running->call.age_ns), unit__name(view->unit));
	if (running == overdue_call(thread))
		text__append(out, CELL_MAX, ", usually %s",
			     unit__format(view->unit, running->usual_ns));
	return text__width(out);
}

/* If a thread's calls do not fit, the innermost are kept. */
static void draw_running(const struct view *view, int y)
{
	int others, x, room;
	const struct snapshot_thread *thread = choose_thread(view->snapshot, &others);
	char text[CELL_MAX], more[32] = "";
	size_t depth;

	if (summary__is_only_sampled(view->snapshot) && view->snapshot->functions.count) {
		screen__print(y, screen__print(y, 0, STYLE_TITLE, "Hottest: "), STYLE_RUNNING, "%s",
			      view->snapshot->functions.items->name);
		return;
	}
	if (!thread) {
		screen__print(y, screen__print(y, 0, STYLE_TITLE, "Running: "), STYLE_PLAIN,
			      "nothing");
		return;
	}
	if (others)
		snprintf(more, sizeof(more), " (+%d)", others);
	x = screen__print(y, 0, overdue_call(thread) ? STYLE_ALARM : STYLE_TITLE,
			  "%s %u%s: ", overdue_call(thread) ? "OVERDUE" : "Running", thread->tid,
			  more);
	depth = thread->running.count - 1;
	room = COLS - x - 1 - format_call(view, thread, depth, text);
	while (depth && (room -= format_call(view, thread, depth - 1, text)) >= 0)
		depth--;
	if (depth)
		x = screen__print(y, x, STYLE_RUNNING, "%s", screen__glyphs()->ellipsis);
	for (; depth < thread->running.count; depth++) {
		format_call(view, thread, depth, text);
		x = screen__print(
			y, x, thread->running.items[depth].overdue ? STYLE_ALARM : STYLE_RUNNING,
			"%s", text);
	}
}

typedef const char *title_fn(enum screen_id screen);

/* The chosen one always has its whole title. */
static int width_of_tabs(const struct view *view, title_fn *title_of)
{
	int width = 0;

	for (enum screen_id tab = 0; tab < TABS; tab++)
		width += text__width(tab == view->tab ? screen__title(tab) : title_of(tab)) +
			 (int)strlen("[1 ]");
	return width;
}

/* The chosen tab has brackets too, for a terminal that shows no style. */
static void draw_tabs(const struct view *view, int y)
{
	const struct execprof_snapshot *snapshot = view->snapshot;
	char state[CELL_MAX] = "";
	title_fn *title_of = NULL;
	int x = 0, room;

	if (view->filter[0])
		text__append(state, sizeof(state), "/%s", view->filter);
	if (view->grouped)
		text__append(state, sizeof(state), "%sgrouped", state[0] ? "  " : "");
	if (snapshot->interval)
		text__append(state, sizeof(state), "%slast %.0f s", state[0] ? "  " : "",
			     (double)snapshot->overview.duration_ns / 1e9);
	if (view->paused)
		text__append(state, sizeof(state), "%sPAUSED", state[0] ? "  " : "");
	room = COLS - text__width(state);
	if (width_of_tabs(view, screen__title) <= room)
		title_of = screen__title;
	else if (width_of_tabs(view, screen__short_title) <= room)
		title_of = screen__short_title;
	for (enum screen_id tab = 0; tab < TABS; tab++) {
		if (tab == view->tab)
			x = screen__print(y, x, STYLE_KEY, "[%d %s]", tab + 1, screen__title(tab));
		else if (title_of)
			x = screen__print(y, x, STYLE_PLAIN, " %d %s ", tab + 1, title_of(tab));
		else
			x = screen__print(y, x, STYLE_PLAIN, " %d ", tab + 1);
	}
	screen__print(y, MAX(COLS - text__width(state), 0), STYLE_WARNING, "%s", state);
}

/* On a short terminal, the lines with the least to say go first. */
void header__draw(const struct view *view)
{
	static const struct {
		void (*draw)(const struct view *view, int y);
		int needs; /* so many lines of header */
	} lines[HEADER_LINES] = {
		{ draw_process, 4 }, { draw_health, 3 }, { draw_summary, 5 },
		{ draw_running, 2 }, { draw_tabs, 1 },
	};

	for (int i = 0, y = 0; i < HEADER_LINES; i++) {
		if (lines[i].needs <= view->top)
			lines[i].draw(view, y++);
	}
}
