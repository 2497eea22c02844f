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
static void add(struct func_figures *sum, const struct func_figures *part, uint64_t times)
{
	sum->sums.runs += times * part->sums.runs;
	sum->sums.time_ns += times * part->sums.time_ns;
	sum->sums.memory_total += times * part->sums.memory_total;
	sum->sums.num_allocs += times * part->sums.num_allocs;
	sum->memory_peak = MAX(sum->memory_peak, part->memory_peak);
	sum->stack_peak = MAX(sum->stack_peak, part->stack_peak);
}

void func__bank(struct func *func, struct func_figures figures)
{
	if (!func)
		return;
	add(&func->banked, &figures, 1);
	func->banked_ns = figures.sums.time_ns;
	func->current = (struct func_figures){ 0 };
}

void func__stage(struct func *func, struct func_figures figures)
{
	if (func)
		add(&func->staged, &figures, 1);
}

void funcs__commit(struct map *funcs, bool keep)
{
	map__for_each(struct func, func, funcs) {
		if (keep)
			func->current = func->staged;
		func->staged = (struct func_figures){ 0 };
	}
}

void funcs__reset(struct map *funcs)
{
	map__for_each(struct func, func, funcs) {
		func->banked = (struct func_figures){ 0 };
		add(&func->banked, &func->current, -1);
	}
}

void funcs__copy(const struct map *funcs, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;

	map__for_each(const struct func, func, funcs) {
		struct func_figures total = func->banked;
		struct snapshot_func *copy;

		add(&total, &func->current, 1);
		if ((int64_t)total.sums.runs < 0) /* between the target's reset and its event */
			total = (struct func_figures){ 0 };
		period__clip(&builder->period, (uintptr_t)func, &total.sums, sizeof(total.sums));
		copy = total.sums.runs ? snapshot__add(snapshot, &snapshot->funcs) : NULL;
		if (copy)
			*copy = (struct snapshot_func){
				.pipeline = snapshot__keep(snapshot, func->pipeline),
				.name = snapshot__keep(snapshot, func->name[0] ? func->name : NULL),
				.runs = total.sums.runs,
				.time_ns = total.sums.time_ns,
				.num_allocs = total.sums.num_allocs,
				.memory_total = total.sums.memory_total,
				.memory_peak = total.memory_peak,
				.stack_peak = total.stack_peak,
			};
	}
}
