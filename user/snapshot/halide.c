#include "snapshot/halide.h"

#include "base/numbers.h"
#include "base/text.h"

static void add_profiled(struct execprof_snapshot *snapshot, const struct snapshot_func *func)
{
	struct execprof_halide *stats = snapshot__add(snapshot, &snapshot->halide);

	if (stats)
		*stats = (struct execprof_halide){
			.pipeline = func->pipeline,
			.func = func->name,
			.runs = func->runs,
			.time_ns = func->time_ns,
			.num_allocs = func->num_allocs,
			.memory_total = func->memory_total,
			.memory_peak = func->memory_peak,
			.stack_peak = func->stack_peak,
			.active_threads = ratio(func->threads_sum, func->threads_samples),
			.has_memory_peak = !func->lacks_memory_peak,
			.has_stack_peak = func->name && !func->lacks_stack_peak,
			.profiled = true,
		};
}

/* A pipeline has a heap for each request that calls it. They are side by side in the list. */
static void add_heap(struct execprof_snapshot *snapshot, const struct snapshot_heap *heap,
		     const struct execprof_row *row)
{
	const size_t count = snapshot->halide.count;
	struct execprof_halide *stats = count ? &snapshot->halide.items[count - 1] : NULL;

	if (!stats || stats->pipeline != heap->row.name) {
		stats = snapshot__add(snapshot, &snapshot->halide);
		if (!stats)
			return;
		stats->pipeline = heap->row.name;
		stats->has_memory_peak = true;
	}
	add_to(&stats->runs, row->calls);
	add_to(&stats->time_ns, row->total_ns);
	add_to(&stats->num_allocs, heap->allocations);
	add_to(&stats->memory_total, heap->bytes);
	if (heap->peak_bytes > stats->memory_peak)
		stats->memory_peak = heap->peak_bytes;
	stats->has_memory_peak &= !heap->peak_is_unknown && !heap->is_partial;
	stats->partial |= heap->is_partial;
}

void snapshot__derive_halide(struct execprof_snapshot *snapshot)
{
	struct map profiled = { 0 };

	array__for_each(func, &snapshot->funcs) {
		add_profiled(snapshot, func);
		if (!func->name)
			map__add_text(&profiled, func->pipeline);
	}
	array__for_each(heap, &snapshot->heaps) {
		const struct snapshot_row *entry = snapshot__find(snapshot, heap->row);

		if (entry && !map__has_text(&profiled, heap->row.name))
			add_heap(snapshot, heap, &entry->row);
	}
	map__clear(&profiled, NULL);
}

const struct execprof_halide *execprof_snapshot__halide(const struct execprof_snapshot *s,
							size_t index)
{
	return index < s->halide.count ? &s->halide.items[index] : NULL;
}

const struct execprof_halide *execprof_snapshot__halide_pipeline(const struct execprof_snapshot *s,
								 const char *name)
{
	array__for_each(stats, &s->halide) {
		if (!stats->func && !text__compare(stats->pipeline, name))
			return stats;
	}
	return NULL;
}

/* Halide makes a name unique with a suffix: a second Func "blur" is "blur$1". */
static bool has_stem(const char *func, const char *name)
{
	return text__begins(func, name) && func[strlen(name)] == '$';
}

const struct execprof_halide *execprof_snapshot__halide_func(const struct execprof_snapshot *s,
							     const char *name, const char *pipeline)
{
	const struct execprof_halide *exact = NULL, *suffixed = NULL;

	array__for_each(stats, &s->halide) {
		if (!name || !stats->func || (pipeline && text__compare(stats->pipeline, pipeline)))
			continue;
		if (!strcmp(stats->func, name) && (!exact || stats->time_ns > exact->time_ns))
			exact = stats;
		if (has_stem(stats->func, name) &&
		    (!suffixed || stats->time_ns > suffixed->time_ns))
			suffixed = stats;
	}
	return exact ?: suffixed;
}
