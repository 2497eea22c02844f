#include "collect/tables.h"

#include <sys/param.h>

#include "base/clock.h"

#define CALLEE_PERCENT_MIN 1
#define FIRST_RANK (1ULL << 50) /* above any time, and far from overflowing a merged sum */

struct tables {
	struct builder *builder;
	const struct observer *observers;
	struct map pipelines; /* of pipeline_times, by label, for the pipelines that have run */
};

struct pipeline_times {
	uint64_t request_ns; /* open calls included */
	uint64_t hidden_ns;  /* the self time of callees that are not shown */
};

/* --- One row --- */

/* What the row is sorted by, over the whole run. */
static uint64_t rank_of(const struct tables *tables, const struct row *row)
{
	uint64_t rank_ns = row->counts.total_ns;

	observers__notify(tables->observers, rank_row, row, &rank_ns);
	return rank_ns + row->counts.sampled_ns;
}

static void copy_stalls(struct builder *builder, const struct row *row, struct stalled_calls *copy)
{
	struct histogram *part = builder__durations(builder, &row->stalled);
	uint64_t compile_ns = row->compile_ns;

	period__clip(&builder->period, (uintptr_t)&row->compile_ns, &compile_ns,
		     sizeof(compile_ns));
	if (part)
		*copy = (struct stalled_calls){ part, part->count, part->sum, compile_ns };
}

static void copy_recent(struct builder *builder, const struct row *row, struct snapshot_row *copy)
{
	const uint64_t count = row->durations.count;

	for (uint64_t call = count - MIN(count, ROW_RECENT); call < count; call++) {
		uint64_t *ns = snapshot__add(builder->snapshot, &copy->recent_ns);

		if (ns)
			*ns = row->recent_ns[call % ROW_RECENT];
	}
}

static void copy_durations(struct builder *builder, const struct row *row,
			   struct snapshot_row *copy)
{
	struct histogram *part = copy->durations = builder__durations(builder, &row->durations);

	if (part) {
		copy->row.min_ns = part->min;
		copy->row.max_ns = part->max;
		copy->first_ns = part->count == row->durations.count ? row->first_ns : 0;
	}
	if (row->stalled.count)
		copy_stalls(builder, row, &copy->stalled);
	if (row->recent_ns && row__has_spans(row))
		copy_recent(builder, row, copy);
}

/* Fills in all of the copy but its coverage. Returns the row's deferred time in the period. */
static uint64_t fill_row(const struct tables *tables, const struct row *row,
			 struct snapshot_row *copy)
{
	struct builder *builder = tables->builder;
	const struct row_name name = builder__name(builder, row);
	struct counts counts;

	copy->earlier_ns = builder__counts(builder, row, &row->counts, &counts);
	copy->row = (struct execprof_row){
		.name = name.name,
		.pipeline = name.pipeline,
		.calls = counts.calls,
		.total_ns = counts.total_ns + counts.sampled_ns,
		.self_ns = counts.self_ns,
		.open_calls = counts.open_calls,
		.open_ns = counts.open_ns,
		.overhead_ns = counts.overhead_ns,
		.suspended_ns = counts.suspended_ns,
		.sampled_ns = counts.sampled_ns,
		.cuda_wait_ns = counts.device.wait_ns,
	};
	copy->split =
		builder__split(builder, &counts.waits, counts.total_ns, counts.device.wait_ns);
	copy->split.is_unknown |= counts.sampled_ns != 0;
	copy->table = name.table;
	copy->file = snapshot__keep(builder->snapshot, row->file ?: row->label->file);
	copy->line = row->line;
	copy->callee = row->label->kind == LABEL_CALLEE;
	copy->is_request = row->label->request;
	if (row->label->kind == LABEL_MODULE) {
		copy->row.self_ns = since(counts.children_ns, counts.total_ns);
		copy->rank_ns = copy->row.total_ns;
	} else if ((copy->rank_ns = rank_of(tables, row))) {
		period__clip(&builder->period, (uintptr_t)row, &copy->rank_ns,
			     sizeof(copy->rank_ns));
	}
	if (row->durations.count)
		copy_durations(builder, row, copy);
	observers__notify(tables->observers, fill_row, builder, row, &counts.device, copy);
	return counts.deferred_ns;
}

/* --- Which rows --- */

static bool is_used(const struct tables *tables, const struct row *row)
{
	return row->durations.count || row->counts.open_calls || row->counts.sampled_ns ||
	       builder__open_calls(tables->builder, row).count;
}

static uint64_t time_seen(const struct tables *tables, const struct row *row)
{
	return row->counts.total_ns + row->counts.sampled_ns + row->counts.open_ns +
	       builder__open_calls(tables->builder, row).ns;
}

static struct pipeline_times *times_of(const struct tables *tables, const struct row *row)
{
	return map__get_id(&tables->pipelines, (uintptr_t)row->pipeline);
}

/*
 * A row with no calls is shown until its pipeline, or else its function, has been seen to run; and
 * for good if calls may have been missed.
 */
static bool is_shown(const struct tables *tables, const struct row *row)
{
	const struct pipeline_times *times;

	if (row->label->kind == LABEL_MODULE)
		return is_used(tables, row) || row->coverage != COVERAGE_EXACT;
	times = times_of(tables, row);
	if (row->label->kind == LABEL_CALLEE)
		return times && 100 * MAX(time_seen(tables, row), rank_of(tables, row)) >
					CALLEE_PERCENT_MIN * times->request_ns;
	if (is_used(tables, row) || row->coverage != COVERAGE_EXACT)
		return true;
	if (row->pipeline)
		return !times && !row->pipeline->is_part;
	label__for_each_row(other, row->label) {
		if (is_used(tables, other))
			return false;
	}
	return true;
}

static void add_to_pipeline(struct tables *tables, const struct row *row)
{
	struct pipeline_times *times;

	if (row->label->kind == LABEL_MODULE || !row->pipeline || !is_used(tables, row))
		return;
	times = times_of(tables, row);
	if (!times)
		times = map__add_id(&tables->pipelines, (uintptr_t)row->pipeline, sizeof(*times));
	if (snapshot__check(tables->builder->snapshot, times) && row->label->request)
		times->request_ns += time_seen(tables, row);
}

/* A later period may show a hidden callee and need its baseline, and a merge may show it too. */
static void copy_if_hidden_callee(struct tables *tables, const struct row *row)
{
	struct execprof_snapshot *snapshot = tables->builder->snapshot;
	struct snapshot_row *copy;

	if (row->label->kind != LABEL_CALLEE || !times_of(tables, row) || is_shown(tables, row))
		return;
	copy = snapshot__add(snapshot, &snapshot->unlisted);
	if (!copy)
		return;
	copy->lent_ns = fill_row(tables, row, copy);
	times_of(tables, row)->hidden_ns += copy->lent_ns;
	copy->row.coverage = coverage__word(builder__coverage(tables->builder, row));
}

static void copy_if_shown(struct tables *tables, const struct row *row)
{
	struct builder *builder = tables->builder;
	struct execprof_snapshot *snapshot = builder->snapshot;
	const uint64_t table = row__name(row).table;
	struct snapshot_row *copy;

	if (!is_shown(tables, row) || !(copy = snapshot__add(snapshot, &snapshot->tables[table])))
		return;
	fill_row(tables, row, copy);
	copy->row.coverage = builder__mark(builder, row);
	if (row->label->request && times_of(tables, row))
		copy->row.self_ns += times_of(tables, row)->hidden_ns;
	if (row->label->position && row->pipeline)
		copy->rank_ns = FIRST_RANK - (row->pipeline->position << 32) - row->label->position;
	if (row__has_spans(row)) {
		size_t *index = map__add_id(&builder->shown, (uintptr_t)row, sizeof(*index));

		if (snapshot__check(snapshot, index))
			*index = copy - snapshot->tables[table].items;
		snapshot->overview.incomplete_calls += copy->row.open_calls;
	}
	if (table == EXECPROF_COMPONENTS && row->pipeline && row->pipeline->components_are_methods)
		snapshot__add_echo(snapshot, copy);
}

void tables__copy(const struct stats *stats, const struct observer *observers,
		  struct builder *builder)
{
	static void (*const passes[])(struct tables *, const struct row *) = {
		add_to_pipeline, copy_if_hidden_callee, copy_if_shown
	};
	struct tables tables = { builder, observers };

	for (size_t pass = 0; pass < ARRAY_SIZE(passes); pass++) {
		map__for_each(const struct label, label, &stats->labels) {
			label__for_each_row(row, label)
				passes[pass](&tables, row);
		}
	}
	map__clear(&tables.pipelines, free);
}
