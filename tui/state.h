/* What the view shows, and how: keys.c changes it, and draw.c puts it on the screen. */
#pragma once

#include "report/columns.h"

struct view_state {
	struct execprof_snapshot *snapshot;
	enum execprof_unit unit;
	enum column_id sort;
	bool sort_chosen; /* by the user */
	bool inverted;
	int scroll;
	bool paused;
	bool help;
	bool quit;

	/* Left by the last drawing. */
	int widths[COLUMNS]; /* 0 for a column that is not on the screen */
	int page_lines;
	int running_lines; /* only grows, so that the tables stay where they are */
};

struct binding {
	int keys[3];
	const char *spelling;
	const char *brief; /* for the bottom bar, or NULL */
	const char *help;
	void (*act)(struct view_state *state);
};

/* Ends in one with no action. */
extern const struct binding bindings[];

void keys__apply(struct view_state *state, int key);
void draw__screen(struct view_state *state);
