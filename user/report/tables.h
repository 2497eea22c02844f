/* A grid whose rows are rows of a snapshot, with the columns that have something to say. */
#pragma once

#include "report/page.h"

struct table {
	const struct page *page;
	struct grid *grid;
	unsigned int met; /* the conditions that columns need, as bits */
};

/* Adds an empty one to the page. */
struct table table__begin(struct page *page, enum execprof_table which);
/* Returns its index in the grid. */
size_t table__add_row(const struct table *table, size_t parent, const struct snapshot_row *entry);
const char *table__title(enum execprof_table which);
