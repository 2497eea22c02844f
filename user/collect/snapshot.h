/* Takes a snapshot of the collector. */
#pragma once

#include "collect/collector.h"
#include "collect/period.h"
#include "snapshot/snapshot.h"

/*
 * `facts` holds what the collector cannot know: the process, the engine, the probes' hits and
 * cost, and events lost on the way to it. NULL when out of memory.
 */
struct execprof_snapshot *collector__snapshot(struct collector *collector,
					      const struct execprof_overview *facts,
					      struct period period, uint64_t now_ns);

/* --- For take.c and its parts --- */

/* The calls of one row or node that have not ended. */
struct open_calls {
	uint64_t count;
	uint64_t ns;
	const struct thread *thread; /* the last one counted: recursive calls add no time */
};

struct take {
	struct execprof_snapshot *snapshot;
	struct collector *collector;
	struct period period;
	uint64_t now_ns;
	bool has_losses;
	bool lossy; /* those may have touched any row */
	struct totals totals;
	struct map open;      /* of open_calls, by row and by node */
	struct map pipelines; /* of the pipelines that have run, by label */
	struct map shown;     /* the rows that are in the tables, to their index there */
	unsigned int marks;   /* 1 << coverage, for each in use */
};

/* With the collector's texts, not the snapshot's. */
struct row_name row__name(const struct row *row);
const char *take__coverage(struct take *take, const struct row *row);
/* The copy in the tables of a row that has spans, or NULL. */
const struct execprof_row *take__copy_of(const struct take *take, const struct row *row);

/* take_row.c */
/* False for a module that is called only inside a request, whose calls are module_calls. */
bool row__has_spans(const struct row *row);
/* What the row is sorted by, over the whole run. */
uint64_t take__rank(const struct take *take, const struct row *row);
/* Fills in all but the copy's texts. Returns the self time that the row has lent to requests. */
uint64_t take__numbers(struct take *take, const struct row *row, struct snapshot_row *copy);
/*
 * The period's part of a row's or node's counts, with its calls that have not ended among the open
 * ones. Returns how much of the time in them lies before the period.
 */
uint64_t take__counts(struct take *take, const void *owner, const struct counts *all,
		      struct counts *counts);

/* take_calls.c. The first comes before the tables, and the others after. */
void take__threads(struct take *take);
void take__tree(struct take *take);
void take__slowest(struct take *take);
void take__compiles(struct take *take);

/* take_runtimes.c */
void take__runtimes(struct take *take);

/* take_cuda.c */
void take__cuda_of_row(struct take *take, const struct row *row, const struct gpu_usage *usage,
		       struct execprof_row *copy);
void take__cuda(struct take *take);
