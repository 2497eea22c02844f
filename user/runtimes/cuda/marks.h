/*
 * The entries and exits of spans whose finish has no upper bound yet, oldest first. Lower bounds
 * are carried forward along the list, and upper bounds backward. An exit goes to its row twice:
 * when the estimator has solved the operations before it, and when it gets its upper bound.
 */
#pragma once

#include <sys/queue.h>

#include "runtimes/cuda/breakdown.h"
#include "runtimes/cuda/estimator.h"
#include "runtimes/cuda/settled.h"

struct mark {
	struct finish finish;
	TAILQ_ENTRY(mark) link;
	bool listed;

	/* Of an exit. */
	struct settled *row;
	struct mark *entry;
	uint64_t calls;
	struct place place;

	/* The estimate: how much later the finish is than the mark. */
	bool estimated;
	struct estimate lag;
};

/* A zeroed one is empty. */
struct marks {
	TAILQ_HEAD(mark_list, mark) list;
	size_t count;
	struct mark *unestimated; /* the first */
};

/* A wait that has shown some work to have lasted until `until_ns`. */
struct evidence {
	uint32_t tid;	    /* who enqueued it */
	uint64_t operation; /* the last one that it may be */
	uint64_t since_ns;  /* marks up to then may have come before it, whatever their count */
	uint64_t until_ns;
};

/*
 * A new mark, which is listed unless its finish has an upper bound. `idle` says that the estimator
 * has solved all operations. NULL when out of memory.
 */
struct mark *marks__add(struct marks *marks, const struct finish *finish, bool idle);
/* Frees an entry whose span will not be counted. It may be NULL. */
void marks__drop(struct marks *marks, struct mark *entry);
/* Takes over an exit that has been given its row, and its entry. */
void marks__pair(struct marks *marks, struct mark *exit, struct breakdown *breakdown);
/* Whether the next mark would push out one that has no estimate. */
bool marks__are_full(const struct marks *marks);

void marks__raise(struct marks *marks, const struct evidence *evidence);
/* Estimates the marks behind the operations that have just been solved. */
void marks__estimate(struct marks *marks, const struct estimator *estimator,
		     struct breakdown *breakdown);
/* All operations up to `operation` were done by `done_ns`. */
void marks__bound(struct marks *marks, uint64_t operation, uint64_t done_ns);
/* Brings the previews of the rows that have pending calls up to date. */
void marks__preview(const struct marks *marks);
/* The spans that have ended go to their rows now, without an upper bound. */
void marks__give_up(struct marks *marks);
/* Frees the exits, with their entries. Other entries belong to spans that are open. */
void marks__free(struct marks *marks);
