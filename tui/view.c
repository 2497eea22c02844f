#include "tui/view.h"

#include <curses.h>
#include <stdlib.h>

#include "tui/screen.h"
#include "tui/state.h"

struct view {
	struct view_state state;
};

struct view *view__open(enum execprof_unit unit)
{
	struct view *view = calloc(1, sizeof(*view));

	if (!view || !screen__open()) {
		free(view);
		return NULL;
	}
	view->state.unit = unit;
	return view;
}

void view__show(struct view *view, struct execprof_snapshot *snapshot)
{
	if (!snapshot || view->state.paused) {
		execprof_snapshot__free(snapshot);
		return;
	}
	execprof_snapshot__free(view->state.snapshot);
	view->state.snapshot = snapshot;
	draw__screen(&view->state);
}

bool view__take_keys(struct view *view)
{
	bool changed = false;
	int key;

	while (!view->state.quit && (key = getch()) != ERR) {
		keys__apply(&view->state, key);
		changed = true;
	}
	if (changed && view->state.snapshot)
		draw__screen(&view->state);
	return !view->state.quit;
}

void view__close(struct view *view)
{
	if (!view)
		return;
	screen__close();
	execprof_snapshot__free(view->state.snapshot);
	free(view);
}
