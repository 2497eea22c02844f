/* The tables and the summary. */
#include "collect/snapshot.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define CALLEE_PERCENT_MIN 1
#define FIRST_RANK (1ULL << 50) /* above any time, and far from overflowing a merged sum */

/* What the rows of one pipeline have in common. */
struct pipeline_times {
	uint64_t request_ns; /* open calls included */
	uint64_t hidden_ns;  /* the self time of callees that are not shown */
};

struct row_name row__name(const struct row *row)
{
	const enum label_kind kind = row->label->kind;

	return (struct row_name){ row->label->name, row->pipeline ? row->pipeline->name : NULL,
				  kind == LABEL_CALLEE ? LABEL_METHOD : kind };
}

static enum coverage coverage_of(const struct take *take, const struct row *row)
{
	return take->lossy ? COVERAGE_LOSSY : MAX(row->label->coverage, row->coverage);
}

const char *take__coverage(struct take *take, const struct row *row)
{
	const enum coverage coverage = coverage_of(take, row);

	take->marks |= 1U << coverage;
	return coverage__word(coverage);
}

const struct execprof_row *take__copy_of(const struct take *take, const struct row *row)
{
	const size_t *index = map__get_id(&take->shown, (uintptr_t)row);

	return index ? &take->snapshot->tables[row__name(row).table].items[*index].row : NULL;
}

static bool is_used(const struct take *take, const struct row *row)
{
	return row->durations.count || row->counts.open_calls || row->counts.sampled_ns ||
	       map__get_id(&take->open, (uintptr_t)row);
}

static uint64_t time_seen(const struct take *take, const struct row *row)
{
	const struct open_calls *open = map__get_id(&take->open, (uintptr_t)row);

	return row->counts.total_ns + row->counts.sampled_ns + row->counts.open_ns +
	       (open ? open->ns : 0);
}

static struct pipeline_times *times_of(const struct take *take, const struct row *row)
{
	return map__get_id(&take->pipelines, (uintptr_t)row->pipeline);
}

static bool find_pipelines(void *value, void *context)
{
	struct take *take = context;
	const struct label *label = value;

	if (label->kind == LABEL_MODULE)
		return true;
	for (const struct row *row = label->rows; row; row = row->next) {
		struct pipeline_times *times = times_of(take, row);

		if (!row->pipeline || !is_used(take, row))
			continue;
		if (!times) {
			times = map__add_id(&take->pipelines, (uintptr_t)row->pipeline,
					    sizeof(*times));
			if (!times) {
				take->snapshot->incomplete = true;
				continue;
			}
		}
		if (label->request)
			times->request_ns += time_seen(take, row);
	}
	return true;
}

/*
 * A row with no calls stands in until its pipeline, or else its function, has been seen to run; and
 * for good if calls may have been missed.
 */
static bool is_shown(const struct take *take, const struct label *label, const struct row *row)
{
	const struct pipeline_times *times;

	if (label->kind == LABEL_MODULE)
		return is_used(take, row);
	times = times_of(take, row);
	if (label->kind == LABEL_CALLEE)
		return times && 100 * MAX(time_seen(take, row), take__rank(take, row)) >
					CALLEE_PERCENT_MIN * times->request_ns;
	if (is_used(take, row) || row->coverage != COVERAGE_EXACT)
		return true;
	if (row->pipeline)
		return !times;
	for (const struct row *other = label->rows; other; other = other->next) {
		if (is_used(take, other))
			return false;
	}
	return true;
}

static void describe_copy(struct take *take, const struct row *row, struct snapshot_row *copy)
{
	const struct row_name name = snapshot__keep_name(take->snapshot, row__name(row));

	copy->row.name = name.name;
	copy->row.pipeline = name.pipeline;
	copy->table = name.table;
	copy->file = snapshot__keep(take->snapshot, row->file ?: row->label->file);
	copy->line = row->line;
	copy->callee = row->label->kind == LABEL_CALLEE;
	copy->is_request = row->label->request;
}

/* A later period may show the row and need its baseline, and a merge may show it too. */
static bool copy_unlisted(void *value, void *context)
{
	const struct label *label = value;
	struct take *take = context;

	if (label->kind != LABEL_CALLEE)
		return true;
	for (const struct row *row = label->rows; row; row = row->next) {
		struct pipeline_times *times = times_of(take, row);
		struct snapshot_row *copy;

		if (!times || is_shown(take, label, row))
			continue;
		copy = snapshot__add(take->snapshot, &take->snapshot->unlisted);
		if (!copy)
			break;
		copy->lent_ns = take__numbers(take, row, copy);
		times->hidden_ns += copy->lent_ns;
		describe_copy(take, row, copy);
		copy->row.coverage = coverage__word(coverage_of(take, row));
	}
	return true;
}

static void remember_copy(struct take *take, const struct row *row, size_t index)
{
	size_t *slot = map__add_id(&take->shown, (uintptr_t)row, sizeof(*slot));

	if (snapshot__check(take->snapshot, slot))
		*slot = index;
}

static void copy_row(struct take *take, const struct row *row)
{
	struct execprof_snapshot *snapshot = take->snapshot;
	const struct row_name name = row__name(row);
	const struct pipeline_times *times = row->label->request ? times_of(take, row) : NULL;
	struct snapshot_row *copy = snapshot__add(snapshot, &snapshot->tables[name.table]);

	if (!copy)
		return;
	take__numbers(take, row, copy);
	describe_copy(take, row, copy);
	copy->row.coverage = take__coverage(take, row);
	copy->row.self_ns += times ? times->hidden_ns : 0;
	if (row->label->position && row->pipeline)
		copy->rank_ns = FIRST_RANK - (row->pipeline->position << 32) - row->label->position;
	if (row__has_spans(row)) {
		remember_copy(take, row, copy - snapshot->tables[name.table].items);
		snapshot->overview.incomplete_calls += copy->row.open_calls;
	}
	if (name.table == EXECPROF_COMPONENTS && row->pipeline &&
	    row->pipeline->components_are_methods)
		snapshot__add_echo(snapshot, copy);
}

static bool visit_label(void *value, void *take)
{
	const struct label *label = value;

	for (const struct row *row = label->rows; row; row = row->next) {
		if (is_shown(take, label, row))
			copy_row(take, row);
	}
	return true;
}

static bool copy_function(void *value, void *context)
{
	const struct profile_function *function = value;
	struct take *take = context;
	struct execprof_snapshot *snapshot = take->snapshot;
	struct profile_counts part = function->counts;
	struct execprof_function *copy;

	period__clip(&take->period, (uintptr_t)function, &part, sizeof(part));
	copy = part.samples ? snapshot__add(snapshot, &snapshot->functions) : NULL;
	if (copy)
		*copy = (struct execprof_function){
			.name = snapshot__keep(snapshot, function->name),
			.module = snapshot__keep(snapshot,
						 *function->module ? function->module : NULL),
			.file = snapshot__keep(snapshot, *function->file ? function->file : NULL),
			.line = function->line,
			.samples = part.samples,
			.total_ns = part.total_ns,
			.self_ns = part.self_ns,
		};
	return true;
}

static void copy_profile(struct take *take)
{
	struct profile *profile = &take->collector->profile;
	struct profile_counts part = profile->all;

	period__clip(&take->period, (uintptr_t)&profile->all, &part, sizeof(part));
	take->snapshot->overview.samples = part.samples;
	take->snapshot->overview.sampled_ns = part.total_ns;
	map__filter(&profile->functions, copy_function, take);
}

/*
 * The cost is an estimate, and may exceed the time that it is part of. A hit takes from half of it
 * to three times as much, which is after an operator that has emptied the caches.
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

static void summarise(struct take *take)
{
	const struct collector *collector = take->collector;
	struct execprof_snapshot *snapshot = take->snapshot;
	struct execprof_overview *overview = &snapshot->overview;
	const bool has_pipeline = take->totals.pipeline_ns;
	struct {
		struct totals totals;
		uint64_t requests, unpaired_calls, lost_events, lost_calls, probe_hits, overhead_ns;
	} part = {
		take->totals,	       collector->requests.count, collector->stats.unpaired_calls,
		overview->lost_events, overview->lost_calls,	  overview->probe_hits,
		overview->overhead_ns
	};

	period__clip(&take->period, (uintptr_t)&collector->totals, &part, sizeof(part));
	overview->total_ns = has_pipeline ? part.totals.pipeline_ns : part.totals.traced_ns;
	overview->ops_ns = part.totals.ops_ns;
	take_out_probes(snapshot, &part.totals);
	overview->incomplete_calls += part.unpaired_calls;
	overview->lost_events = part.lost_events;
	overview->lost_calls = part.lost_calls;
	overview->probe_hits = part.probe_hits;
	overview->overhead_ns = part.overhead_ns;
	snapshot->requests = part.requests;
	snapshot->skipped = take->period.from ? 0 : collector->requests.warmed;
	/* Under CUDA a component's work is waited for elsewhere, and would pass for tax. */
	if (!part.totals.pipeline_ns || snapshot->tables[EXECPROF_CUDA].count)
		overview->framework_tax = -1;
}

static void copy_notes(struct take *take)
{
	const struct collector *collector = take->collector;
	char note[256];

	for (enum coverage mark = COVERAGE_EXACT + 1; take->marks >> mark; mark++) {
		coverage__explain(mark, note, sizeof(note));
		if (take->marks & 1U << mark)
			snapshot__add_note(take->snapshot, note);
	}
	array__for_each(text, &collector->stats.notes)
		snapshot__add_note(take->snapshot, *text);
	if (collector->log && collector->log->left_out) {
		snprintf(note, sizeof(note),
			 "the timeline lacks %" PRIu64
			 " calls, which came faster than it could be written; the tables are whole",
			 collector->log->left_out);
		snapshot__add_note(take->snapshot, note);
	}
}

/* The calls within a request that was lost have gone to rows outside its pipeline. */
static bool find_lossy_request(void *value, void *take)
{
	const struct label *label = value;

	((struct take *)take)->lossy |=
		(label->request || label->whole_of) && label->coverage == COVERAGE_LOSSY;
	return true;
}

static void begin(struct take *take, const struct execprof_overview *facts)
{
	const struct collector *collector = take->collector;
	struct execprof_snapshot *snapshot = take->snapshot;
	struct execprof_overview *overview = &snapshot->overview;
	struct period *period = &take->period;

	snapshot->interval = period->from;
	snapshot->knows_unlisted = true;
	if (period->from && (!period->from->time_ns || period->from->resets != collector->resets))
		period->from = NULL;
	if (period->to)
		*period->to = (struct baseline){ .time_ns = take->now_ns, collector->resets };
	*overview = *facts;
	overview->command = snapshot__keep(snapshot, facts->command);
	overview->python = snapshot__keep(snapshot, facts->python);
	overview->engine = snapshot__keep(snapshot, facts->engine);
	overview->duration_ns =
		since(period->from ? period->from->time_ns : collector->start_ns, take->now_ns);
	snapshot->resets = collector->resets;
	snapshot->elapsed_ns = since(collector->start_ns, take->now_ns);
	overview->lost_events += collector->stats.lost_events;
	overview->lost_calls += collector->stats.lost_calls;
	take->has_losses = overview->lost_events;
	take->lossy = collector->stats.lost_events > collector->stats.placed_losses;
	if (take->has_losses)
		map__filter(&take->collector->stats.labels, find_lossy_request, take);
}

struct execprof_snapshot *collector__snapshot(struct collector *collector,
					      const struct execprof_overview *facts,
					      struct period period, uint64_t now_ns)
{
	struct execprof_snapshot *snapshot = calloc(1, sizeof(*snapshot));
	struct take take = { snapshot, collector, period, now_ns, .totals = collector->totals };
	struct map *labels = &collector->stats.labels;

	if (!snapshot)
		return NULL;
	begin(&take, facts);
	timeline__preview(&collector->gpu.timeline);
	take__threads(&take);
	map__filter(labels, find_pipelines, &take);
	map__filter(labels, copy_unlisted, &take);
	map__filter(labels, visit_label, &take);
	copy_profile(&take);
	take__tree(&take);
	take__slowest(&take);
	take__compiles(&take);
	take__runtimes(&take);
	summarise(&take);
	copy_notes(&take);
	take__cuda(&take);
	map__clear(&take.open, free);
	map__clear(&take.pipelines, free);
	map__clear(&take.shown, free);
	period__finish(&take.period);
	snapshot->incomplete |= take.period.incomplete;
	return snapshot__finish(snapshot);
}
