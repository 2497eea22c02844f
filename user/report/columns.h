/* The tables and their columns, as the text report and the live view both show them. */
#pragma once

#include "execprof.h"

#define CELL_MAX 512
#define TABLES (EXECPROF_CUDA + 1)

/* The first four are always shown. */
enum column_id {
	COLUMN_NAME,
	COLUMN_CALLS,
	COLUMN_TOTAL,
	COLUMN_AVG,
	COLUMN_SETTLED,
	COLUMN_SHARE,
	COLUMN_STATUS,
	COLUMN_BOUNDS,
	COLUMN_BOUND_BY,
	COLUMN_CUDA_WAIT,
	COLUMN_LAUNCHES,
	COLUMN_SELF,
	COLUMN_MIN,
	COLUMN_P50,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_OPEN,
	COLUMN_OVERHEAD,
	COLUMN_PIPELINE,
	COLUMN_COVERAGE,
	COLUMNS,
};

/* What a cell depends on besides its row. */
struct cell_style {
	enum execprof_unit unit;
	uint64_t whole_ns;    /* what shares are of */
	bool has_pipelines;   /* then a row outside them has no share */
	const char *pipeline; /* the one that all rows share, or NULL */
	bool shown[COLUMNS];
};

const char *table__title(enum execprof_table table);
const char *unit__name(enum execprof_unit unit);
/* With three decimals and no unit. */
void unit__format(enum execprof_unit unit, double ns, char *out, size_t size);

/* Works out, among other things, which columns have something to say in this snapshot. */
struct cell_style cell_style__for(const struct execprof_snapshot *snapshot,
				  enum execprof_unit unit);

const char *column__title(enum column_id column);
/* Whether the column, if it is shown at all, is in this table. */
bool column__is_in(enum column_id column, enum execprof_table table);
bool column__is_text(enum column_id column);
/* When space is short, the column with the lowest rank goes first. */
int column__rank(enum column_id column);
void column__format(enum column_id column, const struct execprof_row *row,
		    const struct cell_style *style, char out[CELL_MAX]);
/* Orders text from A to Z, and numbers from the largest down. Both rows are of one table. */
int column__compare(enum column_id column, const struct execprof_row *a,
		    const struct execprof_row *b);
/* Sets each shown column's width to that of its title or widest cell, in any table. */
void columns__measure(const struct execprof_snapshot *snapshot, const struct cell_style *style,
		      int widths[COLUMNS]);

/* One line each. */
void summary__format(const struct execprof_overview *overview, const struct cell_style *style,
		     char *out, size_t size);
void health__format(const struct execprof_overview *overview, enum execprof_unit unit, char *out,
		    size_t size);
