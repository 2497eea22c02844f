/* The view's screens, and the sections that each one shows. */
#pragma once

#include "report/page.h"

/* The first ones have tabs, in this order. The last two cover whichever tab is chosen. */
enum screen_id {
	SCREEN_OVERVIEW,
	SCREEN_COMPONENTS,
	SCREEN_METHODS,
	SCREEN_TREE,
	SCREEN_CUDA,
	SCREEN_THREADS,
	SCREEN_SLOWEST,
	SCREEN_MODULES,
	SCREEN_FUNCTIONS,
	SCREEN_DETAIL,
	SCREEN_HELP,
	SCREENS,
};

#define TABS SCREEN_DETAIL

/* What the detail screen is about. It goes by name, so that it outlives a snapshot. */
struct detail {
	enum {
		DETAIL_TEXT,
		DETAIL_ROW,
		DETAIL_FUNCTION
	} kind;
	char text[2 * CELL_MAX];       /* or the name */
	char scope[SNAPSHOT_TEXT_MAX]; /* a row's pipeline, or a function's file */
	uint32_t number;	       /* a row's table, or a function's line */
};

void detail__describe(struct detail *detail, const struct grid *grid, size_t row);

const char *screen__title(enum screen_id screen);
const char *screen__short_title(enum screen_id screen);
/* Adds the screen's sections to an empty page, and finishes it. */
void screen__fill(enum screen_id screen, const struct detail *detail, struct page *page);
