/* The live view. It sees snapshots, and nothing else of the library. */
#pragma once

#include "execprof.h"

#define VIEW_RECENT_S 10

/* What the user has asked for that the view cannot do itself. */
enum view_request {
	VIEW_NOTHING,
	VIEW_QUIT,
	VIEW_REFRESH,
	VIEW_RESET,
	VIEW_SAVE,
	VIEW_TIME_FUNCTION, /* view__chosen_function() */
};

struct view;

/* Takes over the terminal. NULL if the terminal cannot do it. */
struct view *view__open(enum execprof_unit unit);
/* Whether the next snapshot should be of the last VIEW_RECENT_S seconds. */
bool view__wants_recent(const struct view *view);
/* False while the view is paused. */
bool view__wants_snapshot(const struct view *view);
/* Frees the snapshot, so that two need not be in memory at once. The screen stays as it is. */
void view__drop_snapshot(struct view *view);
/* Takes over the snapshot, which may be NULL, and redraws. */
void view__show(struct view *view, struct execprof_snapshot *snapshot);
/* The snapshot that is on the screen, or NULL. */
const struct execprof_snapshot *view__snapshot(const struct view *view);
/* The function that the cursor is on, or NULL. It is part of that snapshot. */
const struct execprof_function *view__chosen_function(const struct view *view);
/* Acts on the keys typed so far, up to the first that makes a request, and returns that. */
enum view_request view__take_keys(struct view *view);
/* Shows the text in the bottom bar, until the next key. */
__attribute__((format(printf, 2, 3))) void view__say(struct view *view, const char *format, ...);
/* Restores the terminal. */
void view__close(struct view *view);
