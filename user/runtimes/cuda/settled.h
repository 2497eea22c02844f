/* A row's settled time: the sums of its spans' bounds and estimates. gpu.h defines it. */
#pragma once

#include "execprof.h"
#include "runtimes/cuda/scenarios.h"

/* How long after the GPU is done a sync may return, besides the time without a processor. */
#define GPU_TOLERANCE_NS 500000
/* A share, for what no scenario knows of: kernels that overlap, or a sync that returns late. */
#define ESTIMATE_ERROR_MIN 0.02
#define FINISH_UNBOUNDED UINT64_MAX

/* What is known of the finish at one moment. */
struct finish {
	uint64_t time_ns;
	uint64_t low_ns;
	uint64_t high_ns;
	uint64_t operations; /* begun so far */
	uint32_t tid;
	bool crowded;	    /* another operation may have been reaching its stream just then */
	bool behind_unseen; /* work that was not seen may have been running */
};

struct settled_bounds {
	uint64_t calls;
	uint64_t unbounded_calls; /* they add no more to high_ns than to low_ns */
	uint64_t low_ns;
	uint64_t high_ns;
	int64_t origin_ns;   /* see add_low() */
	uint64_t covered_ns; /* high_ns accounts for all time up to this */
	struct finish latest_exit;
};

struct settled_estimate {
	uint64_t calls; /* those whose work something has waited for */
	struct estimate time;
	double doubt_ns; /* the part of it that may belong to unseen work */
};

/* A zeroed one has no calls. */
struct settled {
	struct settled_bounds bounds;
	uint64_t pending;	       /* spans that wait for an upper bound */
	struct settled_bounds preview; /* with those, as of the latest marks__preview() */
	struct settled_estimate estimate;
	uint64_t ended_ns; /* its latest span */
	bool enqueued;	   /* some span has put work on the GPU */
	bool doubted;	   /* some spans may have done work unseen */
};

/* Whether nothing was enqueued between the two. */
bool finish__is_quiet(const struct finish *from, const struct finish *to);
/* Adds a span. `calls` counts the recursive ones inside it too. */
void settled_bounds__add(struct settled_bounds *bounds, const struct finish *entry,
			 const struct finish *exit, uint64_t calls);
/* For a span that found the GPU idle, and left it so. */
void settled__add_exact(struct settled *settled, uint64_t ns, uint64_t calls);
/* Unseen work may have been enqueued at any time since then. */
void settled__doubt(struct settled *settled, uint64_t since_ns);

/* The word for finite bounds on so many calls. */
const char *settled__status(uint64_t low_ns, uint64_t high_ns, uint64_t calls);
/* Moves a row's estimate into its bounds, and leaves it no error that reaches past both. */
void settled__confine(struct execprof_row *row);
/* Fills in the settled time and the verdict of a row that has its other numbers. */
void settled__report(const struct settled *settled, uint64_t stall_ns, bool lossy,
		     struct execprof_row *row);
