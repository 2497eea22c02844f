/* The part of collect/collector.h that starts the statistics, and starts them again. */
#include "collect/collector.h"

/* Sources know calls by when they began, so that stays. */
static bool cut_span(void *value, void *context)
{
	const struct collector *collector = context;
	struct span *span = value;

	span->cut = true;
	span->resumed_ns = collector->start_ns;
	span->ops_ns = span->ops_overhead_ns = 0;
	return true;
}

static bool restart_thread(void *value, void *context)
{
	const struct collector *collector = context;
	struct thread *thread = value;

	thread->switched_ns = collector->start_ns;
	thread->counts = (struct thread_counts){ 0 };
	array__for_each(span, &thread->stack) {
		cut_span(span, context);
		span->resumed_cost_ns = thread->cost_ns;
		if (collector->start_ns == collector->origin_ns) {
			span->begin_ns = collector->start_ns;
			span->underway = true;
		}
	}
	return true;
}

void collector__begin(struct collector *collector, uint64_t now_ns)
{
	collector->origin_ns = collector->start_ns = now_ns;
	map__filter(&collector->threads, restart_thread, collector);
}

void collector__reset(struct collector *collector, uint64_t now_ns)
{
	collector__log_open_calls(collector); /* while they have their own times */
	collector->start_ns = now_ns;
	collector->resets++;
	collector->totals = (struct totals){ 0 };
	map__filter(&collector->threads, restart_thread, collector);
	map__filter(&collector->suspended, cut_span, collector);
	timeline__give_up(&collector->gpu.timeline);
	groups__free(&collector->gpu.groups);
	map__clear(&collector->sites, free);
	tree__reset(&collector->tree);
	compiles__reset(&collector->compiles);
	profile__reset(&collector->profile);
	funcs__reset(&collector->funcs);
	collector->heap_was_lent = collector->heap_is_partial = false;
	requests__clear(&collector->requests);
	stats__reset(&collector->stats);
}
