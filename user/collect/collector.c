#include "collect/collector.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "collect/modules.h"
#include "collect/accounting.h"

void collector__observe(struct collector *collector, struct observer *observer)
{
	observer->next = collector->observers;
	collector->observers = observer;
}

/* Keeps a span out of the statistics. Its begin_ns stays, since sources know calls by that. */
static void cut_span(struct span *span, uint64_t start_ns)
{
	span->cut = true;
	span->resumed_ns = start_ns;
	span->ops_ns = span->ops_overhead_ns = 0;
}

static void start_statistics(struct collector *collector, uint64_t now_ns)
{
	collector->start_ns = now_ns;
	map__for_each(struct thread, thread, &collector->threads) {
		thread->switched_ns = now_ns;
		thread->counts = (struct thread_counts){ 0 };
		array__for_each(span, &thread->stack) {
			cut_span(span, now_ns);
			span->resumed_cost_ns = thread->cost_ns;
			if (now_ns == collector->origin_ns) {
				span->begin_ns = now_ns;
				span->underway = true;
			}
		}
	}
}

void collector__begin(struct collector *collector, uint64_t now_ns)
{
	collector->origin_ns = now_ns;
	start_statistics(collector, now_ns);
}

void collector__reset(struct collector *collector, uint64_t now_ns)
{
	collector__log_open_calls(collector); /* while they have their own times */
	start_statistics(collector, now_ns);
	collector->resets++;
	collector->totals = (struct totals){ 0 };
	map__for_each(struct span, span, &collector->suspended)
		cut_span(span, now_ns);
	observers__notify(collector->observers, reset);
	tree__reset(&collector->tree);
	compiles__reset(&collector->compiles);
	generations__reset(&collector->generations);
	profile__reset(&collector->profile);
	requests__clear(&collector->requests);
	stats__reset(&collector->stats);
}

static bool keep_if_busy(void *value, void *stats)
{
	struct thread *thread = value;

	if (thread__is_busy(thread))
		return true;
	if (thread->counts.calls)
		stats__note(stats,
			    "the list of threads forgets idle ones beyond %d; the tables are whole",
			    COLLECTOR_THREADS_KEPT);
	thread__free(thread);
	return false;
}

struct thread *collector__thread(struct collector *collector, uint32_t tid)
{
	struct thread *thread = collector->latest;

	tid = greenlets__current(&collector->greenlets, tid);
	if (!thread || thread->tid != tid)
		thread = collector->latest = map__get_id(&collector->threads, tid);
	if (thread)
		return thread;
	/* Threads end unannounced. */
	if (map__count(&collector->threads) >= COLLECTOR_THREADS_KEPT + collector->threads_limit) {
		map__filter(&collector->threads, keep_if_busy, &collector->stats);
		collector->threads_limit = 2 * map__count(&collector->threads);
	}
	thread = map__add_id(&collector->threads, tid, sizeof(*thread));
	if (!thread) {
		collector->stats.lost_events++;
		return NULL;
	}
	thread->tid = tid;
	thread->serial = ++collector->threads_seen;
	if (tid >= GREENLET_FIRST_ID) {
		strcpy(thread->name, "greenlet");
		call_log__name(collector->log, thread);
	}
	return thread;
}

struct thread *collector__find_thread(const struct collector *collector, uint32_t tid)
{
	return map__get_id(&collector->threads, greenlets__current(&collector->greenlets, tid));
}

/* Gives the time since the stack last changed to the span on top. Call it before each change. */
static void advance(struct collector *collector, struct thread *thread, uint64_t now_ns)
{
	struct span *running = thread__top(thread);

	now_ns = MAX(now_ns, collector->start_ns);
	if (running)
		running->self_ns += since(thread->switched_ns, now_ns);
	thread->switched_ns = now_ns;
}

/* Frees what a span owns, once it has been counted or never will be. */
static void release(struct collector *collector, struct span *span)
{
	if (span->extras) {
		observers__notify(collector->observers, release, span);
		extras__free(&span->extras);
	}
	array__free(&span->stage_times);
	if (!span->awaits)
		return;
	array__for_each(open, &collector->coroutines) {
		if (open->key != span->key)
			continue;
		memmove(open, open + 1,
			(collector->coroutines.items + --collector->coroutines.count - open) *
				sizeof(*open));
		break;
	}
}

/* Returns the copy on the stack, or NULL. */
static struct span *push(struct collector *collector, struct thread *thread,
			 const struct span *span, struct row *row, uint64_t now_ns)
{
	const struct waits waits = thread__waits_at(thread, now_ns);
	const size_t depth = thread->stack.count;
	struct span *slot = NULL;

	advance(collector, thread, now_ns);
	if (row && depth < COLLECTOR_DEPTH_MAX)
		slot = array__add(&thread->stack);
	if (!slot) {
		collector->stats.lost_events++;
		collector->stats.lost_calls++;
		label__mark(span->label, COVERAGE_LOSSY);
		collector->stats.placed_losses++;
		if (row && depth == COLLECTOR_DEPTH_MAX)
			stats__note(&collector->stats,
				    "calls nested more than %d deep count as lost",
				    COLLECTOR_DEPTH_MAX);
		return NULL;
	}
	*slot = *span;
	slot->row = row;
	slot->root = depth ? slot[-1].root : 0;
	slot->resumed_ns = thread->switched_ns;
	slot->resumed_cost_ns = thread->cost_ns;
	waits__add(&slot->waits, &waits, -1);
	return slot;
}

/* A function that calls itself keeps its node. */
static void place_in_tree(struct collector *collector, struct span *span, const struct span *parent)
{
	span->repeats = parent && parent->row == span->row;
	if (span->repeats)
		span->node = parent->node;
	else if (!parent || parent->node)
		span->node = tree__node(&collector->tree, &collector->stats,
					parent ? parent->node : NULL, span->row);
}

static void log_beginning(struct collector *collector, struct thread *thread, uint64_t now_ns)
{
	if (collector->origin_ns && now_ns >= collector->origin_ns)
		call_log__begin(collector->log, thread);
}

/*
 * A coroutine may await a component that runs as another task, or on another thread. Nothing shows
 * which request that is for, and the totals are the same whichever it is.
 */
static struct label *adopter_of(const struct collector *collector, const struct span *call)
{
	return call->label->kind == LABEL_COMPONENT && collector->coroutines.count
		       ? collector->coroutines.items[0].pipeline
		       : NULL;
}

static void begin_request(struct collector *collector, struct thread *thread, struct span *span)
{
	struct coroutine *open = span->awaits ? array__add(&collector->coroutines) : NULL;

	if (open)
		*open = (struct coroutine){ span->key, span->pipeline };
	span->root = thread->stack.count - 1;
	requests__expect_pipelines(&collector->requests);
}

struct row *collector__enter(struct collector *collector, struct thread *thread,
			     const struct span *call)
{
	const struct span *parent = thread__top(thread);
	struct label *outer = parent ? parent->pipeline : NULL;
	struct label *pipeline = call->pipeline ?: outer ?: adopter_of(collector, call);
	struct span *span =
		push(collector, thread, call, label__row(call->label, pipeline), call->begin_ns);

	if (!span)
		return NULL;
	span->pipeline = pipeline;
	span->request = call->pipeline;
	span->label->request |= span->request;
	span->adopted = pipeline && !span->request && !outer;
	if (span->request && !outer)
		begin_request(collector, thread, span);
	if (span->begin_ns < collector->origin_ns) {
		span->begin_ns = collector->origin_ns;
		span->underway = true;
	}
	span->cut = span->underway || span->begin_ns < collector->start_ns;
	place_in_tree(collector, span, parent ? span - 1 : NULL);
	if (span->label->compiles)
		compiles__begin(thread);
	observers__notify(collector->observers, enter, thread);
	if (!span->unnamed)
		log_beginning(collector, thread, call->begin_ns);
	return span->row;
}

void collector__name(struct collector *collector, struct thread *thread, struct span *span,
		     struct label *label)
{
	struct row *row = label__row(label, span->pipeline);

	if (!row)
		return;
	span->label = label;
	span->row = row;
	span->unnamed = false;
	label->request |= span->request;
	for (struct span *each = span; each <= thread__top(thread); each++)
		place_in_tree(collector, each, each > thread->stack.items ? each - 1 : NULL);
	log_beginning(collector, thread, span->begin_ns);
}

/*
 * Takes the top span off the stack, and adds the time that it has just run to the summary. It stays
 * where it is until the next push. `remark` tells the call log of an unusual end.
 */
static struct span *pop(struct collector *collector, struct thread *thread, uint64_t now_ns,
			struct call_log_remark remark)
{
	struct span *span = thread__top(thread);
	const uint64_t ran_ns = since(span->resumed_ns, now_ns);

	modules__abandon(collector, thread, thread->stack.count);
	advance(collector, thread, now_ns);
	observers__notify(collector->observers, leave, thread, now_ns);
	if (thread->logged || now_ns >= collector->origin_ns)
		call_log__end(collector->log, thread, now_ns, remark);
	thread->stack.count--;
	span->overhead_ns += MIN(since(span->resumed_cost_ns, thread->cost_ns), ran_ns);
	waits__add(&span->waits, &thread->waits, 1);
	thread__add_time(thread, span, ran_ns, collector->start_ns, &collector->totals);
	return span;
}

static bool ends_warm_up(struct requests *requests, const struct thread *thread,
			 const struct span *span)
{
	return requests__are_warming(requests) && !span->underway &&
	       requests__include(requests, thread, span) &&
	       ++requests->warmed == requests->warm_ups;
}

/* Counts the span on top of the stack if it is a compile, and says so for the call log. */
static struct call_log_remark count_compile(struct collector *collector, struct thread *thread,
					    uint64_t now_ns)
{
	const struct span *span = thread__top(thread);
	struct compile *compile =
		span->label->compiles ? compiles__end(&collector->compiles, thread, now_ns) : NULL;

	if (compile && !span->cut && now_ns >= collector->start_ns) {
		compile->count++;
		compile->total_ns += since(span->begin_ns, now_ns);
	}
	return (struct call_log_remark){ .compile = compile ? &compile->key : NULL };
}

void collector__unwind(struct collector *collector, struct thread *thread, size_t depth,
		       uint64_t now_ns)
{
	while (thread->stack.count > depth) {
		struct span *span =
			pop(collector, thread, now_ns, count_compile(collector, thread, now_ns));

		thread__flush_deferred(thread, !span->cut);
		if (now_ns >= collector->start_ns)
			accounting__add_call(collector, thread, span, now_ns);
		release(collector, span);
		if (ends_warm_up(&collector->requests, thread, span))
			collector__reset(collector, now_ns);
	}
}

static void count_unpaired(struct collector *collector, struct span *span)
{
	collector->stats.unpaired_calls++;
	release(collector, span);
	if (!span->cut) /* else it would not have been in the statistics anyway */
		label__mark(span->label, COVERAGE_UNPAIRED);
}

void collector__abandon(struct collector *collector, struct thread *thread, size_t depth,
			uint64_t now_ns)
{
	while (thread->stack.count > depth) {
		/* The last that was heard of it is all that the summary can go by. */
		struct span *span = pop(collector, thread, thread->switched_ns,
					(struct call_log_remark){ "its end was not seen" });

		accounting__drop_call(thread, span);
		thread__flush_deferred(thread, false);
		if (now_ns >= collector->start_ns)
			count_unpaired(collector, span);
		else
			release(collector, span);
	}
}

void collector__lose_track(struct collector *collector, struct thread *thread, bool native,
			   bool others, uint64_t now_ns)
{
	size_t depth = 0;

	while (depth < thread->stack.count &&
	       !(thread->stack.items[depth].native ? native : others))
		depth++;
	for (size_t i = depth; i < thread->stack.count; i++) {
		collector->stats.lost_calls += !thread->stack.items[i].cut;
		label__mark(thread->stack.items[i].label, COVERAGE_LOSSY);
	}
	array__for_each(call, &thread->modules) {
		if (!others && call->depth <= depth)
			continue;
		collector->stats.lost_calls += !call->has_span && !call->underway;
		call->row->coverage = COVERAGE_LOSSY;
	}
	if (others)
		modules__abandon(collector, thread, 0);
	collector__abandon(collector, thread, depth, now_ns);
}

/* Abandons what lies above the spans that bear `key`, and returns their depth, or -1. */
static ptrdiff_t uncover(struct collector *collector, struct thread *thread, uint64_t key,
			 uint64_t now_ns)
{
	const ptrdiff_t depth = thread__find(thread, key);

	while (depth >= 0 && thread__top(thread)->key != key) {
		if (thread__top(thread)->implicit)
			collector__unwind(collector, thread, thread->stack.count - 1, now_ns);
		else
			collector__abandon(collector, thread, thread->stack.count - 1, now_ns);
	}
	return depth;
}

void collector__exit(struct collector *collector, struct thread *thread, uint64_t key,
		     uint64_t now_ns)
{
	ptrdiff_t depth;

	modules__exit(collector, thread, key, now_ns);
	depth = uncover(collector, thread, key, now_ns);
	if (depth >= 0)
		collector__unwind(collector, thread, depth, now_ns);
}

void collector__suspend(struct collector *collector, struct thread *thread, uint64_t key,
			uint64_t now_ns)
{
	struct span *parked = NULL, *span;

	if (uncover(collector, thread, key, now_ns) < 0)
		return;
	span = pop(collector, thread, now_ns, (struct call_log_remark){ "suspended" });
	span->parked_ns = now_ns;
	collector__discard(collector, key);
	if (map__count(&collector->suspended) < COLLECTOR_SUSPENDED_MAX)
		parked = map__add_id(&collector->suspended, key, sizeof(*parked));
	if (parked)
		*parked = *span;
	else
		count_unpaired(collector, span);
}

bool collector__resume(struct collector *collector, struct thread *thread, uint64_t key,
		       bool awaited, uint64_t now_ns)
{
	struct span *parked = map__take_id(&collector->suspended, key);
	uint64_t gap_ns;

	if (!parked)
		return false;
	gap_ns = since(MAX(parked->parked_ns, collector->start_ns), now_ns);
	parked->waits.blocked_ns += gap_ns;
	if (awaited)
		thread__add_time(thread, parked, gap_ns, 0, &collector->totals);
	else
		parked->suspended_ns += gap_ns;
	if (push(collector, thread, parked, parked->row, now_ns))
		log_beginning(collector, thread, now_ns);
	else
		release(collector, parked);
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

void collector__abandon_all(struct collector *collector, uint64_t now_ns)
{
	map__for_each(struct thread, thread, &collector->threads) {
		modules__abandon(collector, thread, 0);
		collector__abandon(collector, thread, 0, now_ns);
	}
	map__filter(&collector->suspended, discard_parked, collector);
}

void collector__log_open_calls(struct collector *collector)
{
	if (!collector->log)
		return;
	map__for_each(struct thread, thread, &collector->threads)
		call_log__begin(collector->log, thread);
}

void collector__end_log(struct collector *collector, uint64_t now_ns)
{
	map__for_each(const struct thread, running, &collector->threads) {
		struct thread thread = *running; /* the real stack stays, for snapshots */

		array__for_each(call, &thread.modules)
			call_log__end_module(collector->log, &thread, call, now_ns);
		for (; thread.stack.count; thread.stack.count--)
			call_log__end(collector->log, &thread, now_ns,
				      (struct call_log_remark){ "still running" });
	}
}

void collector__free(struct collector *collector)
{
	collector->log = NULL;
	collector__abandon_all(collector, collector->start_ns);
	map__clear(&collector->threads, thread__free);
	map__clear(&collector->tree, free);
	array__free(&collector->coroutines);
	greenlets__free(&collector->greenlets);
	requests__free(&collector->requests);
	compiles__free(&collector->compiles);
	generations__free(&collector->generations);
	profile__free(&collector->profile);
	stats__free(&collector->stats);
}
