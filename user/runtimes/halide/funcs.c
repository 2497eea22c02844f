#include "runtimes/halide/funcs.h"

#include <string.h>
#include <sys/param.h>

struct func *funcs__find(struct map *funcs, struct stats *stats, const char *pipeline,
			 const char *name)
{
	char key[STATS_NAME_MAX];
	const size_t size = snprintf(key, sizeof(key), "%.200s%c%.200s", pipeline, '\0', name) + 1;
	struct func *func = map__get(funcs, key, size);

	if (func)
		return func;
	if (map__count(funcs) < FUNCS_MAX)
		func = map__add(funcs, key, size, sizeof(*func) + size);
	if (!func) {
		stats__note(stats, "Funcs beyond the first %d are left out", FUNCS_MAX);
		return NULL;
	}
	memcpy(func->pipeline, key, size);
	func->name = func->pipeline + strlen(func->pipeline) + 1;
	return func;
}

/* Sums wrap round, so that our own reset can make the banked figures negative. */
static void add(struct func_sums *sum, const struct func_sums *part, uint64_t times)
{
	sum->runs += times * part->runs;
	sum->time_ns += times * part->time_ns;
	sum->memory_total += times * part->memory_total;
	sum->num_allocs += times * part->num_allocs;
	sum->threads_sum += times * part->threads_sum;
	sum->threads_samples += times * part->threads_samples;
}

/* Takes the peaks of the runs since the last reading from the target's peaks so far. */
static void infer_peaks(struct func *func, const struct func_figures *now)
{
	const struct func_figures *last = &func->current;
	const uint64_t allocs = now->sums.num_allocs - last->sums.num_allocs;
	const uint64_t bytes = now->sums.memory_total - last->sums.memory_total;

	if (func->sees_runs)
		return;
	/* A peak is at least the average allocation. */
	if (allocs || now->peaks.memory > last->peaks.memory)
		peaks__add(&func->memory_peaks, now->peaks.memory,
			   now->peaks.memory > last->peaks.memory ||
				   bytes / allocs == now->peaks.memory);
	if (now->sums.runs != last->sums.runs || now->peaks.stack > last->peaks.stack)
		peaks__add(&func->stack_peaks, now->peaks.stack,
			   now->peaks.stack > last->peaks.stack);
}

void func__bank(struct func *func, struct func_figures figures)
{
	if (!func)
		return;
	infer_peaks(func, &figures);
	add(&func->banked, &figures.sums, 1);
	func->last_banked = figures.sums;
	func->current = (struct func_figures){ 0 };
}

void func__stage(struct func *func, struct func_figures figures)
{
	if (!func)
		return;
	add(&func->staged.sums, &figures.sums, 1);
	func->staged.peaks.memory = MAX(func->staged.peaks.memory, figures.peaks.memory);
	func->staged.peaks.stack = MAX(func->staged.peaks.stack, figures.peaks.stack);
}

static void count_from(struct func *func, const struct func_sums *start)
{
	func->banked = (struct func_sums){ 0 };
	add(&func->banked, start, -1);
}

void func__end_run(struct func *func, struct func_figures before, struct profile_peaks peaks)
{
	if (!func)
		return;
	if (before.sums.runs >= func->current.sums.runs) {
		infer_peaks(func, &before);
		func->current = before;
	}
	if (func->awaits_run)
		count_from(func, &before.sums);
	func->sees_runs = true;
	func->awaits_run = false;
	peaks__add(&func->memory_peaks, peaks.memory, true);
	peaks__add(&func->stack_peaks, peaks.stack, true);
}

void funcs__commit(struct map *funcs, bool keep)
{
	map__for_each(struct func, func, funcs) {
		/* Fewer runs show a reset of the target's, whose event is yet to be read. */
		if (keep && func->staged.sums.runs >= func->current.sums.runs) {
			infer_peaks(func, &func->staged);
			func->current = func->staged;
		}
		func->staged = (struct func_figures){ 0 };
	}
}

/* The target may have gone on since the moment of the reset, which its next run's event shows. */
void funcs__reset(struct map *funcs)
{
	map__for_each(struct func, func, funcs) {
		count_from(func, &func->current.sums);
		func->awaits_run = func->sees_runs;
		peaks__free(&func->memory_peaks);
		peaks__free(&func->stack_peaks);
	}
}

static void copy_func(const struct func *func, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct func_sums sums = func->banked;
	struct snapshot_func *copy;
	uint64_t memory_peak, stack_peak;
	const bool has_memory_peak = peaks__in(&func->memory_peaks, &builder->period, &memory_peak);
	const bool has_stack_peak = peaks__in(&func->stack_peaks, &builder->period, &stack_peak);

	add(&sums, &func->current.sums, 1);
	if (func->awaits_run || (int64_t)sums.runs < 0) /* or the two resets have crossed */
		sums = (struct func_sums){ 0 };
	period__clip(&builder->period, (uintptr_t)func, &sums, sizeof(sums));
	copy = sums.runs ? snapshot__add(snapshot, &snapshot->funcs) : NULL;
	if (copy)
		*copy = (struct snapshot_func){
			.pipeline = snapshot__keep(snapshot, func->pipeline),
			.name = snapshot__keep(snapshot, func->name[0] ? func->name : NULL),
			.runs = sums.runs,
			.time_ns = MIN(sums.time_ns, INT64_MAX), /* it must sort as it is saved */
			.num_allocs = sums.num_allocs,
			.memory_total = sums.memory_total,
			.memory_peak = memory_peak,
			.stack_peak = stack_peak,
			.threads_sum = sums.threads_sum,
			.threads_samples = sums.threads_samples,
			.lacks_memory_peak = !has_memory_peak,
			.lacks_stack_peak = !has_stack_peak,
		};
}

void funcs__copy(const struct map *funcs, struct builder *builder)
{
	map__for_each(const struct func, func, funcs)
		copy_func(func, builder);
}

static void free_func(void *value)
{
	struct func *func = value;

	peaks__free(&func->memory_peaks);
	peaks__free(&func->stack_peaks);
	free(func);
}

void funcs__free(struct map *funcs)
{
	map__clear(funcs, free_func);
}
