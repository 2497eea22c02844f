/*
 * Which of the GPU's operations are known to be done.
 *
 * Operations are numbered from 1 as the calls that enqueue them begin. A fence names what a sync
 * would wait for: a point in one stream, and the points in others that it was told to wait for.
 * When the sync succeeds, the fence is passed. Whatever is in doubt is left off a fence, which can
 * only make work seem to last longer.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

#define STREAMS_BUSY_MAX 256
#define FENCE_STREAMS_MAX 16

struct fence {
	struct fence_point {
		uint64_t serial; /* of a stream; 0 for all of them */
		uint64_t operation;
	} points[FENCE_STREAMS_MAX];
	size_t count;
	uint64_t latest;  /* operation of any stream, when the fence was made */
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
	struct map events; /* of fences */
	size_t events_limit;
	struct progress all;
	uint64_t serials;
	bool several; /* streams have had work, at one time or another */
	uint64_t only_handle;

	/* An operation that stands for work that was not seen, or 0. */
	uint64_t unseen;
	bool unseen_anywhere; /* else it is on the streams in use when one is next waited for */
};

static inline uint64_t streams__last(const struct streams *streams)
{
	return streams->all.last;
}

static inline bool streams__have_open_call(const struct streams *streams)
{
	return streams->all.calls;
}

static inline bool streams__have_unseen(const struct streams *streams)
{
	return streams->unseen;
}

/*
 * Begins an operation, unless the stream is being captured. `fence` gets what is done once that
 * operation is. False if there is no room to follow the stream.
 */
bool streams__begin(struct streams *streams, uint64_t handle, struct enqueuing *work,
		    struct fence *fence);
/* `fill_ns` is the most that a fill takes from `start_ns` on, with nothing before it; or else 0. */
void streams__end(struct streams *streams, const struct enqueuing *work, bool failed,
		  uint64_t start_ns, uint64_t fill_ns);
/* Some calls were not seen. They may have enqueued anything, and moved events and captures. */
void streams__add_unseen(struct streams *streams, bool lost);

void streams__fence_device(const struct streams *streams, struct fence *fence);
void streams__fence(const struct streams *streams, uint64_t handle, struct fence *fence);
/* False, with an empty fence, for an event whose recording was not seen or is long done. */
bool streams__fence_event(const struct streams *streams, uint64_t event, struct fence *fence);
/* The latest operation that a wait for the fence is for, or 0. */
uint64_t streams__awaited(const struct streams *streams, const struct fence *fence);
/* `sees_all` says that the fence was made after the last call that went unseen. */
void streams__pass(struct streams *streams, const struct fence *fence, bool sees_all,
		   uint64_t now_ns);
/* All operations up to this one are done. */
uint64_t streams__done(const struct streams *streams);
/* The same, but for the streams that are set aside: those that the program does not wait for. */
uint64_t streams__likely_done(const struct streams *streams);
void streams__set_aside(struct streams *streams, uint64_t handle);

void streams__record(struct streams *streams, uint64_t event, const struct fence *fence);
void streams__forget_event(struct streams *streams, uint64_t event);
void streams__await(struct streams *streams, uint64_t handle, const struct fence *fence);
/* The stream's work goes on, and its handle may come to mean another stream. */
void streams__destroy(struct streams *streams, uint64_t handle);
void streams__begin_capture(struct streams *streams, uint64_t handle);
void streams__end_capture(struct streams *streams, uint64_t handle);
/* All streams are gone, with their work. Operations go on being numbered. */
void streams__restart(struct streams *streams);
void streams__free(struct streams *streams);
