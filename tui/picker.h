/* A list on the terminal, from which the user picks one row. */
#pragma once

#include "report/grid.h"

enum pick {
	PICK_NOT_YET,
	PICK_MADE,
	PICK_DECLINED,
};

/* A zeroed picker has its cursor on the first row. */
struct picker {
	/*
	 * The id of the row under the cursor. The cursor follows its row from one grid to the next.
	 * If the row is gone, it is nowhere, so that Enter cannot pick a row that the user has not
	 * seen.
	 */
	uint64_t cursor;
	size_t top; /* the first row in view */
};

/*
 * Shows the grid, which must be measured, on the open terminal, and takes keys for up to `wait_ns`.
 * `if_empty` stands in for its rows if it has none. With PICK_MADE, `row` is the one picked.
 */
enum pick picker__run(struct picker *picker, const struct grid *grid, const char *if_empty,
		      uint64_t wait_ns, size_t *row);
