/*
 * A grid is a table as it is shown: columns, and rows of finished text. It is the only thing that
 * the text report prints and the view draws, so the two cannot disagree.
 *
 * A section fills a grid from left to right: grid__row(), then one call for each cell. A row may
 * stop early. No such call fails; if memory runs out, the grid is marked incomplete and the page
 * drops it. The rest of the structure is for the view. It sorts by each cell's value, folds rows
 * under their parents, keeps the cursor on a row's id as snapshots change, and drops columns by
 * rank when the terminal is narrow.
 */
#pragma once

#include <stdint.h>

#include "snapshot/snapshot.h"

#define CELL_MAX 1024
#define GRID_INDENT 3 /* columns for each level of rows */
#define GRID_NO_PARENT SIZE_MAX

enum column_kind {
	AS_NUMBER,
	AS_TEXT,
	AS_PICTURE, /* a bar or a sparkline, only in the view */
};

struct grid_column {
	const char *title;
	enum column_kind kind;
	int rank;	/* where space is short, the column with the lowest goes first */
	bool optional;	/* left out if all of its cells are empty */
	int width;	/* of its title or widest cell; 0 if it is left out */
	bool keeps_end; /* text that is too wide keeps its end, as in the first column */
};

struct cell {
	char *text;   /* NULL if empty */
	double value; /* the sort key, except in columns of text */
};

enum tone {
	TONE_PLAIN,
	TONE_TITLE,
	TONE_INEXACT, /* its numbers are not exact */
	TONE_ALARM,
};

struct grid_row {
	size_t parent; /* an earlier row */
	int depth;
	enum tone tone;
	const struct snapshot_row *subject;	  /* the row that it shows, or NULL */
	const struct execprof_function *function; /* the function that it shows, or NULL */
	uint64_t id;				  /* the same from one snapshot to the next */
};

/* A grid without columns is a paragraph, and its title is the text. */
struct grid {
	char *title;
	enum tone tone;	     /* of a paragraph */
	const char *order;   /* the title of the column that it is sorted by, or NULL */
	bool aligned;	     /* lines up with the other aligned grids on its page */
	bool has_long_names; /* which get more room than usual */
	int depth;	     /* of its deepest row */
	size_t left_out;     /* the number of rows that are omitted */
	const char *noun;    /* for an omitted row, such as " module"; or NULL */
	const char *why;     /* such as " with no calls" */
	ARRAY(struct grid_column) columns;
	ARRAY(struct grid_row) rows;
	ARRAY(struct cell) cells; /* row by row */
	bool incomplete;	  /* memory ran out */
};

/* `columns` ends in one without a title. */
void grid__add_columns(struct grid *grid, const struct grid_column *columns);
/* Begins a row and returns its index. `key` and `number` must be unique among its siblings. */
size_t grid__row(struct grid *grid, size_t parent, const char *key, uint64_t number);
/* Begins a row about `name`, toned by the state of its snapshot row, `entry`, which may be NULL. */
size_t grid__row_about(struct grid *grid, size_t parent, struct row_name name,
		       const struct snapshot_row *entry);
void grid__row_of_function(struct grid *grid, const struct execprof_function *function);
/* Overrides the tone of the latest row. */
void grid__set_tone(struct grid *grid, enum tone tone);
__attribute__((format(printf, 3, 4))) void grid__cell(struct grid *grid, double value,
						      const char *format, ...);
/* `text` may be NULL. */
void grid__text(struct grid *grid, const char *text);
void grid__count(struct grid *grid, uint64_t count);
/* Adds the coverage, or an empty cell if it is exact. */
void grid__coverage(struct grid *grid, const char *coverage);

/* Sets the columns' widths, once all rows are there. The first leaves room to indent children. */
void grid__measure(struct grid *grid);
/* Widens the columns that the two have in common, so that they line up. */
void grid__align(struct grid *a, struct grid *b);
/* Returns an empty cell past the end of a row. */
const struct cell *grid__at(const struct grid *grid, size_t row, size_t column);
/* The text to show for a cell: "-" if it is empty. */
const char *grid__shown(const struct grid *grid, size_t row, size_t column);
/* A row's cells from column `first` on, each after its title. */
void grid__spell_out(const struct grid *grid, size_t row, size_t first, char *out, size_t size);
/* The index of the column with this title, if it is not left out; or -1. */
int grid__find_column(const struct grid *grid, const char *title);
void grid__free(struct grid *grid);

/* The line about the omitted rows, such as "and 3 more modules". */
struct grid_more {
	char text[96];
} grid__more(const struct grid *grid);
