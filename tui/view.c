/*
 * Each new snapshot and each key goes through the same steps, and nothing is updated in place. The
 * controls (keys.h) say which screen is wanted. That screen (screens.h) fills a page with the same
 * grids that the text report prints. The layout (layout.h) sorts, filters and folds them into lines
 * that fit the terminal, and draw.h shows those.
 */
#include "tui/view.h"

#include <curses.h>

#include "base/text.h"
#include "tui/draw.h"
#include "tui/terminal.h"

#define ROWS_MAX 200 /* without calls, and in CUDA's lists; a filter reaches the rest */

struct view {
	struct execprof_snapshot *snapshot;
	struct execprof_snapshot *groups; /* its modules with siblings grouped, once needed */
	struct controls controls;
	struct layout layout;
};

struct view *view__open(enum execprof_unit unit)
{
	struct view *view = calloc(1, sizeof(*view));

	if (!view || !terminal__open()) {
		free(view);
		return NULL;
	}
	view->controls = (struct controls){ &view->layout, unit };
	view->layout.position = view->controls.positions;
	return view;
}

bool view__wants_recent(const struct view *view)
{
	return view->controls.recent;
}

static void arrange(struct view *view)
{
	struct controls *controls = &view->controls;
	const enum screen_id screen = controls__screen(controls);
	struct page *page = &view->layout.page;

	page__free(page);
	page__init(page, view->snapshot, controls->unit, &terminal__glyphs()->pictures,
		   controls->filter[0] ? SIZE_MAX : ROWS_MAX);
	if (controls->filter[0] && screen < TABS)
		page->filter = controls->filter;
	if (controls->grouped && !view->groups)
		view->groups = snapshot__group_siblings(view->snapshot);
	if (controls->grouped && view->groups)
		page->modules = view->groups;
	screen__fill(screen, &controls->detail, page);
	layout__arrange(&view->layout, &controls->positions[screen]);
}

static void draw(const struct view *view)
{
	if (view->snapshot && terminal__is_ready())
		draw__screen(view->snapshot, &view->controls, &view->layout);
}

bool view__wants_snapshot(const struct view *view)
{
	return !view->controls.paused || !view->snapshot;
}

void view__drop_snapshot(struct view *view)
{
	view->layout.lines.count = 0;
	page__free(&view->layout.page);
	execprof_snapshot__free(view->groups);
	execprof_snapshot__free(view->snapshot);
	view->snapshot = view->groups = NULL;
}

void view__show(struct view *view, struct execprof_snapshot *snapshot)
{
	if (snapshot && view__wants_snapshot(view)) {
		view__drop_snapshot(view);
		view->snapshot = snapshot;
		arrange(view);
	} else {
		execprof_snapshot__free(snapshot);
	}
	draw(view);
}

const struct execprof_function *view__chosen_function(const struct view *view)
{
	const struct grid_row *row = layout__selected_row(&view->layout);

	return row ? row->function : NULL;
}

const struct execprof_snapshot *view__snapshot(const struct view *view)
{
	return view->snapshot;
}

/* Each key acts on what the last one would have shown, however fast they come. */
enum view_request view__take_keys(struct view *view)
{
	bool changed = false;
	int key;

	view->controls.request = VIEW_NOTHING;
	while (!view->controls.request && (key = getch()) != ERR) {
		controls__apply_key(&view->controls, key);
		if (view->snapshot)
			arrange(view);
		changed = true;
	}
	if (changed && !view->controls.request)
		draw(view);
	return view->controls.request;
}

void view__say(struct view *view, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text__vformat(view->controls.message, sizeof(view->controls.message), format, args);
	va_end(args);
	draw(view);
}

void view__close(struct view *view)
{
	if (!view)
		return;
	terminal__close();
	view__drop_snapshot(view);
	array__free(&view->layout.lines);
	map__clear(&view->layout.folded, NULL);
	free(view);
}
