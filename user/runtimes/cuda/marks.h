/*
 * The entries and exits of calls whose finish has no upper bound yet, oldest first. Lower bounds
 * are carried forward along it, and upper bounds backward. An exit that gets its bound goes to its
 * row.
 */
#pragma once

#include <sys/queue.h>

#include "runtimes/cuda/settled.h"

#define TIMELINE_MARKS_MAX 32768

struct mark {
	struct finish finish;
	TAILQ_ENTRY(mark) link;
	bool waiting; /* it is on the timeline */

	/* Of an exit. */
	struct settled *row;
	struct mark *entry;
	uint64_t calls;
};

/* A zeroed one is empty. */
struct timeline {
	TAILQ_HEAD(marks, mark) marks;
	size_t count;
	struct mark *unestimated;	   /* the first that has no likely upper bound */
	struct mark *queued[QUEUE_DEPTHS]; /* the first that has yet to leave a queue so deep */
};

/* A wait that has shown some work to have lasted until `until_ns`. */
struct evidence {
	uint32_t tid;	    /* who enqueued it */
	uint64_t operation; /* the last one that it may be */
	uint64_t since_ns;  /* marks up to then may have come before it, whatever their count */
	uint64_t until_ns;
	bool likely; /* and not certain */
};

/* A stretch in which the GPU had work, to share out by weight. */
struct stretch {
	uint64_t begin_ns, end_ns;
	uint64_t begin_weight, end_weight;
};

/* A new mark, which waits unless its finish has an upper bound. NULL when out of memory. */
struct mark *timeline__add(struct timeline *timeline, const struct finish *finish);
/* Frees an entry whose call will not be counted. It may be NULL. */
void timeline__drop(struct timeline *timeline, struct mark *entry);
/* Takes over both marks. `entry` is no later than `exit`. */
void timeline__pair(struct timeline *timeline, struct mark *entry, struct mark *exit,
		    struct settled *row, uint64_t calls);

void timeline__raise(struct timeline *timeline, const struct evidence *evidence);
/* All operations up to `operation` were done by `done_ns`: likely so, and then surely. */
void timeline__estimate(struct timeline *timeline, uint64_t operation, uint64_t done_ns,
			const struct stretch *stretch);
void timeline__bound(struct timeline *timeline, uint64_t operation, uint64_t done_ns);
void timeline__forget_estimates(struct timeline *timeline);
/* An operation has been accepted. `room_ns` is when a full queue made room for it, or 0. */
void timeline__advance_queue(struct timeline *timeline, uint64_t operation, uint64_t room_ns);
/* Brings the previews of the rows that have pending calls up to date. */
void timeline__preview(const struct timeline *timeline);
/* The calls that have ended go to their rows now, without an upper bound. */
void timeline__give_up(struct timeline *timeline);
/* Frees the exits, with their entries. Other entries belong to calls that are open. */
void timeline__free(struct timeline *timeline);
