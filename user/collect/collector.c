#include "collect/collector.h"

#include <sys/param.h>

#include "base/clock.h"
#include "collect/offload.h"

#define THREADS_LIMIT_MIN 64

static struct span *top(const struct thread *thread)
{
	return thread->stack.count ? &thread->stack.items[thread->stack.count - 1] : NULL;
}

static void free_thread(void *value)
{
	struct thread *thread = value;

	array__free(&thread->stack);
	array__free(&thread->loans);
	free(thread);
}

static bool keep_if_busy(void *value, void *context)
{
	struct thread *thread = value;

	if (thread->stack.count)
		return true;
	free_thread(thread);
	return false;
}

struct thread *collector__thread(struct collector *collector, uint32_t tid)
{
	struct thread *thread = collector->latest;

	if (!thread || thread->tid != tid)
		thread = collector->latest = map__get_id(&collector->threads, tid);
	if (thread)
		return thread;
	/* Threads end unannounced. One with no open span holds nothing worth keeping. */
	if (map__count(&collector->threads) >= collector->threads_limit) {
		map__filter(&collector->threads, keep_if_busy, NULL);
		collector->threads_limit = THREADS_LIMIT_MIN + 2 * map__count(&collector->threads);
	}
	thread = map__add_id(&collector->threads, tid, sizeof(*thread));
	if (!thread) {
		collector->ledger.lost_events++;
		return NULL;
	}
	thread->tid = tid;
	return thread;
}

static bool restart_thread(void *value, void *collector)
{
	const uint64_t start_ns = ((const struct collector *)collector)->start_ns;
	struct thread *thread = value;

	thread->switched_ns = start_ns;
	array__for_each(span, &thread->stack) {
		span->begin_ns = span->resumed_ns = start_ns;
		span->underway = true;
	}
	return true;
}

void collector__begin(struct collector *collector, uint64_t now_ns)
{
	collector->start_ns = now_ns;
	map__filter(&collector->threads, restart_thread, collector);
}

ptrdiff_t thread__find(const struct thread *thread, uint64_t key)
{
	ptrdiff_t depth = (ptrdiff_t)thread->stack.count - 1;

	while (depth >= 0 && thread->stack.items[depth].key != key)
		depth--;
	while (depth > 0 && thread->stack.items[depth - 1].key == key)
		depth--;
	return depth;
}

struct span *thread__request(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (thread->stack.items[depth].request)
			return &thread->stack.items[depth];
	}
	return NULL;
}

/* Gives the time since the stack last changed to the span on top. Call it before each change. */
static void advance(struct collector *collector, struct thread *thread, uint64_t now_ns)
{
	struct span *running = top(thread);

	now_ns = MAX(now_ns, collector->start_ns);
	if (running)
		running->self_ns += since(thread->switched_ns, now_ns);
	thread->switched_ns = now_ns;
}

/* Returns the copy on the stack, or NULL. */
static struct span *push(struct collector *collector, struct thread *thread,
			 const struct span *span, struct row *row, uint64_t now_ns)
{
	struct span *slot = NULL;

	advance(collector, thread, now_ns);
	if (row && thread->stack.count < COLLECTOR_DEPTH_MAX)
		slot = array__add(&thread->stack);
	if (!slot) {
		collector->ledger.lost_events++;
		gpu__forget(&collector->gpu, span->gpu_entry);
		return NULL;
	}
	*slot = *span;
	slot->row = row;
	slot->resumed_ns = thread->switched_ns;
	slot->resumed_cost_ns = thread->cost_ns;
	return slot;
}

void collector__enter(struct collector *collector, struct thread *thread, const struct span *call)
{
	const struct span *parent = top(thread);
	struct label *pipeline = call->pipeline ?: parent ? parent->pipeline : NULL;
	struct span *span =
		push(collector, thread, call, label__row(call->label, pipeline), call->begin_ns);

	if (!span)
		return;
	span->pipeline = pipeline;
	span->request = call->pipeline;
	span->label->request |= span->request;
	if (span->begin_ns < collector->start_ns) {
		span->begin_ns = collector->start_ns;
		span->underway = true;
	}
	offload__enter(collector, thread);
}

/* The outermost request among the first `depth` spans, unless a component runs inside it there. */
static struct span *request_to_charge(const struct thread *thread, size_t depth)
{
	struct span *request = NULL;

	for (struct span *span = thread->stack.items; span < thread->stack.items + depth; span++) {
		if (request && span->label->kind == LABEL_COMPONENT)
			return NULL;
		if (!request && span->request)
			request = span;
	}
	return request;
}

/*
 * Takes the top span off the stack, and adds the time that it has just run to the summary. It stays
 * where it is until the next push.
 */
static const struct span *pop(struct collector *collector, struct thread *thread, uint64_t now_ns)
{
	const struct span *parent;
	struct span *span, *request;
	uint64_t ran_ns;

	advance(collector, thread, now_ns);
	offload__leave(collector, thread, now_ns);
	span = &thread->stack.items[--thread->stack.count];
	parent = top(thread);
	ran_ns = since(span->resumed_ns, now_ns);
	span->overhead_ns += MIN(since(span->resumed_cost_ns, thread->cost_ns), ran_ns);
	if (!parent) {
		/* One that only showed itself by ending enclosed all that the thread has done. */
		const uint64_t counted_ns =
			span->resumed_ns == collector->start_ns ? thread->traced_ns : 0;

		thread->traced_ns += since(counted_ns, ran_ns);
		collector->totals.traced_ns += since(counted_ns, ran_ns);
	}
	if (span->request && !(parent && parent->pipeline)) {
		collector->totals.pipeline_ns += ran_ns;
		collector->totals.ops_ns += span->ops_ns;
	}
	if (span->label->kind == LABEL_COMPONENT) {
		request = request_to_charge(thread, thread->stack.count);
		if (request)
			request->ops_ns += ran_ns;
	}
	return span;
}

void thread__add_open_time(const struct thread *thread, uint64_t now_ns, struct totals *totals)
{
	bool in_request = false;

	if (thread->stack.count)
		totals->traced_ns += since(thread->stack.items[0].resumed_ns, now_ns);
	array__for_each(span, &thread->stack) {
		if (in_request && span->label->kind == LABEL_COMPONENT) {
			totals->ops_ns += since(span->resumed_ns, now_ns);
			break;
		}
		if (!in_request && span->request) {
			in_request = true;
			totals->pipeline_ns += since(span->resumed_ns, now_ns);
			totals->ops_ns += span->ops_ns;
		}
	}
}

static struct span *enclosing_call_of(const struct thread *thread, const struct row *row)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (thread->stack.items[depth].row == row)
			return &thread->stack.items[depth];
	}
	return NULL;
}

/* A callee that is not shown gives its self time back to the requests that were counted. */
static void lend(struct thread *thread, const struct span *callee)
{
	const struct span *request = thread__request(thread);
	const size_t depth = request ? request - thread->stack.items : 0;
	struct loan *added;

	array__for_each(loan, &thread->loans) {
		if (loan->row == callee->row && loan->request == depth) {
			loan->ns += callee->self_ns;
			return;
		}
	}
	added = request ? array__add(&thread->loans) : NULL;
	if (added)
		*added = (struct loan){ callee->row, depth, callee->self_ns };
}

/* For a span that has just left the stack. */
static void repay_loans(struct thread *thread, bool counted)
{
	while (thread->loans.count &&
	       thread->loans.items[thread->loans.count - 1].request >= thread->stack.count) {
		const struct loan *loan = &thread->loans.items[--thread->loans.count];

		loan->row->lent_ns += counted ? loan->ns : 0;
	}
}

static void add_nested(struct span *outer, const struct nested *inner)
{
	if (!outer)
		return;
	outer->nested.total_ns += inner->total_ns;
	outer->nested.overhead_ns += inner->overhead_ns;
	gpu_usage__add(&outer->nested.cuda, &inner->cuda, 1);
}

/*
 * A recursive call adds its time at once and leaves word with the call around it, which adds only
 * the rest. So the total is right even when that outer call never completes.
 */
static bool count_call(struct collector *collector, struct thread *thread, const struct span *span,
		       uint64_t now_ns)
{
	const uint64_t duration_ns = since(span->begin_ns, now_ns);
	struct span *outer = enclosing_call_of(thread, span->row);
	struct row *row = span->row;

	if (span->underway) {
		row->open_calls++;
		row->open_ns += outer ? 0 : duration_ns;
		return false;
	}
	if (!histogram__add(&row->durations, duration_ns)) {
		collector->ledger.lost_events++;
		return false;
	}
	row->total_ns += since(span->nested.total_ns, duration_ns);
	row->overhead_ns += since(span->nested.overhead_ns, span->overhead_ns);
	row->self_ns += span->self_ns;
	gpu_usage__add(&row->cuda, &span->cuda, 1);
	gpu_usage__add(&row->cuda, &span->nested.cuda, -1);
	add_nested(outer, &(struct nested){ duration_ns, span->overhead_ns, span->cuda });
	if (span->label->kind == LABEL_CALLEE)
		lend(thread, span);
	offload__settle(collector, thread, span, outer, now_ns);
	return true;
}

void collector__unwind(struct collector *collector, struct thread *thread, size_t depth,
		       uint64_t now_ns)
{
	while (thread->stack.count > depth) {
		const struct span *span = pop(collector, thread, now_ns);

		repay_loans(thread, !span->underway);
		if (now_ns < collector->start_ns || !count_call(collector, thread, span, now_ns))
			gpu__forget(&collector->gpu, span->gpu_entry);
	}
}

static void count_unpaired(struct collector *collector, const struct span *span)
{
	collector->ledger.unpaired_calls++;
	gpu__forget(&collector->gpu, span->gpu_entry);
	if (!span->underway) /* else it would not have been in the statistics anyway */
		label__mark(span->label, COVERAGE_UNPAIRED);
}

void collector__abandon(struct collector *collector, struct thread *thread, size_t depth,
			uint64_t now_ns)
{
	while (thread->stack.count > depth) {
		/* The last that was heard of it is all that the summary can go by. */
		const struct span *span = pop(collector, thread, thread->switched_ns);

		add_nested(enclosing_call_of(thread, span->row), &span->nested);
		repay_loans(thread, false);
		if (now_ns >= collector->start_ns)
			count_unpaired(collector, span);
		else
			gpu__forget(&collector->gpu, span->gpu_entry);
	}
}

/* Abandons what lies above the spans that bear `key`, and returns their depth, or -1. */
static ptrdiff_t uncover(struct collector *collector, struct thread *thread, uint64_t key,
			 uint64_t now_ns)
{
	const ptrdiff_t depth = thread__find(thread, key);

	while (depth >= 0 && top(thread)->key != key)
		collector__abandon(collector, thread, thread->stack.count - 1, now_ns);
	return depth;
}

void collector__exit(struct collector *collector, struct thread *thread, uint64_t key,
		     uint64_t now_ns)
{
	const ptrdiff_t depth = uncover(collector, thread, key, now_ns);

	if (depth >= 0)
		collector__unwind(collector, thread, depth, now_ns);
}

void collector__suspend(struct collector *collector, struct thread *thread, uint64_t key,
			uint64_t now_ns)
{
	struct span *parked = NULL;
	const struct span *span;

	if (uncover(collector, thread, key, now_ns) < 0)
		return;
	span = pop(collector, thread, now_ns);
	collector__discard(collector, key);
	if (map__count(&collector->suspended) < COLLECTOR_SUSPENDED_MAX)
		parked = map__add_id(&collector->suspended, key, sizeof(*parked));
	if (parked)
		*parked = *span;
	else
		count_unpaired(collector, span);
}

bool collector__resume(struct collector *collector, struct thread *thread, uint64_t key,
		       uint64_t now_ns)
{
	struct span *parked = map__take_id(&collector->suspended, key);

	if (!parked)
		return false;
	push(collector, thread, parked, parked->row, now_ns);
	free(parked);
	return true;
}

static bool discard_parked(void *parked, void *collector)
{
	count_unpaired(collector, parked);
	free(parked);
	return false;
}

void collector__discard(struct collector *collector, uint64_t key)
{
	struct span *parked = map__take_id(&collector->suspended, key);

	if (parked)
		discard_parked(parked, collector);
}

struct moment {
	struct collector *collector;
	uint64_t now_ns;
};

static bool abandon_thread(void *thread, void *context)
{
	const struct moment *moment = context;

	collector__abandon(moment->collector, thread, 0, moment->now_ns);
	return true;
}

void collector__abandon_all(struct collector *collector, uint64_t now_ns)
{
	map__filter(&collector->threads, abandon_thread, &(struct moment){ collector, now_ns });
	map__filter(&collector->suspended, discard_parked, collector);
}

void collector__free(struct collector *collector)
{
	collector__abandon_all(collector, collector->start_ns);
	gpu__free(&collector->gpu);
	map__clear(&collector->threads, free_thread);
	map__clear(&collector->sites, free);
	ledger__free(&collector->ledger);
}
