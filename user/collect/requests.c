#include "collect/requests.h"

#include <string.h>

#include "base/clock.h"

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
	       span->label->kind != LABEL_CUDA;
}

/* One that finds no room is left out, and its time then passes for the request's own. */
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

/* Returns its place, which the caller fills; or NULL if it is not among the slowest. */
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
	struct stage_time own = { span->row, 1, duration_ns, span->cuda.wait_ns };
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
		row,	     thread->tid,	 span->begin_ns,
		duration_ns, span->cuda.wait_ns, span->stage_times,
	};
	span->stage_times = (struct stage_times){ 0 };
}

void requests__count(struct requests *requests, struct thread *thread, struct span *span,
		     uint64_t duration_ns)
{
	if (requests__include(requests, thread, span))
		count_request(requests, thread, span, duration_ns);
	else if (span->root < thread->stack.count && span->label->kind != LABEL_CUDA)
		add_stage_time(&thread->stack.items[span->root].stage_times,
			       &(struct stage_time){ span->row, 1,
						     span->self_ns + span->own_cuda_ns,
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
