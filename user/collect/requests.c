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
static void add_lap(struct laps *laps, const struct lap *added, size_t limit)
{
	struct lap *lap = laps__find(laps, added->row);

	if (!lap && laps->count < limit && (lap = array__add(laps)))
		lap->row = added->row;
	if (!lap)
		return;
	lap->calls += added->calls;
	lap->ns += added->ns;
	lap->wait_ns += added->wait_ns;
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
		free(slowest->items[--slowest->count].laps.items);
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
	struct lap own = { span->row, 1, duration_ns, span->cuda.wait_ns };
	struct row *row = span->row;

	array__for_each(lap, &span->laps) {
		own.ns = since(lap->ns, own.ns);
		own.wait_ns = since(lap->wait_ns, own.wait_ns);
		add_lap(&row->laps, lap, 4 * REQUEST_LAPS_MAX);
	}
	add_lap(&row->laps, &own, SIZE_MAX);
	row->requests++;
	requests->count++;
	if (!request)
		return;
	add_lap(&span->laps, &own, SIZE_MAX);
	*request = (struct request){
		row, thread->tid, span->begin_ns, duration_ns, span->cuda.wait_ns, span->laps,
	};
	span->laps = (struct laps){ 0 };
}

void requests__count(struct requests *requests, struct thread *thread, struct span *span,
		     uint64_t duration_ns)
{
	if (requests__include(requests, thread, span))
		count_request(requests, thread, span, duration_ns);
	else if (span->root < thread->stack.count && span->label->kind != LABEL_CUDA)
		add_lap(&thread->stack.items[span->root].laps,
			&(struct lap){ span->row, 1, span->self_ns + span->own_cuda_ns,
				       span->own_wait_ns },
			REQUEST_LAPS_MAX);
}

void requests__clear(struct requests *requests)
{
	array__for_each(request, &requests->slowest)
		array__free(&request->laps);
	array__free(&requests->slowest);
	requests->count = 0;
}
