#include "collect/builder.h"

#include <sys/param.h>

#include "base/clock.h"

void builder__add_open_call(struct builder *builder, const void *owner, uint64_t begin_ns,
			    const struct thread *thread)
{
	struct open_calls *open = map__get_id(&builder->open, (uintptr_t)owner);

	if (!open)
		open = map__add_id(&builder->open, (uintptr_t)owner, sizeof(*open));
	if (!snapshot__check(builder->snapshot, open))
		return;
	open->count++;
	if (!thread || open->thread != thread)
		open->ns += since(MAX(begin_ns, builder->start_ns), builder->now_ns);
	open->thread = thread;
}

struct open_calls builder__open_calls(const struct builder *builder, const void *owner)
{
	const struct open_calls *open = map__get_id(&builder->open, (uintptr_t)owner);

	return open ? *open : (struct open_calls){ 0 };
}

uint64_t builder__counts(struct builder *builder, const void *owner, const struct counts *all,
			 struct counts *counts)
{
	const struct open_calls open = builder__open_calls(builder, owner);
	struct {
		struct counts counts;
		uint64_t seen_ns;
	} part = { *all, all->total_ns + all->open_ns + open.ns };

	if (all->calls || all->open_calls || all->sampled_ns || open.count)
		period__clip(&builder->period, (uintptr_t)all, &part, sizeof(part));
	*counts = part.counts;
	counts->open_calls += open.count;
	counts->open_ns += open.ns;
	return since(part.seen_ns, counts->total_ns + counts->open_ns);
}

enum coverage builder__coverage(const struct builder *builder, const struct row *row)
{
	const struct label *label = row->label, *stem = label->stem ?: label;

	if (builder->all_lossy)
		return COVERAGE_LOSSY;
	return MAX(MAX(label->coverage, stem->coverage), row->coverage);
}

const char *builder__mark(struct builder *builder, const struct row *row)
{
	const enum coverage coverage = builder__coverage(builder, row);

	builder->marks |= 1U << coverage;
	return coverage__word(coverage);
}

struct row_name builder__name(struct builder *builder, const struct row *row)
{
	return snapshot__keep_name(builder->snapshot, row__name(row));
}

const struct execprof_row *builder__shown_row(const struct builder *builder, const struct row *row)
{
	const size_t *index = map__get_id(&builder->shown, (uintptr_t)row);

	return index ? &builder->snapshot->tables[row__name(row).table].items[*index].row : NULL;
}

struct histogram *builder__durations(struct builder *builder, const struct histogram *all)
{
	struct histogram *part = snapshot__add_durations(builder->snapshot, NULL, all);

	if (!part)
		return NULL;
	period__clip_histogram(&builder->period, (uintptr_t)all, part);
	if (part->count)
		return part;
	histogram__delete(part);
	return NULL;
}

static uint64_t take_part(uint64_t *left_ns, uint64_t ns)
{
	ns = MIN(ns, *left_ns);
	*left_ns -= ns;
	return ns;
}

/* Garbage collection is sampled, and so is the first to give way if the parts are too many. */
struct time_split builder__split(const struct builder *builder, const struct waits *waits,
				 uint64_t ns, uint64_t device_ns)
{
	struct time_split split = { .cpu_ns = since(device_ns, ns) };

	if (!builder->has_waits)
		return (struct time_split){ .is_unknown = true };
	split.runqueue_ns = take_part(&split.cpu_ns, waits->runqueue_ns);
	split.gil_ns = take_part(&split.cpu_ns, waits->gil_ns);
	split.blocked_ns = take_part(&split.cpu_ns, waits->blocked_ns);
	split.gc_ns = take_part(&split.cpu_ns, waits->gc_ns);
	return split;
}
