#include "collect/accounting.h"

#include <sys/param.h>

#include "base/clock.h"

static void add_nested(struct span *outer, const struct nested *inner)
{
	if (!outer)
		return;
	outer->nested.total_ns += inner->total_ns;
	outer->nested.overhead_ns += inner->overhead_ns;
	device_usage__add(&outer->nested.device, &inner->device, 1);
	waits__add(&outer->nested.waits, &inner->waits, 1);
}

static void count_cut_call(const struct collector *collector, const struct thread *thread,
			   const struct span *span, uint64_t now_ns)
{
	const uint64_t seen_ns = since(MAX(span->begin_ns, collector->start_ns), now_ns);

	span->row->counts.open_calls++;
	span->row->counts.open_ns += thread__call_of(thread, span->row) ? 0 : seen_ns;
	if (span->node) {
		span->node->counts.open_calls++;
		span->node->counts.open_ns += span->repeats ? 0 : seen_ns;
	}
}

static void add_counts(struct counts *counts, const struct span *span, uint64_t duration_ns,
		       const struct nested *counted)
{
	counts->calls++;
	counts->total_ns += since(counted->total_ns, duration_ns);
	counts->overhead_ns += since(counted->overhead_ns, span->overhead_ns);
	counts->self_ns += span->self_ns;
	counts->suspended_ns += span->suspended_ns;
	device_usage__add(&counts->device, &span->device, 1);
	device_usage__add(&counts->device, &counted->device, -1);
	waits__add(&counts->waits, &span->waits, 1);
	waits__add(&counts->waits, &counted->waits, -1);
}

/*
 * A recursive call adds its time at once and leaves word with the call around it, which adds only
 * the rest. So the total is right even when that outer call never completes.
 */
static void count_whole_call(struct collector *collector, struct thread *thread, struct span *span,
			     uint64_t now_ns)
{
	const struct nested all = { since(span->begin_ns, now_ns), span->overhead_ns, span->device,
				    span->waits };
	struct span *outer = thread__call_of(thread, span->row);

	if (!row__add_duration(span->row, all.total_ns)) {
		collector->stats.lost_events++;
		collector->stats.lost_calls++;
		return;
	}
	add_counts(&span->row->counts, span, all.total_ns, &span->nested);
	if (span->stalled && histogram__add(&span->row->stalled, all.total_ns))
		span->row->compile_ns += span->compile_ns;
	add_nested(outer, &all);
	if (span->node)
		add_counts(&span->node->counts, span, all.total_ns,
			   span->repeats ? &all : &(struct nested){ 0 });
	thread->counts.calls++;
	if (span->label->kind == LABEL_CALLEE)
		thread__defer_self_time(thread, span);
	requests__count(&collector->requests, &collector->threads, thread, span, all.total_ns);
	observers__notify(collector->observers, count, thread, span, outer, now_ns);
}

void accounting__add_call(struct collector *collector, struct thread *thread, struct span *span,
			  uint64_t now_ns)
{
	if (span->cut)
		count_cut_call(collector, thread, span, now_ns);
	else
		count_whole_call(collector, thread, span, now_ns);
}

void accounting__drop_call(struct thread *thread, const struct span *span)
{
	add_nested(thread__call_of(thread, span->row), &span->nested);
}
