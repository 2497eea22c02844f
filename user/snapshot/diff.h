/* How the time of a call has changed between two snapshots, row by row. See docs/comparing.md. */
#pragma once

#include "snapshot/schema.h"
#include "snapshot/snapshot.h"

#define DIFF_NO_LIMIT (-1.0)

struct change {
	struct row_name row;
	const char *coverage; /* the worse of the two */
	const char *measure;  /* "host" or "settled" */
	struct side {
		uint64_t calls;
		uint64_t avg_ns;
		bool timed; /* it has calls */
	} a, b;
	bool compared; /* both have */
	double change; /* of the average, as a fraction of a's */
	double spread; /* the change that chance could explain, likewise; negative if unknown */
	const char *verdict;
	bool fails;
};

/* Its texts belong to the snapshots. */
struct diff {
	const struct execprof_snapshot *a, *b;
	double limit; /* a fraction, or DIFF_NO_LIMIT */
	ARRAY(struct change) changes;
	uint64_t compared;
	uint64_t failures;
};

extern const struct field schema_diff[]; /* the first is the list of changes */

/* Fills in a diff that has its snapshots and limit. False when out of memory. */
bool diff__compare(struct diff *diff);
void diff__free(struct diff *diff);
