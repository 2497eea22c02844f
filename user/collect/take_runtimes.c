/* What ExecuTorch and Halide add to a snapshot. */
#include "collect/snapshot.h"

static void copy_heap(struct take *take, const struct row *row)
{
	struct snapshot_heap *copy = snapshot__add(take->snapshot, &take->snapshot->heaps);
	uint64_t sums[] = { row->heap.allocations, row->heap.bytes };

	if (!copy)
		return;
	period__clip(&take->period, (uintptr_t)&row->heap, sums, sizeof(sums));
	*copy = (struct snapshot_heap){
		.row = snapshot__keep_name(take->snapshot, row__name(row)),
		.allocations = sums[0],
		.bytes = sums[1],
		.peak_bytes = row->heap.peak_bytes,
		.peak_is_unknown = row->heap.peak_is_unknown,
		.is_partial = row->heap.is_partial || take->collector->heap_is_partial,
	};
}

static bool copy_heaps(void *value, void *take)
{
	const struct label *label = value;

	for (const struct row *row = label->rows; label->has_heap && row; row = row->next) {
		if (row->counts.calls)
			copy_heap(take, row);
	}
	return true;
}

static bool copy_func(void *value, void *context)
{
	const struct func *func = value;
	struct take *take = context;
	struct func_figures total = func__total(func);
	struct snapshot_func *copy;

	period__clip(&take->period, (uintptr_t)func, &total.sums, sizeof(total.sums));
	copy = total.sums.runs ? snapshot__add(take->snapshot, &take->snapshot->funcs) : NULL;
	if (copy)
		*copy = (struct snapshot_func){
			.pipeline = snapshot__keep(take->snapshot, func->pipeline),
			.name = snapshot__keep(take->snapshot, func->name[0] ? func->name : NULL),
			.runs = total.sums.runs,
			.time_ns = total.sums.time_ns,
			.num_allocs = total.sums.num_allocs,
			.memory_total = total.sums.memory_total,
			.memory_peak = total.memory_peak,
			.stack_peak = total.stack_peak,
		};
	return true;
}

static bool copy_program(void *value, void *snapshot)
{
	const struct program_file *program = value;
	struct execprof_snapshot *to = snapshot;
	struct snapshot_program *copy = snapshot__add(to, &to->programs);

	if (copy)
		*copy = (struct snapshot_program){ snapshot__keep(to, program->path),
						   program->bytes };
	return true;
}

void take__runtimes(struct take *take)
{
	struct collector *collector = take->collector;

	map__filter(&collector->stats.labels, copy_heaps, take);
	map__filter(&collector->funcs, copy_func, take);
	map__filter(&collector->stats.programs, copy_program, take->snapshot);
}
