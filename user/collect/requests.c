#include "collect/requests.h"

#include <string.h>

#include "base/clock.h"

#define STAGE_PERCENT_MIN 1

void requests__expect_pipelines(struct requests *requests)
{
	if (requests->of_pipelines)
		return;
	requests__clear(requests);
	requests->of_pipelines = true;
	requests->warmed = 0;
}

bool requests__include(const struct requests *requests, const struct thread *thread,
		       const struct span *span)
{
	return span->root == thread->stack.count && span->request == requests->of_pipelines &&
	       span->label->kind != LABEL_DEVICE;
}

/* A stage that finds no room is left out, and its time then passes for the request's own. */
static void add_stage_time(struct stage_times *stage_times, const struct stage_time *added,
			   size_t limit)
{
	struct stage_time *stage_time = stage_times__find(stage_times, added->row);

	if (!stage_time && stage_times->count < limit && (stage_time = array__add(stage_times)))
		stage_time->row = added->row;
	if (!stage_time)
		return;
	stage_time->calls += added->calls;
	stage_time->ns += added->ns;
	stage_time->wait_ns += added->wait_ns;
}

/* Returns the place for a request this long, or NULL if it is not among the slowest. */
static struct request *make_room(struct requests *requests, uint64_t duration_ns)
{
	typeof(requests->slowest) *slowest = &requests->slowest;
	size_t place = slowest->count;

	while (place && slowest->items[place - 1].duration_ns < duration_ns)
		place--;
	if (place == REQUESTS_SLOWEST)
		return NULL;
	if (slowest->count == REQUESTS_SLOWEST)
		free(slowest->items[--slowest->count].stage_times.items);
	if (!array__add(slowest))
		return NULL;
	memmove(&slowest->items[place + 1], &slowest->items[place],
		(slowest->count - 1 - place) * sizeof(*slowest->items));
	return &slowest->items[place];
}

static void count_request(struct requests *requests, const struct thread *thread, struct span *span,
			  uint64_t duration_ns)
{
	struct request *request = make_room(requests, duration_ns);
	struct stage_time own = { span->row, 1, duration_ns, span->device.wait_ns };
	struct row *row = span->row;

	array__for_each(stage_time, &span->stage_times) {
		own.ns = since(stage_time->ns, own.ns);
		own.wait_ns = since(stage_time->wait_ns, own.wait_ns);
		add_stage_time(&row->stage_times, stage_time, 4 * REQUEST_STAGE_TIMES_MAX);
	}
	add_stage_time(&row->stage_times, &own, SIZE_MAX);
	row->requests++;
	requests->count++;
	if (!request)
		return;
	add_stage_time(&span->stage_times, &own, SIZE_MAX);
	*request = (struct request){
		row,	     thread->tid,	   span->begin_ns,
		duration_ns, span->device.wait_ns, span->stage_times,
	};
	span->stage_times = (struct stage_times){ 0 };
}

void requests__count(struct requests *requests, struct thread *thread, struct span *span,
		     uint64_t duration_ns)
{
	if (requests__include(requests, thread, span))
		count_request(requests, thread, span, duration_ns);
	else if (span->root < thread->stack.count && span->label->kind != LABEL_DEVICE)
		add_stage_time(&thread->stack.items[span->root].stage_times,
			       &(struct stage_time){ span->row, 1,
						     span->self_ns + span->own_device_ns,
						     span->own_wait_ns },
			       REQUEST_STAGE_TIMES_MAX);
}

void requests__clear(struct requests *requests)
{
	array__for_each(request, &requests->slowest)
		array__free(&request->stage_times);
	array__free(&requests->slowest);
	requests->count = 0;
}

/* --- In a snapshot --- */

/* The stage's average part of the row's other requests. */
static uint64_t usual_part(const struct row *row, const struct stage_time *stage_time)
{
	const struct stage_time *all = stage_times__find(&row->stage_times, stage_time->row);

	return all && row->requests > 1 ? since(stage_time->ns, all->ns) / (row->requests - 1) : 0;
}

static struct slow_stage stage_of(struct builder *builder, const struct row *request,
				  const struct stage_time *stage_time)
{
	return (struct slow_stage){
		.row = builder__name(builder, stage_time->row),
		.coverage = builder__mark(builder, stage_time->row),
		.calls = stage_time->calls,
		.ns = stage_time->ns,
		.cuda_wait_ns = stage_time->wait_ns,
		.usual_ns = usual_part(request, stage_time),
	};
}

static void add_stage(struct builder *builder, struct slow_request *request,
		      struct slow_stage stage)
{
	struct slow_stage *slot = snapshot__add(builder->snapshot, &request->stages);

	if (slot)
		*slot = stage;
}

/* A hidden callee is listed in a request where it took long, and is else the request's own time. */
static void copy_stages(struct builder *builder, const struct request *request,
			struct slow_request *copy)
{
	const struct row *row = request->row;
	const struct stage_time *own_stage_time =
		stage_times__find(&request->stage_times, row) ?: &(struct stage_time){ row };
	struct slow_stage own = stage_of(builder, row, own_stage_time);

	array__for_each(stage_time, &request->stage_times) {
		if (stage_time == own_stage_time)
			continue;
		if (builder__shown_row(builder, stage_time->row) ||
		    100 * stage_time->ns >= STAGE_PERCENT_MIN * request->duration_ns) {
			add_stage(builder, copy, stage_of(builder, row, stage_time));
		} else {
			own.ns += stage_time->ns;
			own.cuda_wait_ns += stage_time->wait_ns;
			own.usual_ns += usual_part(row, stage_time);
		}
	}
	add_stage(builder, copy, own);
}

static uint64_t usual_duration(const struct request *request)
{
	const struct row *row = request->row;
	uint64_t all_ns = 0;

	array__for_each(stage_time, &row->stage_times)
		all_ns += stage_time->ns;
	return row->requests > 1 ? since(request->duration_ns, all_ns) / (row->requests - 1) : 0;
}

void requests__copy_slowest(const struct requests *requests, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;

	array__for_each(request, &requests->slowest) {
		struct slow_request *copy = snapshot__add(snapshot, &snapshot->slowest);

		if (!copy)
			return;
		*copy = (struct slow_request){
			.row = builder__name(builder, request->row),
			.tid = request->tid,
			.begin_ns = since(builder->start_ns, request->begin_ns),
			.ns = request->duration_ns,
			.cuda_wait_ns = request->wait_ns,
			.usual_ns = usual_duration(request),
		};
		copy_stages(builder, request, copy);
	}
}
