#include "collect/snapshot.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "collect/tables.h"

/* A call is overdue once it has run so many times longer than is usual, and for so long. */
#define OVERDUE_FACTOR 4
#define OVERDUE_NS_MIN (500 * NS_PER_MS)
#define FEW_CALLS 10 /* below which the first, a warm-up, would be the 90th percentile */

/* --- Threads, and their open calls --- */

static void add_open_span(struct builder *builder, const struct span *span,
			  const struct thread *thread)
{
	builder__add_open_call(builder, span->row, span->begin_ns, thread);
	if (span->node)
		builder__add_open_call(builder, span->node, span->begin_ns, thread);
}

static void add_running(struct builder *builder, struct snapshot_thread *thread,
			const struct span *span, double scale)
{
	const struct histogram *durations = &span->row->durations;
	struct running_call *running = snapshot__add(builder->snapshot, &thread->running);

	if (!running)
		return;
	running->row = builder__name(builder, span->row);
	running->call.age_ns = since(span->begin_ns, builder->now_ns);
	running->call.older = span->underway;
	if (durations->count < 2)
		return;
	running->usual_ns =
		histogram__percentile(durations, durations->count < FEW_CALLS ? 50 : 90);
	running->overdue = (double)running->call.age_ns >
			   MAX(OVERDUE_FACTOR * scale * (double)running->usual_ns, OVERDUE_NS_MIN);
}

/* Adds the time in the thread's open calls to `totals`. */
static void copy_thread(struct builder *builder, const struct thread *thread, struct totals *totals)
{
	struct thread_counts part = thread->counts;
	const uint64_t before_ns = totals->traced_ns;
	struct snapshot_thread *copy;

	array__for_each(call, &thread->modules) {
		if (call->row && !call->has_span)
			builder__add_open_call(builder, call->row, call->begin_ns, thread);
	}
	thread__add_open_time(thread, builder->now_ns, totals);
	part.traced_ns += totals->traced_ns - before_ns;
	period__clip(&builder->period, thread->serial, &part, sizeof(part));
	if (!part.calls && !part.traced_ns && !thread->stack.count)
		return;
	copy = snapshot__add(builder->snapshot, &builder->snapshot->threads);
	if (!copy)
		return;
	*copy = (struct snapshot_thread){
		.tid = thread->tid,
		.name = snapshot__keep(builder->snapshot, thread->name[0] ? thread->name : NULL),
		.calls = part.calls,
		.total_ns = part.traced_ns,
		.cuda_wait_ns = part.wait_ns,
	};
	array__for_each(span, &thread->stack) {
		add_open_span(builder, span, thread);
		add_running(builder, copy, span, request__scale(&thread->stack.items[span->root]));
	}
}

/* --- The summary --- */

/*
 * The probes' cost is an estimate, and may exceed the time that it is part of. A real hit takes
 * from half of the estimate to, after an operator that has emptied the caches, three times as much.
 */
static void take_out_probes(struct execprof_snapshot *snapshot, const struct totals *totals)
{
	struct execprof_overview *overview = &snapshot->overview;
	const uint64_t in_other_ns = since(totals->ops_overhead_ns, totals->overhead_ns);
	const uint64_t other_ns = since(overview->ops_ns, overview->total_ns);
	const uint64_t in_ops_ns = MIN(totals->ops_overhead_ns, overview->ops_ns);

	snapshot->probes_ns = in_ops_ns + MIN(in_other_ns, other_ns);
	snapshot->uncertainty_ns =
		MAX(in_other_ns / 2, MIN(2 * in_other_ns, since(in_other_ns, other_ns)));
	overview->total_ns = since(snapshot->probes_ns, overview->total_ns);
	overview->ops_ns -= in_ops_ns;
}

static void summarise(struct builder *builder, const struct collector *collector,
		      const struct totals *totals)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct execprof_overview *overview = &snapshot->overview;
	const bool has_pipeline = totals->pipeline_ns;
	struct {
		struct totals totals;
		uint64_t requests, unpaired_calls, lost_events, lost_calls, probe_hits, overhead_ns;
	} part = { *totals,
		   collector->requests.count,
		   collector->stats.unpaired_calls,
		   overview->lost_events,
		   overview->lost_calls,
		   overview->probe_hits,
		   overview->overhead_ns };

	period__clip(&builder->period, (uintptr_t)&collector->totals, &part, sizeof(part));
	overview->total_ns = has_pipeline ? part.totals.pipeline_ns : part.totals.traced_ns;
	overview->ops_ns = part.totals.ops_ns;
	take_out_probes(snapshot, &part.totals);
	overview->incomplete_calls += part.unpaired_calls;
	overview->lost_events = part.lost_events;
	overview->lost_calls = part.lost_calls;
	overview->probe_hits = part.probe_hits;
	overview->overhead_ns = part.overhead_ns;
	snapshot->requests = part.requests;
	snapshot->skipped = builder->period.from ? 0 : collector->requests.warmed;
	/* A component's work on a device is waited for elsewhere, and would pass for tax. */
	if (!part.totals.pipeline_ns || snapshot->tables[EXECPROF_CUDA].count)
		overview->framework_tax = -1;
}

static void copy_notes(struct builder *builder, const struct collector *collector)
{
	char note[256];

	for (enum coverage mark = COVERAGE_EXACT + 1; builder->marks >> mark; mark++) {
		coverage__explain(mark, note, sizeof(note));
		if (builder->marks & 1U << mark)
			snapshot__add_note(builder->snapshot, note);
	}
	array__for_each(text, &collector->stats.notes)
		snapshot__add_note(builder->snapshot, *text);
	if (collector->log && collector->log->left_out) {
		snprintf(note, sizeof(note),
			 "the timeline lacks %" PRIu64
			 " calls, which came faster than it could be written; the tables are whole",
			 collector->log->left_out);
		snapshot__add_note(builder->snapshot, note);
	}
}

/* The calls within a request that was lost have gone to rows outside its pipeline. */
static bool may_all_be_lossy(const struct stats *stats)
{
	map__for_each(const struct label, label, &stats->labels) {
		if ((label->request || label->whole_of) && label->coverage == COVERAGE_LOSSY)
			return true;
	}
	return stats->lost_events > stats->placed_losses;
}

static void begin(struct builder *builder, const struct collector *collector,
		  const struct execprof_overview *facts)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct execprof_overview *overview = &snapshot->overview;
	struct period *period = &builder->period;

	snapshot->interval = period->from;
	snapshot->knows_unlisted = true;
	if (period->from && (!period->from->time_ns || period->from->resets != collector->resets))
		period->from = NULL;
	if (period->to)
		*period->to = (struct baseline){ .time_ns = builder->now_ns, collector->resets };
	*overview = *facts;
	overview->command = snapshot__keep(snapshot, facts->command);
	overview->python = snapshot__keep(snapshot, facts->python);
	overview->engine = snapshot__keep(snapshot, facts->engine);
	overview->duration_ns =
		since(period->from ? period->from->time_ns : collector->start_ns, builder->now_ns);
	snapshot->resets = collector->resets;
	snapshot->processors = collector->processors;
	builder->has_waits = collector->has_waits;
	snapshot->elapsed_ns = since(collector->start_ns, builder->now_ns);
	overview->lost_events += collector->stats.lost_events;
	overview->lost_calls += collector->stats.lost_calls;
	builder->has_losses = overview->lost_events;
	builder->all_lossy = builder->has_losses && may_all_be_lossy(&collector->stats);
}

struct execprof_snapshot *collector__snapshot(struct collector *collector,
					      const struct execprof_overview *facts,
					      struct period period, uint64_t now_ns)
{
	struct execprof_snapshot *snapshot = calloc(1, sizeof(*snapshot));
	struct builder builder = { snapshot, period, collector->start_ns, now_ns };
	struct totals totals = collector->totals;

	if (!snapshot)
		return NULL;
	begin(&builder, collector, facts);
	observers__notify(collector->observers, begin_snapshot);
	map__for_each(const struct thread, thread, &collector->threads)
		copy_thread(&builder, thread, &totals);
	map__for_each(const struct span, span, &collector->suspended)
		add_open_span(&builder, span, NULL);
	tables__copy(&collector->stats, collector->observers, &builder);
	profile__copy(&collector->profile, &builder);
	tree__copy(&collector->tree, collector->observers, &builder);
	requests__copy_slowest(&collector->requests, &builder);
	compiles__copy(&collector->compiles, &builder);
	generations__copy(&collector->generations, &builder);
	summarise(&builder, collector, &totals);
	copy_notes(&builder, collector);
	observers__notify(collector->observers, end_snapshot, &builder);
	map__clear(&builder.open, free);
	map__clear(&builder.shown, free);
	period__finish(&builder.period);
	snapshot->incomplete |= builder.period.incomplete;
	return snapshot__finish(snapshot);
}
