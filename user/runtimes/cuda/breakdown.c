#include "runtimes/cuda/breakdown.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "runtimes/cuda/pending.h"
#include "runtimes/cuda/settled.h"

#define REQUESTS_KEPT_MIN (4UL * REQUESTS_SLOWEST)

/* Whose shift it is. */
struct shift_key {
	const struct row *request; /* NULL among modules */
	const struct row *row;
	const struct node *node; /* in place of both */
};

struct request_shifts {
	uint64_t id;
	struct map selves; /* by row */
};

/* --- Places --- */

/* Requests that began in the same nanosecond would share their shifts. */
static uint64_t id_of(const struct span *request)
{
	return request->begin_ns;
}

/* As the collector's totals have it: a component in a request, and in no other component. */
static bool is_ops(const struct thread *thread, const struct span *span)
{
	bool in_request = false;

	if (span->label->kind != LABEL_COMPONENT)
		return false;
	array__for_each(outer, &thread->stack) {
		if (in_request && outer->label->kind == LABEL_COMPONENT)
			return false;
		in_request |= outer->request;
	}
	return in_request || span->adopted;
}

static void keep_request(struct breakdown *breakdown, uint64_t id)
{
	struct request_shifts *request = map__get_id(&breakdown->requests, id);

	request = request ?: map__add_id(&breakdown->requests, id, sizeof(*request));
	if (request)
		request->id = id;
	breakdown->out_of_memory |= !request;
}

struct place breakdown__place(struct breakdown *breakdown, const struct collector *collector,
			      const struct thread *thread, const struct span *span)
{
	const struct span *parent = thread__top(thread), *request = NULL;
	struct place place = {
		.row = span->row,
		.node = span->node,
		.is_outermost = !parent,
		.is_pipeline = span->request && !(parent && parent->pipeline),
		.is_ops = is_ops(thread, span),
	};

	if (requests__include(&collector->requests, thread, span)) {
		request = span;
	} else if (parent && span->root < thread->stack.count) {
		request = &thread->stack.items[span->root];
		place.caller = parent->row;
	}
	if (request && !request->cut) {
		place.request = request->row;
		place.request_id = id_of(request);
		keep_request(breakdown, place.request_id);
	}
	return place;
}

static void free_request(void *value)
{
	struct request_shifts *request = value;

	map__clear(&request->selves, free);
	free(request);
}

static bool is_wanted(const struct collector *collector, uint64_t id)
{
	array__for_each(request, &collector->requests.slowest) {
		if (request->begin_ns == id)
			return true;
	}
	map__for_each(const struct thread, thread, &collector->threads) {
		array__for_each(span, &thread->stack) {
			if (id_of(span) == id)
				return true;
		}
	}
	map__for_each(const struct span, span, &collector->suspended) {
		if (id_of(span) == id)
			return true;
	}
	return false;
}

static bool keep_if_wanted(void *value, void *collector)
{
	if (is_wanted(collector, ((const struct request_shifts *)value)->id))
		return true;
	free_request(value);
	return false;
}

void breakdown__prune(struct breakdown *breakdown, const struct collector *collector)
{
	const size_t open_max = map__count(&collector->threads) + map__count(&collector->suspended);

	if (map__count(&breakdown->requests) > REQUESTS_KEPT_MIN + 2 * open_max)
		map__filter(&breakdown->requests, keep_if_wanted, (void *)collector);
}

/* --- Adding up --- */

static void add_shift(struct breakdown *breakdown, struct map *shifts, struct shift_key key,
		      double ns)
{
	double *sum = map__get(shifts, &key, sizeof(key));

	sum = sum ?: map__add(shifts, &key, sizeof(key), sizeof(*sum));
	if (sum)
		*sum += ns;
	breakdown->out_of_memory |= !sum;
}

static double shift_of(const struct map *shifts, struct shift_key key)
{
	const double *sum = map__get(shifts, &key, sizeof(key));

	return sum ? *sum : 0;
}

static void add_self(struct breakdown *breakdown, struct map *selves, const struct place *place,
		     double ns)
{
	add_shift(breakdown, selves, (struct shift_key){ place->request, place->row }, ns);
	if (place->caller)
		add_shift(breakdown, selves, (struct shift_key){ place->request, place->caller },
			  -ns);
}

static struct shift_key key_of(const struct node *node)
{
	return (struct shift_key){ .node = node };
}

void breakdown__add(struct breakdown *breakdown, const struct place *place,
		    const struct estimate *shift)
{
	struct request_shifts *request = map__get_id(&breakdown->requests, place->request_id);

	if (place->row->label->kind == LABEL_MODULE) {
		const struct place among_modules = { place->row,
						     place->node ? NULL : place->caller };

		add_self(breakdown, &breakdown->shifts, &among_modules, shift->ns);
	}
	if (place->request)
		add_self(breakdown, &breakdown->shifts, place, shift->ns);
	if (request)
		add_self(breakdown, &request->selves, place, shift->ns);
	if (place->node)
		add_shift(breakdown, &breakdown->shifts, key_of(place->node), shift->ns);
	if (place->is_outermost)
		estimate__add(&breakdown->outermost, shift, 1);
	if (place->is_pipeline)
		estimate__add(&breakdown->pipelines, shift, 1);
	if (place->is_ops)
		estimate__add(&breakdown->ops, shift, 1);
}

void breakdown__leave_out(struct breakdown *breakdown, uint64_t ns)
{
	breakdown->outermost.ns -= (double)ns;
}

/* --- In a snapshot --- */

static uint64_t shifted(uint64_t ns, double shift_ns)
{
	return (uint64_t)MIN(MAX((double)ns + shift_ns, 0), 0x1p61);
}

/* The part of a shift that has come in the snapshot's period. */
static double shift_in_period(struct builder *builder, const struct map *shifts,
			      struct shift_key key)
{
	const double *sum = map__get(shifts, &key, sizeof(key));
	double earlier = 0;

	if (!sum)
		return 0;
	period__recall(&builder->period, (uintptr_t)sum, sum, &earlier, sizeof(earlier));
	return *sum - earlier;
}

static struct estimate estimate_in_period(struct builder *builder, const struct estimate *sum)
{
	struct estimate part = *sum, earlier;

	if (period__recall(&builder->period, (uintptr_t)sum, sum, &earlier, sizeof(earlier)))
		estimate__add(&part, &earlier, -1);
	return part;
}

void breakdown__fill_module(const struct breakdown *breakdown, struct builder *builder,
			    const struct row *row, struct snapshot_row *copy)
{
	const double shift_ns =
		shift_in_period(builder, &breakdown->shifts, (struct shift_key){ NULL, row });

	copy->has_settled_self = copy->row.settled.estimated;
	copy->rank_ns = row__settled_ns(&copy->row);
	if (copy->has_settled_self)
		copy->settled_self_ns = MIN(shifted(copy->row.self_ns, shift_ns), copy->rank_ns);
}

void breakdown__fill_branch(const struct breakdown *breakdown, struct builder *builder,
			    const struct node *node, struct branch *branch)
{
	const struct execprof_row *row = builder__shown_row(builder, node->key.row);
	const double shift_ns = shift_in_period(builder, &breakdown->shifts, key_of(node));

	/* Until breakdown__finish(), it holds the shift of its nodes. */
	branch->settled = row->settled.estimated;
	branch->settled_ns += (uint64_t)(int64_t)shift_ns;
}

static void shift_branches(struct execprof_snapshot *snapshot)
{
	array__for_each(branch, &snapshot->tree) {
		const int64_t shift_ns = (int64_t)branch->settled_ns;

		branch->settled_ns =
			branch->settled ? shifted(branch->total_ns, (double)shift_ns) : 0;
	}
}

/* A branch's settled self time takes in its calls of CUDA, which have no settled time. */
static void find_self_times(struct execprof_snapshot *snapshot)
{
	array__for_each(branch, &snapshot->tree) {
		branch->settled_self_ns = branch->settled_ns;
		if (branch->nested) {
			uint64_t *outer_ns = &snapshot->tree.items[branch->parent].settled_self_ns;

			*outer_ns = since(branch->settled_ns, *outer_ns);
		}
	}
}

/* A row that has no line in the request is part of the request's own. */
static struct slow_stage *stage_of(struct slow_request *request, const struct row *row)
{
	const struct row_name name = row__name(row);
	struct slow_stage *own = NULL;

	array__for_each(stage, &request->stages) {
		if (row_name__equals(stage->row, name))
			return stage;
		if (row_name__equals(stage->row, request->row))
			own = stage;
	}
	return own;
}

static void fill_request(const struct breakdown *breakdown, struct builder *builder,
			 const struct request *request, struct slow_request *copy)
{
	const struct request_shifts *own = map__get_id(&breakdown->requests, request->begin_ns);
	const struct execprof_row *row = builder__shown_row(builder, request->row);
	const double others = (double)MAX(request->row->requests - 1, 1);
	double shift_ns = 0, usual_shift_ns = 0;

	if (!row || !row->settled.estimated)
		return;
	array__for_each(stage, &copy->stages) {
		stage->settled = true;
		stage->settled_ns = stage->ns;
		stage->settled_usual_ns = stage->usual_ns;
	}
	array__for_each(stage_time, &request->row->stage_times) {
		const struct shift_key key = { request->row, stage_time->row };
		const double ns = own ? shift_of(&own->selves, key) : 0;
		const double usual_ns = (shift_of(&breakdown->shifts, key) - ns) / others;
		struct slow_stage *stage = stage_of(copy, stage_time->row);

		shift_ns += ns;
		usual_shift_ns += usual_ns;
		if (!stage || !stage_times__find(&request->stage_times, stage_time->row))
			continue;
		stage->settled_ns = shifted(stage->settled_ns, ns);
		stage->settled_usual_ns = shifted(stage->settled_usual_ns, usual_ns);
	}
	copy->settled = true;
	copy->settled_ns = shifted(copy->ns, shift_ns);
	copy->settled_usual_ns = shifted(copy->usual_ns, usual_shift_ns);
}

/* False without any stage, or if the work of some component has not been waited for at all. */
static bool has_estimates(const struct execprof_snapshot *snapshot)
{
	array__for_each(entry, &snapshot->tables[EXECPROF_COMPONENTS]) {
		if (entry->row.calls && !entry->row.settled.estimated)
			return false;
	}
	array__for_each(branch, &snapshot->tree) {
		if (branch->settled && (branch->calls || branch->open_calls))
			return true;
	}
	return false;
}

static void fill_summary(const struct breakdown *breakdown, struct builder *builder,
			 const struct pending_time *pending)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct execprof_overview *overview = &snapshot->overview;
	const bool has_pipelines = snapshot__has_pipelines(snapshot);
	const struct estimate outermost = estimate_in_period(builder, &breakdown->outermost);
	const struct estimate pipelines = estimate_in_period(builder, &breakdown->pipelines);
	const struct estimate ops = estimate_in_period(builder, &breakdown->ops);
	struct estimate other = has_pipelines ? pipelines : outermost;

	if (!overview->total_ns || !has_estimates(snapshot))
		return;
	snapshot->settled = (struct settled_summary){
		.estimated = true,
		.total_ns = shifted(overview->total_ns + pending->requests_ns, other.ns),
		.ops_ns = shifted(overview->ops_ns + pending->ops_ns, ops.ns),
	};
	estimate__add(&other, &ops, -1);
	snapshot->settled.error_ns = shifted(
		pending->requests_ns,
		estimate__error(&other) + ESTIMATE_ERROR_MIN * (double)snapshot->settled.total_ns);
	if (has_pipelines)
		overview->framework_tax = 0; /* snapshot__finish() works it out */
}

void breakdown__finish(const struct breakdown *breakdown, const struct collector *collector,
		       struct builder *builder, bool followed)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct pending_time pending;

	shift_branches(snapshot);
	pending = pending__add_to_tree(snapshot);
	find_self_times(snapshot);
	for (size_t i = 0; i < snapshot->slowest.count; i++)
		fill_request(breakdown, builder, &collector->requests.slowest.items[i],
			     &snapshot->slowest.items[i]);
	if (followed)
		fill_summary(breakdown, builder, &pending);
}

void breakdown__free(struct breakdown *breakdown)
{
	map__clear(&breakdown->shifts, free);
	map__clear(&breakdown->requests, free_request);
	*breakdown = (struct breakdown){ 0 };
}
