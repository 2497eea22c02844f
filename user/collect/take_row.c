/* The numbers of one row, for the period that a snapshot covers. */
#include "collect/snapshot.h"

#include <sys/param.h>

#include "base/clock.h"

bool row__has_spans(const struct row *row)
{
	return row->label->kind != LABEL_MODULE || row->latest_node || row->requests;
}

uint64_t take__counts(struct take *take, const void *owner, const struct counts *all,
		      struct counts *counts)
{
	const struct open_calls *open =
		map__get_id(&take->open, (uintptr_t)owner) ?: &(struct open_calls){ 0 };
	struct {
		struct counts counts;
		uint64_t seen_ns;
	} part = { *all, all->total_ns + all->open_ns + open->ns };

	if (all->calls || all->open_calls || all->sampled_ns || open->count)
		period__clip(&take->period, (uintptr_t)all, &part, sizeof(part));
	*counts = part.counts;
	counts->open_calls += open->count;
	counts->open_ns += open->ns;
	return since(part.seen_ns, counts->total_ns + counts->open_ns);
}

static bool is_ranked_by_settled(const struct take *take, const struct row *row)
{
	return gpu__is_followed(&take->collector->gpu) && row->label->kind != LABEL_CUDA;
}

uint64_t take__rank(const struct take *take, const struct row *row)
{
	if (is_ranked_by_settled(take, row))
		return settled__rank(row__settled(row)) + row->counts.sampled_ns;
	return row->counts.total_ns + row->counts.sampled_ns;
}

/* The period's part of some durations, for the snapshot to own. NULL if there are none. */
static struct histogram *clip_durations(struct take *take, const struct histogram *all)
{
	struct histogram *part = snapshot__add_durations(take->snapshot, NULL, all);

	if (!part)
		return NULL;
	period__clip_histogram(&take->period, (uintptr_t)all, part);
	if (part->count)
		return part;
	histogram__delete(part);
	return NULL;
}

static void copy_stalls(struct take *take, const struct row *row, struct stalled_calls *copy)
{
	struct histogram *part = clip_durations(take, &row->stalled);
	uint64_t compile_ns = row->compile_ns;

	period__clip(&take->period, (uintptr_t)&row->compile_ns, &compile_ns, sizeof(compile_ns));
	if (part)
		*copy = (struct stalled_calls){ part, part->count, part->sum, compile_ns };
}

static void copy_recent(struct take *take, const struct row *row, struct snapshot_row *copy)
{
	const uint64_t count = row->durations.count;

	for (uint64_t call = count - MIN(count, ROW_RECENT); call < count; call++) {
		uint64_t *ns = snapshot__add(take->snapshot, &copy->recent_ns);

		if (ns)
			*ns = row->recent_ns[call % ROW_RECENT];
	}
}

static void copy_durations(struct take *take, const struct row *row, struct snapshot_row *copy)
{
	struct histogram *part = copy->durations = clip_durations(take, &row->durations);

	if (part) {
		copy->row.min_ns = part->min;
		copy->row.max_ns = part->max;
		copy->first_ns = part->count == row->durations.count ? row->first_ns : 0;
	}
	if (row->stalled.count)
		copy_stalls(take, row, &copy->stalled);
	if (row->recent_ns && row__has_spans(row))
		copy_recent(take, row, copy);
}

uint64_t take__numbers(struct take *take, const struct row *row, struct snapshot_row *copy)
{
	struct counts counts;

	copy->earlier_ns = take__counts(take, row, &row->counts, &counts);
	copy->row = (struct execprof_row){
		.calls = counts.calls,
		.total_ns = counts.total_ns + counts.sampled_ns,
		.self_ns = counts.self_ns,
		.open_calls = counts.open_calls,
		.open_ns = counts.open_ns,
		.overhead_ns = counts.overhead_ns,
		.suspended_ns = counts.suspended_ns,
		.sampled_ns = counts.sampled_ns,
	};
	if (row->label->kind == LABEL_MODULE)
		copy->row.self_ns = since(counts.children_ns, counts.total_ns);
	take__cuda_of_row(take, row, &counts.cuda, &copy->row);
	copy->lacks_gpu_work = take->collector->gpu.used && !row__has_spans(row);
	copy->rank_ns = take__rank(take, row);
	if (row->label->kind == LABEL_MODULE)
		copy->rank_ns = copy->row.total_ns;
	else if (copy->rank_ns)
		period__clip(&take->period, (uintptr_t)row, &copy->rank_ns, sizeof(copy->rank_ns));
	if (row->durations.count)
		copy_durations(take, row, copy);
	return counts.lent_ns;
}
