/*
 * Settled time: how far the calls of a row pushed back the moment when all work is done.
 *
 * The finish at a time t is the later of t and the end of the GPU's work that was enqueued by then.
 * A call's settled time is the finish at its exit, less that at its entry. Finishes are never seen,
 * so each has bounds; this adds them up. docs/cuda.md has the reasoning.
 */
#pragma once

#include "execprof.h"

/* How long after the GPU is done a sync may return, besides the time without a processor. */
#define GPU_TOLERANCE_NS 500000
#define FINISH_UNBOUNDED UINT64_MAX
#define QUEUE_DEPTHS 3
#define USUAL_DEPTH 1 /* its index */

/* What is known of the finish at one moment. */
struct finish {
	uint64_t time_ns;
	uint64_t low_ns;
	uint64_t high_ns;

	/* These rest on assumptions, and serve only the estimate and the order of rows. */
	uint64_t likely_low_ns;	 /* if copies are quick */
	uint64_t likely_high_ns; /* if streams that were left behind are done */
	bool before_any_work;	 /* that was seen, so that the GPU may well have been idle */
	uint64_t queued_ns[QUEUE_DEPTHS]; /* by the assumed depth of a full queue; else 0 */
	uint64_t guess_ns;		  /* if all launches take equally long */

	uint32_t tid;
	uint64_t operations; /* begun so far */
	uint64_t weight;     /* of those */
	bool crowded;	     /* another may have been reaching its stream just then */
};

struct settled_floor {
	uint64_t low_ns;
	int64_t origin_ns; /* see add_low() */
};

struct settled_sums {
	uint64_t calls;
	uint64_t unbounded_calls; /* they add no more to high_ns than their floor */
	struct settled_floor proven, likely;
	uint64_t high_ns;
	uint64_t guess_ns;

	uint64_t weight;
	/* Of the calls that have an estimate of their own. */
	uint64_t estimated_calls;
	uint64_t estimated_weight;
	uint64_t queued_weight;
	uint64_t estimated_ns[QUEUE_DEPTHS];
	double estimated_squares; /* of each one's time, over its weight */

	struct finish latest_exit;
	uint64_t covered_ns; /* high_ns accounts for all time up to this */
};

/* A zeroed one has no calls. */
struct settled {
	struct settled_sums sums;
	uint64_t pending;	     /* calls that wait for an upper bound */
	struct settled_sums preview; /* with those, as of the latest timeline__preview() */
	uint64_t ended_ns;	     /* its latest call */
	bool doubted;		     /* some calls in the sums may have done work unseen */
};

/* Whether nothing was enqueued between the two. */
bool finish__is_quiet(const struct finish *from, const struct finish *to);
/* `calls` counts the recursive ones inside it too. */
void settled_sums__add(struct settled_sums *sums, const struct finish *entry,
		       const struct finish *exit, uint64_t calls);
/* For a call during which the GPU had nothing to do, at its entry and at its exit. */
void settled__add_exact(struct settled *settled, uint64_t ns, uint64_t weight, uint64_t calls);
/* Unseen work may have been enqueued at any time since then. */
void settled__doubt(struct settled *settled, uint64_t since_ns);

/* The word for finite bounds on so many calls. */
const char *settled__status(uint64_t low_ns, uint64_t high_ns, uint64_t calls);
/* Fills in the settled time and the verdict of a row that has its other numbers. */
void settled__report(const struct settled *settled, uint64_t stall_ns, bool lossy,
		     struct execprof_row *row);
/* What rows are sorted by: the estimate, or else a share by launches. Never shown. */
uint64_t settled__rank(const struct settled *settled);
