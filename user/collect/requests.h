/*
 * Requests: how many there were, which were the slowest, and where each of those spent its time.
 *
 * A request is a call of a pipeline that is not inside another. Until a pipeline has been called,
 * any outermost call but a device's stands in for one.
 */
#pragma once

#include "collect/evidence.h"

#define REQUESTS_SLOWEST 10
#define REQUEST_STAGE_TIMES_MAX 128
#define REQUESTS_RECENT 64
#define SIZE_CLASSES_MAX 128

/* What is added up of requests, to say what is usual for them. */
struct request_sums {
	uint64_t count;
	uint64_t ns;
	uint64_t wait_ns; /* for a device */
	struct waits waits;
	uint64_t sized; /* how many had a size */
	uint64_t size;
	uint64_t output_tokens;
};

/* The requests of one row. */
struct request_history {
	struct request_sums all;
	size_t classes;
	struct size_class {
		uint32_t key; /* sizes and outputs that are within half a doubling have the same */
		struct request_sums sums;
	} by_size[];
};

struct request {
	const struct row *row;
	uint32_t tid;
	uint64_t begin_ns;
	uint64_t duration_ns;
	uint64_t wait_ns;
	struct stage_times stage_times; /* they add up to its duration */
	struct waits waits;
	uint64_t compile_ns;
	unsigned int overlaps; /* other requests that were open during it */
	struct request_evidence evidence;
};

struct requests {
	bool of_pipelines; /* a pipeline has been called, so nothing else stands in */
	uint64_t count;
	ARRAY(struct request) slowest;		  /* the slowest first */
	uint64_t recent_ends_ns[REQUESTS_RECENT]; /* a ring */
	struct map holders;			  /* a set of the texts that evidence has */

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
void requests__count(struct requests *requests, const struct map *threads, struct thread *thread,
		     struct span *span, uint64_t duration_ns);
/* Forgets the requests that were counted. */
void requests__clear(struct requests *requests);
void requests__free(struct requests *requests);
/* Whether the thread is in a request. */
bool requests__are_served_by(const struct requests *requests, const struct thread *thread);
/* A lasting copy of a text about who held the GIL; NULL if there are too many. */
const char *requests__keep_holder(struct requests *requests, const char *text);
/* Adds a request to sums, or with a `sign` of -1 takes it out. */
void request_sums__add(struct request_sums *sums, const struct request *request, int sign);
/* How many times larger than usual an open request is, by its size or its output; at least 1. */
double request__scale(const struct span *request);
/* The row's requests of a like size, this one among them; NULL if there is no other. */
const struct request_sums *request__likes(const struct request *request);
/* The builder must have the tables already. */
void requests__copy_slowest(const struct requests *requests, struct builder *builder);
