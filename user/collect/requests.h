/*
 * Requests: how many there were, which were the slowest, and where each of those spent its time.
 *
 * A request is a call of a pipeline that is not inside another. Until a pipeline has been called,
 * any outermost call but a device's stands in for one.
 */
#pragma once

#include "collect/thread.h"

#define REQUESTS_SLOWEST 10
#define REQUEST_STAGE_TIMES_MAX 128

struct request {
	const struct row *row;
	uint32_t tid;
	uint64_t begin_ns;
	uint64_t duration_ns;
	uint64_t wait_ns;
	struct stage_times stage_times; /* they add up to its duration */
};

struct requests {
	bool of_pipelines; /* a pipeline has been called, so nothing else stands in */
	uint64_t count;
	ARRAY(struct request) slowest; /* the slowest first */

	uint64_t warm_ups; /* how many requests to leave out at the start */
	uint64_t warmed;   /* how many have been left out so far */
};

static inline bool requests__are_warming(const struct requests *requests)
{
	return requests->warmed < requests->warm_ups;
}

/* A pipeline is being called. */
void requests__expect_pipelines(struct requests *requests);
/* These two are for a span that has just left the stack. */
bool requests__include(const struct requests *requests, const struct thread *thread,
		       const struct span *span);
/* Counts a request, or else a stage in its request. */
void requests__count(struct requests *requests, struct thread *thread, struct span *span,
		     uint64_t duration_ns);
/* Forgets the requests that were counted. */
void requests__clear(struct requests *requests);
/* The builder must have the tables already. */
void requests__copy_slowest(const struct requests *requests, struct builder *builder);
