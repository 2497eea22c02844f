/* The keyboard, and the settings that the user has chosen with it. */
#pragma once

#include "tui/layout.h"
#include "tui/screens.h"
#include "tui/view.h"

#define FILTER_MAX 64

struct controls {
	struct layout *layout; /* which has the rows that keys act on */
	enum execprof_unit unit;
	enum screen_id tab, tab_before_tree;
	bool in_detail, in_help;
	struct detail detail;
	struct position positions[SCREENS];
	bool grouped; /* sibling modules are one row */
	bool paused;
	bool recent; /* show the last seconds, not all since the start */
	enum view_request request;

	char filter[FILTER_MAX];
	bool typing;		/* the filter */
	char message[CELL_MAX]; /* in the bottom bar, until the next key */
};

struct binding {
	int keys[TABS];
	const char *spelling;
	const char *brief; /* for the bottom bar, or NULL */
	const char *help;
	void (*act)(struct controls *controls, int key);
};

/* Ends in one with no action. */
extern const struct binding bindings[];

enum screen_id controls__screen(const struct controls *controls);
void controls__apply_key(struct controls *controls, int key);
