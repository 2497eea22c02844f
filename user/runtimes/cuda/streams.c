#include "runtimes/cuda/streams.h"

#include <sys/param.h>

#define NO_HANDLE 0
#define ALL_STREAMS 0
#define OVERTAKEN_MAX 2
#define EVENTS_LIMIT_MIN 256
#define EVENTS_MAX 16384

/* Only a stream with something to remember has one. */
struct stream {
	uint64_t handle;
	uint64_t serial; /* never used again, unlike a handle */
	uint64_t first;	 /* of its operations that may not be done, or 0 */
	struct progress progress;
	unsigned int overtaken; /* times that later work was found done, since it last got any */
	struct ticket after;	/* what it waits for in other streams; and its capture */
};

static struct stream *by_handle(const struct streams *streams, uint64_t handle)
{
	array__for_each(stream, &streams->busy) {
		if (stream->handle == handle)
			return stream;
	}
	return NULL;
}

static struct stream *by_serial(const struct streams *streams, uint64_t serial)
{
	array__for_each(stream, &streams->busy) {
		if (stream->serial == serial)
			return stream;
	}
	return NULL;
}

static struct stream *follow(struct streams *streams, uint64_t handle)
{
	struct stream *stream = by_handle(streams, handle);

	if (stream || streams->busy.count == STREAMS_BUSY_MAX)
		return stream;
	stream = array__add(&streams->busy);
	if (stream)
		*stream = (struct stream){ handle, ++streams->serials, .first = 0 };
	return stream;
}

static bool is_left_behind(const struct stream *stream)
{
	return stream->overtaken >= OVERTAKEN_MAX;
}

static bool is_open(const struct streams *streams, const struct ticket_claim *claim)
{
	const struct stream *stream = by_serial(streams, claim->serial);

	return stream && stream->first && stream->first <= claim->operation;
}

static bool has_open_claim(const struct streams *streams, const struct ticket *ticket)
{
	for (size_t i = 0; i < ticket->count; i++) {
		if (is_open(streams, &ticket->claims[i]))
			return true;
	}
	return false;
}

static void add_claim(const struct streams *streams, struct ticket *ticket,
		      struct ticket_claim claim)
{
	size_t i = 0;

	if (!is_open(streams, &claim))
		return;
	while (i < ticket->count && ticket->claims[i].serial != claim.serial)
		i++;
	if (i < ticket->count)
		ticket->claims[i].operation = MAX(ticket->claims[i].operation, claim.operation);
	else if (i < TICKET_STREAMS_MAX)
		ticket->claims[ticket->count++] = claim;
}

static void add_claims(const struct streams *streams, struct ticket *to, const struct ticket *from)
{
	for (size_t i = 0; i < from->count; i++)
		add_claim(streams, to, from->claims[i]);
}

static void drop_idle_streams(struct streams *streams)
{
	for (size_t i = streams->busy.count; i--;) {
		struct stream *stream = &streams->busy.items[i];

		if (!stream->first && !stream->progress.calls && !stream->after.capture &&
		    !has_open_claim(streams, &stream->after))
			*stream = streams->busy.items[--streams->busy.count];
	}
}

static void clear_ticket(const struct streams *streams, struct ticket *ticket)
{
	ticket->count = ticket->capture = 0;
	ticket->latest = streams->all.last;
}

void streams__draw(const struct streams *streams, uint64_t handle, struct ticket *ticket)
{
	const struct stream *stream = by_handle(streams, handle);

	clear_ticket(streams, ticket);
	if (!stream)
		return;
	ticket->capture = stream->after.capture;
	add_claim(streams, ticket,
		  (struct ticket_claim){ stream->serial, stream->progress.returned });
	add_claims(streams, ticket, &stream->after);
}

void streams__draw_all(const struct streams *streams, struct ticket *ticket)
{
	clear_ticket(streams, ticket);
	ticket->claims[ticket->count++] =
		(struct ticket_claim){ ALL_STREAMS, streams->all.returned };
}

bool streams__draw_event(const struct streams *streams, uint64_t event, struct ticket *ticket)
{
	const struct ticket *recorded = map__get_id(&streams->events, event);

	clear_ticket(streams, ticket);
	if (recorded)
		*ticket = *recorded;
	return recorded;
}

static void begin_call(struct progress *progress, uint64_t operation)
{
	progress->last = operation;
	progress->calls++;
}

static void end_call(struct progress *progress)
{
	if (!--progress->calls)
		progress->returned = progress->last;
}

bool streams__begin(struct streams *streams, uint64_t handle, struct enqueuing *work,
		    struct ticket *ticket)
{
	struct stream *stream = follow(streams, handle);

	*work = (struct enqueuing){ 0 };
	clear_ticket(streams, ticket);
	if (!stream || stream->after.capture)
		return stream;
	streams->several |= streams->only_handle && streams->only_handle != handle;
	streams->only_handle = handle;
	*work = (struct enqueuing){ streams->all.last + 1, stream->serial, stream->progress.last };
	stream->overtaken = 0;
	stream->first = stream->first ?: streams->unseen ?: work->operation;
	/* Another thread's call that is under way may yet come out behind this one. */
	if (!stream->progress.calls)
		add_claim(streams, ticket,
			  (struct ticket_claim){ stream->serial, work->operation });
	add_claim(streams, ticket,
		  (struct ticket_claim){ stream->serial, stream->progress.returned });
	add_claims(streams, ticket, &stream->after);
	begin_call(&stream->progress, work->operation);
	begin_call(&streams->all, work->operation);
	return true;
}

void streams__end(struct streams *streams, const struct enqueuing *work, bool failed)
{
	struct stream *stream = by_serial(streams, work->serial);

	end_call(&streams->all);
	if (failed && stream->progress.last == work->operation) {
		stream->progress.last = work->previous;
		if (stream->first > work->previous)
			stream->first = 0;
	}
	end_call(&stream->progress);
	if (failed)
		drop_idle_streams(streams);
}

void streams__add_unseen(struct streams *streams, bool anywhere)
{
	begin_call(&streams->all, streams->all.last + 1);
	end_call(&streams->all);
	streams->unseen = streams->unseen ?: streams->all.last;
	streams->unseen_anywhere |= anywhere;
	map__clear(&streams->events, free);
	array__for_each(stream, &streams->busy)
		stream->after.count = stream->after.capture = 0;
}

/* Returns the latest operation that this shows to be done, or 0. */
static uint64_t finish_up_to(struct stream *stream, uint64_t operation)
{
	if (!stream->first || stream->first > operation)
		return 0;
	stream->first = operation < stream->progress.last ? operation + 1 : 0;
	return operation;
}

void streams__redeem(struct streams *streams, const struct ticket *ticket, bool sees_all)
{
	const bool whole_device = ticket->count && ticket->claims[0].serial == ALL_STREAMS;
	uint64_t latest = 0;

	for (size_t i = 0; i < ticket->count; i++) {
		array__for_each(stream, &streams->busy) {
			const bool covered =
				whole_device || stream->serial == ticket->claims[i].serial;
			const uint64_t finished =
				covered ? finish_up_to(stream, ticket->claims[i].operation) : 0;

			latest = MAX(latest, finished);
		}
	}
	array__for_each(stream, &streams->busy)
		stream->overtaken += stream->progress.last < latest && !is_left_behind(stream);
	if (sees_all && (whole_device || !streams->unseen_anywhere)) {
		streams->unseen = 0;
		streams->unseen_anywhere = false;
	}
	drop_idle_streams(streams);
}

static uint64_t done_up_to(const struct streams *streams, bool with_those_left_behind)
{
	uint64_t first = streams->unseen ?: streams->all.last + 1;

	array__for_each(stream, &streams->busy) {
		if (stream->first && (with_those_left_behind || !is_left_behind(stream)))
			first = MIN(first, stream->first);
	}
	return first - 1;
}

uint64_t streams__done(const struct streams *streams)
{
	return done_up_to(streams, true);
}

uint64_t streams__likely_done(const struct streams *streams)
{
	return done_up_to(streams, false);
}

void streams__leave_behind(struct streams *streams, uint64_t handle)
{
	struct stream *stream = by_handle(streams, handle);

	if (stream && !stream->progress.calls)
		stream->overtaken = OVERTAKEN_MAX;
}

bool streams__is_single(const struct streams *streams)
{
	size_t count = 0;

	array__for_each(stream, &streams->busy)
		count += stream->first && !is_left_behind(stream);
	return count == 1;
}

static bool is_capturing(const struct streams *streams, uint64_t capture)
{
	const struct stream *origin = by_serial(streams, capture);

	return origin && origin->after.capture == capture;
}

static bool keep_if_open(void *ticket, void *streams)
{
	if (has_open_claim(streams, ticket) ||
	    is_capturing(streams, ((const struct ticket *)ticket)->capture))
		return true;
	free(ticket);
	return false;
}

void streams__record(struct streams *streams, uint64_t event, const struct ticket *ticket)
{
	struct ticket *copy;

	streams__forget_event(streams, event);
	if (map__count(&streams->events) >= streams->events_limit) {
		map__filter(&streams->events, keep_if_open, streams);
		if (map__count(&streams->events) >= EVENTS_MAX)
			map__clear(&streams->events, free);
		streams->events_limit = EVENTS_LIMIT_MIN + 2 * map__count(&streams->events);
	}
	copy = map__add_id(&streams->events, event, sizeof(*copy));
	if (!copy)
		return;
	*copy = *ticket;
	if (copy->capture) /* each launch of the graph may record it anew */
		copy->count = 0;
}

void streams__forget_event(struct streams *streams, uint64_t event)
{
	free(map__take_id(&streams->events, event));
}

void streams__await(struct streams *streams, uint64_t handle, const struct ticket *ticket)
{
	struct stream *stream = follow(streams, handle);
	struct ticket after;

	if (!stream || stream->after.capture)
		return;
	clear_ticket(streams, &after);
	add_claims(streams, &after, ticket);
	add_claims(streams, &after, &stream->after);
	/* To wait for a captured event is to join its capture. */
	after.capture = is_capturing(streams, ticket->capture) ? ticket->capture : 0;
	stream->after = after;
	drop_idle_streams(streams);
}

void streams__destroy(struct streams *streams, uint64_t handle)
{
	struct stream *stream = by_handle(streams, handle);

	if (stream)
		stream->handle = NO_HANDLE;
}

void streams__begin_capture(struct streams *streams, uint64_t handle)
{
	struct stream *stream = follow(streams, handle);

	if (stream)
		stream->after.capture = stream->serial;
}

void streams__end_capture(struct streams *streams, uint64_t handle)
{
	const struct stream *origin = by_handle(streams, handle);
	const uint64_t capture = origin ? origin->after.capture : 0;

	array__for_each(stream, &streams->busy) {
		if (stream->after.capture == capture)
			stream->after.capture = 0;
	}
	drop_idle_streams(streams);
}

void streams__free(struct streams *streams)
{
	array__free(&streams->busy);
	map__clear(&streams->events, free);
}
