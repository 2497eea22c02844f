/* The grid for a table of a snapshot, with only the columns that apply to its rows. */
#pragma once

#include "report/page.h"

struct table {
	const struct page *page;
	struct grid *grid;
	unsigned int met; /* the conditions that columns need, as bits */
};

/* Adds an empty table to the page. */
struct table table__begin(struct page *page, enum execprof_table which);
/* Returns the row's index in the grid. */
size_t table__add_row(const struct table *table, size_t parent, const struct snapshot_row *entry);
/* For page__grid(). */
const char *table__title(enum execprof_table which);
