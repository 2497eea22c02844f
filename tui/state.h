/* What the view shows, and how. Keys change it, layout.c makes lines, draw.c shows them. */
#pragma once

#include "report/page.h"
#include "tui/view.h"

#define HEADER_LINES 5
#define COLUMN_GAP 2
#define FILTER_MAX 64

/* The first ones have tabs, in this order. The last two lie over whichever of those is chosen. */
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

/* Where the user is on one screen. */
struct place {
	const char *sort; /* a column's title; NULL for each grid's own order */
	bool inverted;
	int cursor;	    /* a line */
	uint64_t cursor_id; /* of the row that it stays on as rows move; 0 for none */
	bool moved;	    /* by the user */
	int scroll;
};

struct line {
	enum {
		LINE_BLANK,
		LINE_TITLE,
		LINE_HEADING,
		LINE_ROW,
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

struct view {
	struct execprof_snapshot *snapshot;
	struct execprof_snapshot *groups; /* its modules with siblings grouped, once needed */
	enum execprof_unit unit;
	enum screen_id tab;
	enum screen_id tab_before_tree;
	bool in_detail;
	bool in_help;
	struct place places[SCREENS];
	struct map folded; /* rows, by id */
	bool grouped;	   /* siblings among the modules */
	bool paused;
	bool recent; /* it asks for the last seconds, and not for all since the start */
	enum view_wish wish;

	char filter[FILTER_MAX];
	bool typing;		/* the filter */
	char message[CELL_MAX]; /* in the bottom bar, until the next key */

	/* What the detail is of: a row, or else only this text. */
	struct {
		bool is_row;
		char text[2 * CELL_MAX];
		char pipeline[SNAPSHOT_TEXT_MAX];
		enum execprof_table table;
	} detail;

	/* Left by the last layout. */
	struct page page;
	ARRAY(struct line) lines;
	int top;	/* the screen row of the first line that shows */
	int page_lines; /* how many do */
};

static inline enum screen_id view__screen(const struct view *view)
{
	return view->in_help ? SCREEN_HELP : view->in_detail ? SCREEN_DETAIL : view->tab;
}

/* --- keys.c --- */

struct binding {
	int keys[TABS];
	const char *spelling;
	const char *brief; /* for the bottom bar, or NULL */
	const char *help;
	void (*act)(struct view *view, int key);
};

/* Ends in one with no action. */
extern const struct binding bindings[];

/* The row that the cursor is on, or NULL. */
const struct grid_row *keys__chosen_row(const struct view *view);
void keys__apply(struct view *view, int key);

/* --- screens.c --- */

const char *screen__title(enum screen_id screen);
/* For where the title has no room. */
const char *screen__short_title(enum screen_id screen);
/* Makes the page of the present screen. */
void screens__fill(struct view *view);

/* --- layout.c --- */

/* Makes the lines, and settles the cursor among them. */
void layout__arrange(struct view *view);
bool layout__has_title_in_heading(const struct grid *grid);
/* The line that the cursor is on, or NULL. */
const struct line *layout__cursor(const struct view *view);
/* Moves it by so many lines, and on to one that it can rest on. */
void layout__move_cursor(struct view *view, int lines);

/* --- order.c --- */

/* The index of the column that the grid is sorted by, or -1. */
int order__column(const struct place *place, const struct grid *grid);
/* Adds a line for each row that passes the filter and is not folded away, in order. */
void order__add_rows(struct view *view, const struct grid *grid);

/* --- header.c and draw.c --- */

void header__draw(const struct view *view);
void draw__screen(const struct view *view);
