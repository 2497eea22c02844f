/*
 * A table as it is shown: columns, and rows of finished text. The text report prints grids as they
 * are; the live view also sorts, filters, folds and narrows them.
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
	AS_PICTURE, /* which only the view has */
};

struct grid_column {
	const char *title;
	enum column_kind kind;
	int rank;	/* where space is short, the column with the lowest goes first */
	bool optional;	/* it is left out if none of its cells says anything */
	int width;	/* of its title or widest cell; 0 if it is left out */
	bool keeps_end; /* of text that is too wide for it, as the first column does */
};

struct cell {
	char *text;   /* NULL where there is nothing to say */
	double value; /* what all but text is sorted by */
};

enum tone {
	TONE_PLAIN,
	TONE_TITLE,
	TONE_DOUBT, /* its numbers are not exact */
	TONE_ALARM,
};

struct grid_row {
	size_t parent; /* an earlier row */
	int depth;
	enum tone tone;
	const struct snapshot_row *subject;	  /* what it is about, or NULL */
	const struct execprof_function *function; /* likewise */
	uint64_t id;				  /* the same from one snapshot to the next */
};

/* One without columns is a paragraph: its title alone. */
struct grid {
	char *title;
	enum tone tone;	     /* of a paragraph */
	const char *order;   /* the title of the column that it is sorted by, or NULL */
	bool aligned;	     /* with the others on its page that are */
	bool has_long_names; /* which get more room than usual */
	int depth;	     /* of its deepest row */
	size_t left_out;     /* rows */
	const char *noun;    /* for one of those, such as " module"; or NULL */
	const char *why;     /* such as " with no calls" */
	ARRAY(struct grid_column) columns;
	ARRAY(struct grid_row) rows;
	ARRAY(struct cell) cells; /* row by row */
	bool incomplete;	  /* memory ran out */
};

/* `columns` ends in one without a title. */
void grid__add_columns(struct grid *grid, const struct grid_column *columns);
/*
 * Begins a row, and returns its index. The calls that follow fill it from the left. `key` and
 * `number` tell it from the other children of its parent.
 */
size_t grid__row(struct grid *grid, size_t parent, const char *key, uint64_t number);
size_t grid__row_about(struct grid *grid, size_t parent, struct row_name name);
void grid__row_of_function(struct grid *grid, const struct execprof_function *function);
/* Of the latest row. */
void grid__describe(struct grid *grid, const struct snapshot_row *subject, enum tone tone);
__attribute__((format(printf, 3, 4))) void grid__cell(struct grid *grid, double value,
						      const char *format, ...);
/* `text` may be NULL. */
void grid__text(struct grid *grid, const char *text);
void grid__count(struct grid *grid, uint64_t count);
/* An empty cell if it is exact. */
void grid__coverage(struct grid *grid, const char *coverage);

/* Sets the columns' widths, once all rows are there. The first leaves room to indent children. */
void grid__measure(struct grid *grid);
/* Widens the columns that the two have in common, so that they line up. */
void grid__align(struct grid *a, struct grid *b);
/* An empty one where the row has ended. */
const struct cell *grid__at(const struct grid *grid, size_t row, size_t column);
/* What stands in a cell. */
const char *grid__shown(const struct grid *grid, size_t row, size_t column);
/* A row's cells from column `first` on, each after its title. */
void grid__spell_out(const struct grid *grid, size_t row, size_t first, char *out, size_t size);
/* The index of the column with this title, if it is not left out; or -1. */
int grid__find_column(const struct grid *grid, const char *title);
void grid__free(struct grid *grid);

/* The line that tells of the rows that are left out. */
struct grid_more {
	char text[96];
} grid__more(const struct grid *grid);
