/* A snapshot while it is being built, and what its tables and lists must agree on. */
#pragma once

#include "collect/period.h"
#include "collect/stats.h"

struct thread;

struct builder {
	struct execprof_snapshot *snapshot;
	struct period period;
	uint64_t start_ns; /* of the statistics */
	uint64_t now_ns;
	bool has_waits;
	bool has_losses;
	bool all_lossy;	    /* the lost events may have been of any row */
	struct map open;    /* of open_calls, by row and by tree node */
	struct map shown;   /* the index in its table of each shown row that has spans */
	unsigned int marks; /* 1 << coverage, for each that needs its note */
};

/* The calls of one row or node that have not ended. */
struct open_calls {
	uint64_t count;
	uint64_t ns;
	const struct thread *thread; /* the last one counted: recursive calls add no time */
};

/* In these three, `owner` is a row or a node. `thread` is NULL for a suspended call. */
void builder__add_open_call(struct builder *builder, const void *owner, uint64_t begin_ns,
			    const struct thread *thread);
struct open_calls builder__open_calls(const struct builder *builder, const void *owner);
/*
 * Fills in `counts` with the period's part of `all`, and the calls that are open now. Returns how
 * much of the time in those counts lies before the period.
 */
uint64_t builder__counts(struct builder *builder, const void *owner, const struct counts *all,
			 struct counts *counts);
/* The period's part of some durations, for the snapshot to own. NULL if there are none. */
struct histogram *builder__durations(struct builder *builder, const struct histogram *all);

/* Splits `ns`, of which so much was a wait for a device. */
struct time_split builder__split(const struct builder *builder, const struct waits *waits,
				 uint64_t ns, uint64_t device_ns);

enum coverage builder__coverage(const struct builder *builder, const struct row *row);
/* The word for a row's coverage. The snapshot will have the note that explains it. */
const char *builder__mark(struct builder *builder, const struct row *row);
/* The row's name, in texts that the snapshot owns. */
struct row_name builder__name(struct builder *builder, const struct row *row);
/* The copy in the tables of a row that has spans, or NULL. */
const struct execprof_row *builder__shown_row(const struct builder *builder, const struct row *row);
