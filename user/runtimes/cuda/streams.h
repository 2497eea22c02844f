/*
 * Which of the GPU's operations are known to be done. It deals in order, and never in time.
 *
 * Operations are numbered from 1 as the calls that enqueue them begin. A ticket names what a sync
 * would wait for: a stream's work so far, and what the stream was told to wait for in others. When
 * the sync succeeds, the ticket is redeemed. Whatever is in doubt is left off a ticket, which can
 * only make work seem to last longer.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

#define STREAMS_BUSY_MAX 256
#define TICKET_STREAMS_MAX 16

struct ticket {
	struct ticket_claim {
		uint64_t serial; /* of a stream; 0 for all of them */
		uint64_t operation;
	} claims[TICKET_STREAMS_MAX];
	size_t count;
	uint64_t latest;  /* operation of any stream, when it was drawn */
	uint64_t capture; /* it stands for work that goes into this graph, and does not run */
};

/* An operation whose call has not returned. It may reach its stream at any moment until then. */
struct enqueuing {
	uint64_t operation; /* 0 for none */
	uint64_t serial;
	uint64_t previous;
};

struct progress {
	uint64_t last;
	uint64_t returned; /* the calls of all operations up to this one have */
	unsigned int calls;
};

/* A zeroed one has no work. */
struct streams {
	ARRAY(struct stream) busy;
	struct map events; /* of tickets */
	size_t events_limit;
	struct progress all;
	uint64_t serials;
	bool several; /* streams have had work, at one time or another */
	uint64_t only_handle;

	/* An operation that stands for work that was not seen, or 0. */
	uint64_t unseen;
	bool unseen_anywhere; /* else it is on the streams in use when one is next waited for */
};

/*
 * Begins an operation, unless the stream is being captured. `ticket` gets what is done once that
 * operation is. False if there is no room to follow the stream.
 */
bool streams__begin(struct streams *streams, uint64_t handle, struct enqueuing *work,
		    struct ticket *ticket);
void streams__end(struct streams *streams, const struct enqueuing *work, bool failed);
/* Some calls were not seen. They may have enqueued anything, and moved events and captures. */
void streams__add_unseen(struct streams *streams, bool anywhere);

void streams__draw_all(const struct streams *streams, struct ticket *ticket);
void streams__draw(const struct streams *streams, uint64_t handle, struct ticket *ticket);
/* False, with an empty ticket, for an event whose recording was not seen or is long done. */
bool streams__draw_event(const struct streams *streams, uint64_t event, struct ticket *ticket);
/* `sees_all` says that it was drawn after the last call that went unseen. */
void streams__redeem(struct streams *streams, const struct ticket *ticket, bool sees_all);
/* All operations up to this one are done. */
uint64_t streams__done(const struct streams *streams);
/* The same, leaving out streams that were left behind: the program waits only for others. */
uint64_t streams__likely_done(const struct streams *streams);
void streams__leave_behind(struct streams *streams, uint64_t handle);
/* Whether just one has work, besides those. */
bool streams__is_single(const struct streams *streams);

void streams__record(struct streams *streams, uint64_t event, const struct ticket *ticket);
void streams__forget_event(struct streams *streams, uint64_t event);
void streams__await(struct streams *streams, uint64_t handle, const struct ticket *ticket);
/* Its work goes on, and its handle may come to mean another stream. */
void streams__destroy(struct streams *streams, uint64_t handle);
void streams__begin_capture(struct streams *streams, uint64_t handle);
void streams__end_capture(struct streams *streams, uint64_t handle);
void streams__free(struct streams *streams);
