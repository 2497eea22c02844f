/* A page as lines that fit the terminal, with a cursor on one of them. */
#pragma once

#include "report/page.h"

#define HEADER_LINES 5
#define COLUMN_GAP 2

/* The sort order and the cursor of one screen. */
struct position {
	const char *sort; /* a column's title; NULL for each grid's own order */
	bool inverted;
	int cursor;	    /* the index of a line */
	uint64_t cursor_id; /* the row that the cursor follows as rows move, or 0 */
	bool moved;	    /* by the user */
	int scroll;
};

struct line {
	enum {
		LINE_BLANK,
		LINE_TITLE,
		LINE_HEADING,
		LINE_ROW,  /* the cursor can rest on this kind and the next two */
		LINE_TEXT, /* of a paragraph */
		LINE_MORE, /* says how many rows are left out */
	} kind;
	const struct grid *grid;

	size_t row;
	uint64_t siblings_below; /* a bit for each depth at which another row is yet to come */
	bool has_children;
	bool folded;

	const char *text;
	size_t length;
};

struct layout {
	struct page page;
	struct position *position; /* of the page's screen */
	struct map folded;	   /* a set of row ids */
	ARRAY(struct line) lines;
	int top;    /* the terminal row below the header */
	int height; /* how many lines fit from there on */
};

/* Makes the lines of a newly filled page, and puts the cursor back on its row. */
void layout__arrange(struct layout *layout, struct position *position);
/* The lines that are scrolled into view. Returns how many there are. */
int layout__visible(const struct layout *layout, const struct line **first);
/* The line and the row that the cursor is on, or NULL. */
const struct line *layout__cursor(const struct layout *layout);
const struct grid_row *layout__selected_row(const struct layout *layout);
/* The index of the column that the grid is sorted by, or -1. */
int layout__sort_column(const struct layout *layout, const struct grid *grid);
/* Whether the grid's title takes the place of its first column's. */
bool layout__has_title_in_heading(const struct grid *grid);

/* These show their effect after the next layout__arrange(). */
void layout__move_cursor(struct layout *layout, int lines);
void layout__turn_page(struct layout *layout, int step);
void layout__move_sort(struct layout *layout, int step);
void layout__fold(struct layout *layout, bool folded);
/* Folds every outermost row or, if none is open, unfolds all. */
void layout__fold_all(struct layout *layout);
