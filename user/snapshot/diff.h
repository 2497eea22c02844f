/* How the time of a call has changed between two snapshots, row by row. See docs/usage.md. */
#pragma once

#include "snapshot/schema.h"
#include "snapshot/snapshot.h"

#define DIFF_NO_LIMIT (-1.0)
#define NOT_LISTED_IN_A "not listed in A"
#define NOT_LISTED_IN_B "not listed in B"

struct change {
	struct row_name row;
	const char *module;   /* of a function; else NULL */
	const char *coverage; /* the worse of the two */
	const char *measure;  /* "host" or "settled"; of a function, "request" or "second" */
	struct side {
		uint64_t calls;
		uint64_t avg_ns;
		bool timed;   /* there are calls or samples */
		bool counted; /* `calls` is known */
	} a, b;
	bool compared; /* both sides are timed */
	double change; /* of the average, as a fraction of a's */
	double spread; /* the change that chance could explain, likewise; negative if unknown */
	const char *verdict;
	bool fails;
	bool is_culprit;       /* its own time has changed the most, and beyond its spread */
	double self_change_ns; /* what modules and functions are ordered by */
};

/* A diff's texts belong to its snapshots. */
struct diff {
	const struct execprof_snapshot *a, *b;
	double limit; /* a fraction, or DIFF_NO_LIMIT */
	ARRAY(struct change) changes;
	ARRAY(struct change) functions;
	uint64_t compared;
	uint64_t failures;
};

extern const struct field schema_diff[]; /* the first two fields are its lists */

/* For qsort(): the largest first, up or down. */
int change__by_self_change(const void *first, const void *second);

/* Fills in a diff that has its snapshots and limit. False when out of memory. */
bool diff__compare(struct diff *diff);
void diff__free(struct diff *diff);
