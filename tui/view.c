#include "tui/view.h"

#include <curses.h>

#include "base/text.h"
#include "tui/screen.h"
#include "tui/state.h"

struct view *view__open(enum execprof_unit unit)
{
	struct view *view = calloc(1, sizeof(*view));

	if (!view || !screen__open()) {
		free(view);
		return NULL;
	}
	view->unit = unit;
	return view;
}

bool view__wants_recent(const struct view *view)
{
	return view->recent;
}

static void draw(const struct view *view)
{
	if (view->snapshot && screen__is_ready())
		draw__screen(view);
}

bool view__wants_snapshot(const struct view *view)
{
	return !view->paused || !view->snapshot;
}

void view__drop_snapshot(struct view *view)
{
	view->lines.count = 0;
	page__free(&view->page);
	execprof_snapshot__free(view->groups);
	execprof_snapshot__free(view->snapshot);
	view->snapshot = view->groups = NULL;
}

void view__show(struct view *view, struct execprof_snapshot *snapshot)
{
	if (snapshot && view__wants_snapshot(view)) {
		view__drop_snapshot(view);
		view->snapshot = snapshot;
		layout__arrange(view);
	} else {
		execprof_snapshot__free(snapshot);
	}
	draw(view);
}

const struct execprof_function *view__chosen_function(const struct view *view)
{
	const struct grid_row *row = keys__chosen_row(view);

	return row ? row->function : NULL;
}

const struct execprof_snapshot *view__snapshot(const struct view *view)
{
	return view->snapshot;
}

/* Each key acts on what the last one would have shown, however fast they come. */
enum view_wish view__take_keys(struct view *view)
{
	bool changed = false;
	int key;

	view->wish = VIEW_CONTENT;
	while (!view->wish && (key = getch()) != ERR) {
		keys__apply(view, key);
		if (view->snapshot)
			layout__arrange(view);
		changed = true;
	}
	if (changed && !view->wish)
		draw(view);
	return view->wish;
}

void view__say(struct view *view, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text__vformat(view->message, sizeof(view->message), format, args);
	va_end(args);
	draw(view);
}

void view__close(struct view *view)
{
	if (!view)
		return;
	screen__close();
	view__drop_snapshot(view);
	array__free(&view->lines);
	map__clear(&view->folded, NULL);
	free(view);
}
