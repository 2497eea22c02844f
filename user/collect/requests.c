#include "collect/requests.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "collect/causes.h"

#define STAGE_PERCENT_MIN 1
#define HOLDERS_MAX 1024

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

void request_sums__add(struct request_sums *sums, const struct request *request, int sign)
{
	const struct request_evidence *evidence = &request->evidence;

	sums->count += sign;
	sums->ns += sign * request->duration_ns;
	sums->wait_ns += sign * request->wait_ns;
	waits__add(&sums->waits, &request->waits, sign);
	sums->sized += evidence->size.rank ? sign : 0;
	sums->size += sign * size__total(&evidence->size);
	sums->output_tokens += sign * evidence->output_tokens;
}

static uint32_t half_doublings(uint64_t number)
{
	return number ? 1 + (uint32_t)(2 * log2((double)number)) : 0;
}

/* 0 for a request without a size. */
static uint32_t size_key(const struct request *request)
{
	return half_doublings(size__total(&request->evidence.size)) << 16 |
	       half_doublings(request->evidence.output_tokens);
}

static struct size_class *find_class(struct request_history *history, uint32_t key)
{
	for (size_t i = 0; history && i < history->classes; i++) {
		if (history->by_size[i].key == key)
			return &history->by_size[i];
	}
	return NULL;
}

const struct request_sums *request__likes(const struct request *request)
{
	const struct size_class *class = find_class(request->row->history, size_key(request));

	return class && class->sums.count > 1 ? &class->sums : NULL;
}

double request__scale(const struct span *request)
{
	const struct request_evidence *evidence = evidence__of(request);
	const struct request_history *history = request->row->history;

	if (!history)
		return 1;
	return fmax(
		1, fmax(ratio(size__total(&evidence->size) * history->all.sized, history->all.size),
			ratio(evidence->output_tokens * history->all.count,
			      history->all.output_tokens)));
}

/* NULL if there is no room. */
static struct size_class *add_class(struct row *row, uint32_t key)
{
	const size_t count = row->history->classes;
	struct request_history *grown = NULL;

	if (count < SIZE_CLASSES_MAX)
		grown = realloc(row->history,
				sizeof(*grown) + (count + 1) * sizeof(*grown->by_size));
	if (!grown)
		return NULL;
	row->history = grown;
	grown->by_size[grown->classes++] = (struct size_class){ key };
	return &grown->by_size[count];
}

static void add_to_history(struct row *row, const struct request *request)
{
	const uint32_t key = size_key(request);
	struct size_class *class;

	row->history = row->history ?: calloc(1, sizeof(*row->history));
	if (!row->history)
		return;
	request_sums__add(&row->history->all, request, 1);
	class = key ? find_class(row->history, key) ?: add_class(row, key) : NULL;
	if (class)
		request_sums__add(&class->sums, request, 1);
}

bool requests__are_served_by(const struct requests *requests, const struct thread *thread)
{
	const struct span *top = thread__top(thread);

	if (!top || requests->of_pipelines)
		return top && top->pipeline;
	return thread->stack.items->label->kind != LABEL_DEVICE;
}

/* Those that have ended since the request began, and those that are open as it ends. */
static unsigned int count_overlaps(const struct requests *requests, const struct map *threads,
				   uint64_t begin_ns)
{
	unsigned int count = 0;

	for (size_t i = 0; i < REQUESTS_RECENT; i++)
		count += requests->recent_ends_ns[i] > begin_ns;
	map__for_each(const struct thread, thread, threads)
		count += requests__are_served_by(requests, thread);
	return count;
}

static void count_request(struct requests *requests, const struct map *threads,
			  const struct thread *thread, struct span *span, uint64_t duration_ns)
{
	const struct request counted = {
		.row = span->row,
		.tid = thread->tid,
		.begin_ns = span->begin_ns,
		.duration_ns = duration_ns,
		.wait_ns = span->device.wait_ns,
		.waits = span->waits,
		.compile_ns = span->compile_ns,
		.evidence = *evidence__of(span),
	};
	struct request *request = make_room(requests, duration_ns);
	struct stage_time own = { span->row, 1, duration_ns, span->device.wait_ns };
	struct row *row = span->row;

	array__for_each(stage_time, &span->stage_times) {
		own.ns = since(stage_time->ns, own.ns);
		own.wait_ns = since(stage_time->wait_ns, own.wait_ns);
		add_stage_time(&row->stage_times, stage_time, 4 * REQUEST_STAGE_TIMES_MAX);
	}
	add_stage_time(&row->stage_times, &own, SIZE_MAX);
	add_to_history(row, &counted);
	if (request) {
		add_stage_time(&span->stage_times, &own, SIZE_MAX);
		*request = counted;
		request->stage_times = span->stage_times;
		request->overlaps = count_overlaps(requests, threads, span->begin_ns);
		span->stage_times = (struct stage_times){ 0 };
	}
	row->requests++;
	requests->recent_ends_ns[requests->count++ % REQUESTS_RECENT] =
		span->begin_ns + duration_ns;
}

void requests__count(struct requests *requests, const struct map *threads, struct thread *thread,
		     struct span *span, uint64_t duration_ns)
{
	if (requests__include(requests, thread, span))
		count_request(requests, threads, thread, span, duration_ns);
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

void requests__free(struct requests *requests)
{
	requests__clear(requests);
	map__clear(&requests->holders, free);
}

const char *requests__keep_holder(struct requests *requests, const char *text)
{
	const size_t size = strlen(text) + 1;
	char *kept = map__get(&requests->holders, text, size);

	if (!kept && map__count(&requests->holders) < HOLDERS_MAX &&
	    (kept = map__add(&requests->holders, text, size, size)))
		memcpy(kept, text, size);
	return kept;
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
		causes__explain(requests, request, builder, copy);
	}
}
