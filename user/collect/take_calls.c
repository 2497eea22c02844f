/* The parts of a snapshot that follow single calls: threads, the tree, slow requests, compiles. */
#include "collect/snapshot.h"

#include <sys/param.h>

#include "base/clock.h"

/* A call is overdue once it has run so many times longer than is usual, and for so long. */
#define OVERDUE_FACTOR 4
#define OVERDUE_NS_MIN (500 * NS_PER_MS)
#define FEW_CALLS 10 /* below which the first, a warm-up, would be the 90th percentile */

#define STAGE_PERCENT_MIN 1

/* --- Threads --- */

static void count_open(struct take *take, const void *owner, uint64_t begin_ns,
		       const struct thread *thread)
{
	struct open_calls *open =
		map__get_id(&take->open, (uintptr_t)owner)
			?: map__add_id(&take->open, (uintptr_t)owner, sizeof(*open));

	if (!snapshot__check(take->snapshot, open))
		return;
	open->count++;
	if (!thread || open->thread != thread)
		open->ns += since(MAX(begin_ns, take->collector->start_ns), take->now_ns);
	open->thread = thread;
}

static void count_span(struct take *take, const struct span *span, const struct thread *thread)
{
	count_open(take, span->row, span->begin_ns, thread);
	if (span->node)
		count_open(take, span->node, span->begin_ns, thread);
}

static bool visit_suspended(void *span, void *take)
{
	count_span(take, span, NULL);
	return true;
}

static void add_running(struct take *take, struct snapshot_thread *thread, const struct span *span)
{
	const struct histogram *durations = &span->row->durations;
	struct running_call *running = snapshot__add(take->snapshot, &thread->running);

	if (!running)
		return;
	running->row = snapshot__keep_name(take->snapshot, row__name(span->row));
	running->call.age_ns = since(span->begin_ns, take->now_ns);
	running->call.older = span->underway;
	if (durations->count < 2)
		return;
	running->usual_ns =
		histogram__percentile(durations, durations->count < FEW_CALLS ? 50 : 90);
	running->overdue =
		running->call.age_ns > MAX(OVERDUE_FACTOR * running->usual_ns, OVERDUE_NS_MIN);
}

static bool visit_thread(void *value, void *context)
{
	const struct thread *thread = value;
	struct take *take = context;
	struct thread_counts part = thread->counts;
	const uint64_t before_ns = take->totals.traced_ns;
	struct snapshot_thread *copy;

	array__for_each(call, &thread->modules) {
		if (call->row && !call->has_span)
			count_open(take, call->row, call->begin_ns, thread);
	}
	thread__add_open_time(thread, take->now_ns, &take->totals);
	part.traced_ns += take->totals.traced_ns - before_ns;
	period__clip(&take->period, thread->serial, &part, sizeof(part));
	if (!part.calls && !part.traced_ns && !thread->stack.count)
		return true;
	copy = snapshot__add(take->snapshot, &take->snapshot->threads);
	if (!copy)
		return true;
	*copy = (struct snapshot_thread){
		.tid = thread->tid,
		.name = snapshot__keep(take->snapshot, thread->name[0] ? thread->name : NULL),
		.calls = part.calls,
		.total_ns = part.traced_ns,
		.cuda_wait_ns = part.wait_ns,
	};
	array__for_each(span, &thread->stack) {
		count_span(take, span, thread);
		add_running(take, copy, span);
	}
	return true;
}

void take__threads(struct take *take)
{
	map__filter(&take->collector->threads, visit_thread, take);
	map__filter(&take->collector->suspended, visit_suspended, take);
}

/* --- The tree --- */

struct grafting {
	struct take *take;
	struct map branches;
	struct map places; /* by node: the index of its branch, or if it is hidden its parent's */
};

/* A row that the tables do not show leaves its self time, and its callees, to its caller. */
static bool graft(void *value, void *context)
{
	const struct node *node = value;
	struct grafting *grafting = context;
	struct take *take = grafting->take;
	struct execprof_snapshot *snapshot = take->snapshot;
	const size_t *above = map__get_id(&grafting->places, (uintptr_t)node->key.parent);
	struct branch *branch = above ? &snapshot->tree.items[*above] : NULL;
	struct counts counts;
	const uint64_t earlier_ns = take__counts(take, node, &node->counts, &counts);
	size_t *place;

	if (!take__copy_of(take, node->key.row)) {
		if (branch)
			branch->self_ns += counts.lent_ns;
	} else if ((branch = snapshot__branch(snapshot, &grafting->branches, branch,
					      row__name(node->key.row)))) {
		branch->calls += counts.calls;
		branch->total_ns += counts.total_ns;
		branch->self_ns += counts.self_ns;
		branch->cuda_wait_ns += counts.cuda.wait_ns;
		branch->open_calls += counts.open_calls;
		branch->open_ns += counts.open_ns;
		branch->earlier_ns += earlier_ns;
		branch->suspended_ns += counts.suspended_ns;
	}
	if (!branch)
		return true;
	place = map__add_id(&grafting->places, (uintptr_t)node, sizeof(*place));
	if (snapshot__check(snapshot, place))
		*place = branch - snapshot->tree.items;
	return true;
}

void take__tree(struct take *take)
{
	struct grafting grafting = { take };

	map__filter(&take->collector->tree, graft, &grafting);
	map__clear(&grafting.branches, free);
	map__clear(&grafting.places, free);
}

/* --- The slowest requests --- */

/* The stage's average part of the row's other requests. */
static uint64_t usual_part(const struct row *row, const struct stage_time *stage_time)
{
	const struct stage_time *all = stage_times__find(&row->stage_times, stage_time->row);

	return all && row->requests > 1 ? since(stage_time->ns, all->ns) / (row->requests - 1) : 0;
}

static struct slow_stage stage_of(struct take *take, const struct row *request,
				  const struct stage_time *stage_time)
{
	return (struct slow_stage){
		.row = snapshot__keep_name(take->snapshot, row__name(stage_time->row)),
		.coverage = take__coverage(take, stage_time->row),
		.calls = stage_time->calls,
		.ns = stage_time->ns,
		.cuda_wait_ns = stage_time->wait_ns,
		.usual_ns = usual_part(request, stage_time),
	};
}

static void add_stage(struct take *take, struct slow_request *request, struct slow_stage stage)
{
	struct slow_stage *slot = snapshot__add(take->snapshot, &request->stages);

	if (slot)
		*slot = stage;
}

/* A callee that seldom matters is shown where it did. Otherwise it is the request's own time. */
static void copy_stages(struct take *take, const struct request *request, struct slow_request *copy)
{
	const struct row *row = request->row;
	const struct stage_time *own_stage_time =
		stage_times__find(&request->stage_times, row) ?: &(struct stage_time){ row };
	struct slow_stage own = stage_of(take, row, own_stage_time);

	array__for_each(stage_time, &request->stage_times) {
		if (stage_time == own_stage_time)
			continue;
		if (take__copy_of(take, stage_time->row) ||
		    100 * stage_time->ns >= STAGE_PERCENT_MIN * request->duration_ns) {
			add_stage(take, copy, stage_of(take, row, stage_time));
		} else {
			own.ns += stage_time->ns;
			own.cuda_wait_ns += stage_time->wait_ns;
			own.usual_ns += usual_part(row, stage_time);
		}
	}
	add_stage(take, copy, own);
}

static uint64_t usual_duration(const struct request *request)
{
	const struct row *row = request->row;
	uint64_t all_ns = 0;

	array__for_each(stage_time, &row->stage_times)
		all_ns += stage_time->ns;
	return row->requests > 1 ? since(request->duration_ns, all_ns) / (row->requests - 1) : 0;
}

void take__slowest(struct take *take)
{
	struct execprof_snapshot *snapshot = take->snapshot;

	array__for_each(request, &take->collector->requests.slowest) {
		struct slow_request *copy = snapshot__add(snapshot, &snapshot->slowest);

		if (!copy)
			return;
		*copy = (struct slow_request){
			.row = snapshot__keep_name(snapshot, row__name(request->row)),
			.tid = request->tid,
			.begin_ns = since(take->collector->start_ns, request->begin_ns),
			.ns = request->duration_ns,
			.cuda_wait_ns = request->wait_ns,
			.usual_ns = usual_duration(request),
		};
		copy_stages(take, request, copy);
	}
}

/* --- Compiles --- */

static bool copy_compile(void *value, void *context)
{
	const struct compile *compile = value;
	const struct compile_key *key = &compile->key;
	struct take *take = context;
	struct execprof_snapshot *snapshot = take->snapshot;
	uint64_t part[] = { compile->count, compile->total_ns };
	struct snapshot_compile *copy;

	period__clip(&take->period, (uintptr_t)compile, part, sizeof(part));
	copy = part[0] ? snapshot__add(snapshot, &snapshot->compiles) : NULL;
	if (copy)
		*copy = (struct snapshot_compile){
			.row = snapshot__keep_name(snapshot, row__name(key->row)),
			.function = snapshot__keep(snapshot,
						   key->row->label->name + strlen(COMPILE_PREFIX)),
			.file = snapshot__keep(snapshot, key->row->file),
			.line = key->row->line,
			.stage = snapshot__keep(snapshot,
						key->stage ? key->stage->label->name : NULL),
			.kind = snapshot__keep(snapshot, compile_kind__word(key->kind)),
			.reason = snapshot__keep(snapshot, key->reason[0] ? key->reason : NULL),
			.count = part[0],
			.total_ns = part[1],
		};
	return true;
}

void take__compiles(struct take *take)
{
	map__filter(&take->collector->compiles.all, copy_compile, take);
}
