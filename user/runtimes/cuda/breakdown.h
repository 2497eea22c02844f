/*
 * Carries the estimates of settled time into the views that are not tables: the call tree, the self
 * time of modules, the slowest requests and the summary.
 *
 * The collector has counted host time in all of them. Once a span has its estimate, which may be
 * long after it ended, the difference from its host time is its shift. Shifts nest and add up as
 * times do, so each view's settled time is its host time plus the shifts of the same spans.
 */
#pragma once

#include "collect/collector.h"
#include "runtimes/cuda/scenarios.h"

/* Where a span's host time has been counted. Any of the pointers may be NULL. */
struct place {
	const struct row *row;
	const struct row *caller; /* whose self time lacks it: the module or the stage around it */
	const struct node *node;
	const struct row *request; /* that it is in, or is */
	uint64_t request_id;
	bool is_outermost;
	bool is_pipeline; /* an outermost call of one */
	bool is_ops;
};

/* A zeroed one is empty. */
struct breakdown {
	struct map
		shifts; /* of nodes; and of the self time of modules, and of stages in requests */
	struct map
		requests; /* the stages' shifts in each request that is open or among the slowest */
	struct estimate outermost, pipelines, ops;
	bool out_of_memory;
};

/* For a span that has just left the thread's stack, and been counted. */
struct place breakdown__place(struct breakdown *breakdown, const struct collector *collector,
			      const struct thread *thread, const struct span *span);
/* Drops the requests that have ended, and are not among the slowest. */
void breakdown__prune(struct breakdown *breakdown, const struct collector *collector);
void breakdown__add(struct breakdown *breakdown, const struct place *place,
		    const struct estimate *shift);
/* For a call of CUDA outside all rows: what it waits for is in the settled time of those. */
void breakdown__leave_out(struct breakdown *breakdown, uint64_t ns);

/* These take a copy that has its host times. */
void breakdown__fill_module(const struct breakdown *breakdown, struct builder *builder,
			    const struct row *row, struct snapshot_row *copy);
void breakdown__fill_branch(const struct breakdown *breakdown, struct builder *builder,
			    const struct node *node, struct branch *branch);
/* Completes the tree, the slowest requests and the summary. `followed`: rows have settled times. */
void breakdown__finish(const struct breakdown *breakdown, const struct collector *collector,
		       struct builder *builder, bool followed);
/* Leaves it empty. */
void breakdown__free(struct breakdown *breakdown);
