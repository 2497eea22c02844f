#include "runtimes/cuda/streams.h"

#include <sys/param.h>

#define NO_HANDLE 0
#define ALL_STREAMS 0
#define OVERTAKEN_MAX 2
#define NEVER UINT64_MAX
#define EVENTS_LIMIT_MIN 256
#define EVENTS_MAX 16384

/* Only a stream with something to remember has one. */
struct stream {
	uint64_t handle;
	uint64_t serial; /* never used again, unlike a handle */
	uint64_t first;	 /* of its operations that may not be done, or 0 */
	struct progress progress;
	uint64_t due_ns; /* when it is done, if it has only fills and waits for nothing; or NEVER */
	unsigned int overtaken; /* times that later work was found done, since it last got any */
	struct fence after;	/* what it waits for in other streams; and its capture */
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

static bool is_set_aside(const struct stream *stream)
{
	return stream->overtaken >= OVERTAKEN_MAX;
}

static bool is_open(const struct streams *streams, const struct fence_point *point)
{
	const struct stream *stream = by_serial(streams, point->serial);

	if (point->serial == ALL_STREAMS)
		return streams__done(streams) < point->operation;
	return stream && stream->first && stream->first <= point->operation;
}

static bool has_open_point(const struct streams *streams, const struct fence *fence)
{
	for (size_t i = 0; i < fence->count; i++) {
		if (is_open(streams, &fence->points[i]))
			return true;
	}
	return false;
}

static void add_point(const struct streams *streams, struct fence *fence, struct fence_point point)
{
	size_t i = 0;

	if (!is_open(streams, &point))
		return;
	while (i < fence->count && fence->points[i].serial != point.serial)
		i++;
	if (i < fence->count)
		fence->points[i].operation = MAX(fence->points[i].operation, point.operation);
	else if (i < FENCE_STREAMS_MAX)
		fence->points[fence->count++] = point;
}

static void add_points(const struct streams *streams, struct fence *to, const struct fence *from)
{
	for (size_t i = 0; i < from->count; i++)
		add_point(streams, to, from->points[i]);
}

static void drop_idle_streams(struct streams *streams)
{
	for (size_t i = streams->busy.count; i--;) {
		struct stream *stream = &streams->busy.items[i];

		if (!stream->first && !stream->progress.calls && !stream->after.capture &&
		    !has_open_point(streams, &stream->after))
			*stream = streams->busy.items[--streams->busy.count];
	}
}

static void clear_fence(const struct streams *streams, struct fence *fence)
{
	fence->count = fence->capture = 0;
	fence->latest = streams->all.last;
}

void streams__fence(const struct streams *streams, uint64_t handle, struct fence *fence)
{
	const struct stream *stream = by_handle(streams, handle);

	clear_fence(streams, fence);
	if (!stream)
		return;
	fence->capture = stream->after.capture;
	add_point(streams, fence,
		  (struct fence_point){ stream->serial, stream->progress.returned });
	add_points(streams, fence, &stream->after);
}

void streams__fence_device(const struct streams *streams, struct fence *fence)
{
	clear_fence(streams, fence);
	fence->points[fence->count++] = (struct fence_point){ ALL_STREAMS, streams->all.returned };
}

bool streams__fence_event(const struct streams *streams, uint64_t event, struct fence *fence)
{
	const struct fence *recorded = map__get_id(&streams->events, event);

	clear_fence(streams, fence);
	if (recorded)
		*fence = *recorded;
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
		    struct fence *fence)
{
	struct stream *stream = follow(streams, handle);

	*work = (struct enqueuing){ 0 };
	clear_fence(streams, fence);
	streams->several |= !stream;
	if (!stream || stream->after.capture)
		return stream;
	streams->several |= streams->only_handle && streams->only_handle != handle;
	streams->only_handle = handle;
	*work = (struct enqueuing){ streams->all.last + 1, stream->serial, stream->progress.last };
	stream->overtaken = 0;
	stream->due_ns = stream->first ? stream->due_ns : 0;
	stream->first = stream->first ?: streams->unseen ?: work->operation;
	/* Another thread's call that is under way may yet come out behind this one. */
	if (!stream->progress.calls)
		add_point(streams, fence, (struct fence_point){ stream->serial, work->operation });
	add_point(streams, fence,
		  (struct fence_point){ stream->serial, stream->progress.returned });
	add_points(streams, fence, &stream->after);
	begin_call(&stream->progress, work->operation);
	begin_call(&streams->all, work->operation);
	return true;
}

void streams__end(struct streams *streams, const struct enqueuing *work, bool failed,
		  uint64_t start_ns, uint64_t fill_ns)
{
	struct stream *stream = by_serial(streams, work->serial);

	if (fill_ns && stream->due_ns != NEVER && !stream->after.count)
		stream->due_ns = MAX(stream->due_ns, start_ns) + fill_ns;
	else
		stream->due_ns = NEVER;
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

void streams__add_unseen(struct streams *streams, bool lost)
{
	begin_call(&streams->all, streams->all.last + 1);
	end_call(&streams->all);
	streams->unseen = streams->unseen ?: streams->all.last;
	streams->unseen_anywhere |= lost && streams->several;
	map__clear(&streams->events, free);
	array__for_each(stream, &streams->busy) {
		stream->after.count = stream->after.capture = 0;
		stream->due_ns = NEVER;
	}
}

/* Returns the later of `latest` and the operation, if that is news. */
static uint64_t finish_up_to(struct stream *stream, uint64_t operation, uint64_t latest)
{
	if (!stream->first || stream->first > operation)
		return latest;
	stream->first = operation < stream->progress.last ? operation + 1 : 0;
	return MAX(operation, latest);
}

uint64_t streams__awaited(const struct streams *streams, const struct fence *fence)
{
	uint64_t latest = 0;

	for (size_t i = 0; i < fence->count; i++)
		latest = MAX(latest, fence->points[i].operation);
	return latest ?: streams->unseen;
}

/*
 * cuDNN fills a buffer on a stream of its own, which nothing ever waits for. A fill may queue
 * behind the work of other streams, but no longer than that work lasts.
 */
static void finish_fills(struct streams *streams, uint64_t now_ns)
{
	array__for_each(stream, &streams->busy) {
		if (stream->first && (stream->due_ns > now_ns || stream->progress.calls))
			return;
	}
	array__for_each(stream, &streams->busy)
		stream->first = 0;
}

void streams__pass(struct streams *streams, const struct fence *fence, bool sees_all,
		   uint64_t now_ns)
{
	bool whole_device = false;
	uint64_t latest = 0;

	for (const struct fence_point *point = fence->points; point < fence->points + fence->count;
	     point++) {
		whole_device |= point->serial == ALL_STREAMS;
		array__for_each(stream, &streams->busy) {
			if (point->serial == ALL_STREAMS || point->serial == stream->serial)
				latest = finish_up_to(stream, point->operation, latest);
		}
	}
	array__for_each(stream, &streams->busy)
		stream->overtaken += stream->progress.last < latest && !is_set_aside(stream);
	if (sees_all && (whole_device || !streams->unseen_anywhere)) {
		streams->unseen = 0;
		streams->unseen_anywhere = false;
	}
	if (!streams->unseen)
		finish_fills(streams, now_ns);
	drop_idle_streams(streams);
}

static uint64_t done_up_to(const struct streams *streams, bool with_those_set_aside)
{
	uint64_t first = streams->unseen ?: streams->all.last + 1;

	array__for_each(stream, &streams->busy) {
		if (stream->first && (with_those_set_aside || !is_set_aside(stream)))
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

void streams__set_aside(struct streams *streams, uint64_t handle)
{
	struct stream *stream = by_handle(streams, handle);

	if (stream && !stream->progress.calls)
		stream->overtaken = OVERTAKEN_MAX;
}

static bool is_capturing(const struct streams *streams, uint64_t capture)
{
	const struct stream *origin = by_serial(streams, capture);

	return origin && origin->after.capture == capture;
}

static bool keep_if_open(void *value, void *streams)
{
	struct fence *fence = value;

	if (has_open_point(streams, fence) || is_capturing(streams, fence->capture))
		return true;
	free(fence);
	return false;
}

void streams__record(struct streams *streams, uint64_t event, const struct fence *fence)
{
	struct fence *copy;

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
	*copy = *fence;
	if (copy->capture) /* each launch of the graph may record it anew */
		copy->count = 0;
}

void streams__forget_event(struct streams *streams, uint64_t event)
{
	free(map__take_id(&streams->events, event));
}

void streams__await(struct streams *streams, uint64_t handle, const struct fence *fence)
{
	struct stream *stream = follow(streams, handle);
	struct fence after;

	if (!stream || stream->after.capture)
		return;
	clear_fence(streams, &after);
	add_points(streams, &after, fence);
	add_points(streams, &after, &stream->after);
	/* To wait for a captured event is to join its capture. */
	after.capture = is_capturing(streams, fence->capture) ? fence->capture : 0;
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

void streams__restart(struct streams *streams)
{
	streams__free(streams);
	*streams = (struct streams){ .all = streams->all };
}

void streams__free(struct streams *streams)
{
	array__free(&streams->busy);
	map__clear(&streams->events, free);
}
