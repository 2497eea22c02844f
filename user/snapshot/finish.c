/*
 * The last step in building any snapshot: joins duplicates, sorts, and derives the other members.
 */
#include "snapshot/snapshot.h"

#include <math.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/findings.h"
#include "snapshot/generation.h"
#include "snapshot/halide.h"
#include "snapshot/straggler.h"
#include "snapshot/schema.h"

static int by_rank(const void *first, const void *second)
{
	const struct snapshot_row *one = first, *other = second;
	const struct execprof_row *a = &one->row, *b = &other->row;
	const int order = COMPARE(other->rank_ns, one->rank_ns) ?: COMPARE(b->open_ns, a->open_ns);

	return order ?: text__compare(a->pipeline, b->pipeline) ?: text__compare(a->name, b->name);
}

static int by_definition(const void *first, const void *second)
{
	const struct execprof_function *a = first, *b = second;
	const int order = text__compare(a->name, b->name) ?: text__compare(a->module, b->module);

	return order ?: text__compare(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static int by_self_time(const void *first, const void *second)
{
	const struct execprof_function *a = first, *b = second;

	return COMPARE(b->self_ns, a->self_ns) ?: COMPARE(b->total_ns, a->total_ns) ?: by_definition(a, b);
}

static int by_place(const void *first, const void *second)
{
	const struct execprof_site *a = first, *b = second;
	int order = text__compare(a->file, b->file) ?: COMPARE(a->line, b->line);

	order = order ?: text__compare(a->function, b->function);
	return order ?: text__compare(a->call, b->call) ?: text__compare(a->stage, b->stage);
}

static int by_wait(const void *first, const void *second)
{
	const struct execprof_site *a = first, *b = second;

	return COMPARE(b->wait_ns, a->wait_ns) ?: by_place(a, b);
}

static int by_kernel(const void *first, const void *second)
{
	const struct snapshot_kernel *a = first, *b = second;
	int order = text__compare(a->name, b->name) ?: text__compare(a->launcher, b->launcher);

	order = order ?: COMPARE(a->is_graph, b->is_graph) ?: COMPARE(a->pending, b->pending);
	return order ?: text__compare(a->stage, b->stage) ?: text__compare(a->pipeline, b->pipeline);
}

static int by_kernel_time(const void *first, const void *second)
{
	const struct snapshot_kernel *a = first, *b = second;

	return COMPARE(b->pending ? 0 : b->estimate_ns, a->pending ? 0 : a->estimate_ns)
		       ?: by_kernel(a, b);
}

/* For any record that begins with a row_name. */
static int by_row(const void *first, const void *second)
{
	const struct row_name *a = first, *b = second;

	return text__compare(a->name, b->name) ?: text__compare(a->pipeline, b->pipeline);
}

static int by_cause(const void *first, const void *second)
{
	const struct snapshot_compile *a = first, *b = second;
	const int order = by_row(&a->row, &b->row) ?: text__compare(a->stage, b->stage);

	return order ?: text__compare(a->kind, b->kind) ?: text__compare(a->reason, b->reason);
}

static int by_compile_time(const void *first, const void *second)
{
	const struct snapshot_compile *a = first, *b = second;

	return COMPARE(b->total_ns, a->total_ns) ?: by_cause(a, b);
}

static int by_func(const void *first, const void *second)
{
	const struct snapshot_func *a = first, *b = second;

	return text__compare(a->pipeline, b->pipeline) ?: text__compare(a->name, b->name);
}

/* Pipeline by pipeline, each before its Funcs. */
static int by_func_time(const void *first, const void *second)
{
	const struct snapshot_func *a = first, *b = second;

	if (a->pipeline != b->pipeline || !a->name || !b->name)
		return by_func(a, b);
	return COMPARE(b->time_ns, a->time_ns) ?: by_func(a, b);
}

static int by_file(const void *first, const void *second)
{
	const struct snapshot_program *a = first, *b = second;

	return text__compare(a->file, b->file) ?: COMPARE(a->bytes, b->bytes);
}

static int by_launches(const void *first, const void *second)
{
	const struct execprof_member *a = first, *b = second;

	return COMPARE(b->launches, a->launches) ?: text__compare(a->name, b->name);
}

static int by_group_time(const void *first, const void *second)
{
	const struct snapshot_group *a = first, *b = second;

	return COMPARE(b->group.total_ns, a->group.total_ns);
}

static int by_request_time(const void *first, const void *second)
{
	const struct slow_request *a = first, *b = second;

	return COMPARE(b->settled ? b->settled_ns : b->ns, a->settled ? a->settled_ns : a->ns)
		       ?: COMPARE(a->begin_ns, b->begin_ns);
}

static int by_stage_time(const void *first, const void *second)
{
	const struct slow_stage *a = first, *b = second;

	if (a->settled && b->settled && a->settled_ns != b->settled_ns)
		return COMPARE(b->settled_ns, a->settled_ns);
	return COMPARE(b->ns, a->ns) ?: text__compare(a->row.name, b->row.name);
}

static int by_id(const void *first, const void *second)
{
	const struct snapshot_thread *a = first, *b = second;

	return COMPARE(a->process, b->process) ?: COMPARE(a->tid, b->tid);
}

/* Adds up the items that compare equal, in the snapshot's list at `offset`. */
static void join(struct execprof_snapshot *snapshot, size_t offset,
		 int (*compare)(const void *, const void *))
{
	const struct field *field = schema__list(offset);
	struct records *list = field__in(field, snapshot);
	const size_t size = field->size;
	char *kept = list->items;

	if (!list->count)
		return;
	qsort(list->items, list->count, size, compare);
	for (char *item = kept + size; item < list->items + list->count * size; item += size) {
		if (compare(kept, item))
			memmove(kept += size, item, size);
		else
			schema__add(field->members, kept, item);
	}
	list->count = (kept - list->items) / size + 1;
}

/* One line of a report may come from several instructions, call paths or processes. */
static void join_lists(struct execprof_snapshot *snapshot)
{
	join(snapshot, offsetof(struct execprof_snapshot, functions), by_definition);
	join(snapshot, offsetof(struct execprof_snapshot, sites), by_place);
	join(snapshot, offsetof(struct execprof_snapshot, kernels), by_kernel);
	join(snapshot, offsetof(struct execprof_snapshot, compiles), by_cause);
	join(snapshot, offsetof(struct execprof_snapshot, heaps), by_row);
	join(snapshot, offsetof(struct execprof_snapshot, funcs), by_func);
	join(snapshot, offsetof(struct execprof_snapshot, programs), by_file);
}

static void sort_lists(struct execprof_snapshot *snapshot)
{
	array__sort(&snapshot->functions, by_self_time);
	array__sort(&snapshot->sites, by_wait);
	array__sort(&snapshot->kernels, by_kernel_time);
	array__sort(&snapshot->compiles, by_compile_time);
	array__sort(&snapshot->funcs, by_func_time);
	array__sort(&snapshot->groups, by_group_time);
	array__for_each(group, &snapshot->groups)
		array__sort(&group->members, by_launches);
	array__sort(&snapshot->slowest, by_request_time);
	while (snapshot->slowest.count > SNAPSHOT_SLOWEST_MAX)
		free(snapshot->slowest.items[--snapshot->slowest.count].stages.items);
	array__for_each(request, &snapshot->slowest)
		array__sort(&request->stages, by_stage_time);
	array__sort(&snapshot->threads, by_id);
}

static void complete_running_calls(struct execprof_snapshot *snapshot)
{
	array__for_each(thread, &snapshot->threads) {
		array__for_each(running, &thread->running) {
			struct snapshot_row *entry =
				map__get(&snapshot->rows, &running->row, sizeof(running->row));

			running->call.name = running->row.name;
			running->call.tid = thread->tid;
			running->call.depth = running - thread->running.items;
			if (entry && running->overdue)
				entry->overdue_ns = MAX(entry->overdue_ns, running->call.age_ns);
		}
	}
}

static void find_steady_state(struct execprof_snapshot *snapshot, struct snapshot_row *entry)
{
	struct histogram others = { 0 };

	snapshot->incomplete |= entry->durations && !histogram__merge(&others, entry->durations);
	histogram__subtract(&others, entry->stalled.durations);
	entry->steady =
		(struct steady_calls){ others.count, others.sum, histogram__percentile(&others, 50),
				       histogram__percentile(&others, 99) };
	histogram__free(&others);
}

static void index_table(struct execprof_snapshot *snapshot, enum execprof_table table)
{
	array__sort(&snapshot->tables[table], by_rank);
	array__for_each(entry, &snapshot->tables[table]) {
		const struct row_name key = { entry->row.name, entry->row.pipeline, table };

		entry->table = table;
		entry->lacks_settled_error |=
			entry->row.settled.status && !entry->row.settled.estimated;
		if (entry->durations && !entry->row.p99_ns) {
			entry->row.p50_ns = histogram__percentile(entry->durations, 50);
			entry->row.p99_ns = histogram__percentile(entry->durations, 99);
		}
		if (entry->stalled.durations)
			find_steady_state(snapshot, entry);
		if (!map__get(&snapshot->rows, &key, sizeof(key)))
			snapshot->incomplete |=
				!map__put(&snapshot->rows, &key, sizeof(key), entry);
	}
}

/* The number of samples that hit a function scatters by its square root. */
static void find_errors(struct execprof_snapshot *snapshot)
{
	array__for_each(function, &snapshot->functions) {
		const double error_ns = NORMAL_95 * (double)function->total_ns /
					sqrt((double)MAX(function->samples, 1));

		function->error_ns = (uint64_t)MIN(error_ns, 0x1p62);
	}
}

/* If some merged reports had no samples, the functions' shares are of the other reports' time. */
static void recount_samples(struct execprof_snapshot *snapshot)
{
	double samples = 0;

	snapshot->overview.sampled_ns = 0;
	array__for_each(function, &snapshot->functions) {
		add_to(&snapshot->overview.sampled_ns, function->self_ns);
		samples += (double)function->samples * ratio(function->self_ns, function->total_ns);
	}
	snapshot->overview.samples = (uint64_t)MIN(round(samples), 0x1p62);
}

bool snapshot__is_request(const struct execprof_snapshot *snapshot, const struct branch *branch,
			  bool has_pipelines)
{
	if (!has_pipelines)
		return !branch->nested;
	return branch->row.pipeline &&
	       !(branch->nested && snapshot->tree.items[branch->parent].row.pipeline);
}

/* The summary's total is the time of the requests, and the tax also rests on the components. */
static void find_coverage(struct execprof_snapshot *snapshot)
{
	const bool has_pipelines = snapshot__has_pipelines(snapshot);
	const char *worst = "exact";

	array__for_each(entry, &snapshot->tables[EXECPROF_COMPONENTS])
		worst = coverage__worse(worst, entry->row.coverage);
	array__for_each(branch, &snapshot->tree) {
		const struct snapshot_row *entry =
			map__get(&snapshot->rows, &branch->row, sizeof(branch->row));

		if (entry && snapshot__is_request(snapshot, branch, has_pipelines))
			worst = coverage__worse(worst, entry->row.coverage);
	}
	snapshot->overview.coverage = worst;
}

void snapshot__mark(struct execprof_snapshot *snapshot, const char *coverage)
{
	snapshot__for_each_row(entry, snapshot)
		entry->row.coverage = coverage__worse(entry->row.coverage, coverage);
	find_coverage(snapshot);
}

static void find_tax(struct execprof_snapshot *snapshot)
{
	struct execprof_overview *overview = &snapshot->overview;
	struct settled_summary *settled = &snapshot->settled;
	uint64_t error_ns = snapshot->uncertainty_ns;

	overview->ops_ns = MIN(overview->ops_ns, overview->total_ns);
	snapshot->other_ns = overview->total_ns - overview->ops_ns;
	if (!settled->estimated)
		*settled = (struct settled_summary){ false, overview->total_ns, overview->ops_ns };
	settled->ops_ns = MIN(settled->ops_ns, settled->total_ns);
	add_to(&error_ns, settled->error_ns);
	snapshot->tax_uncertainty = -1;
	if (overview->framework_tax < 0)
		return;
	overview->framework_tax = ratio(settled->total_ns - settled->ops_ns, settled->total_ns);
	if (snapshot->probes_ns || settled->estimated)
		snapshot->tax_uncertainty = MIN(ratio(error_ns, settled->total_ns), 1);
}

struct execprof_snapshot *snapshot__finish(struct execprof_snapshot *snapshot)
{
	for (int table = 0; table < TABLES; table++)
		index_table(snapshot, table);
	if (!snapshot->incomplete) {
		join_lists(snapshot);
		sort_lists(snapshot);
		snapshot__derive_halide(snapshot);
	}
	if (snapshot->incomplete) {
		execprof_snapshot__free(snapshot);
		return NULL;
	}
	complete_running_calls(snapshot);
	find_errors(snapshot);
	generation__finish(snapshot);
	if (snapshot->lacks_samples)
		recount_samples(snapshot);
	find_coverage(snapshot);
	findings__find(snapshot);
	snapshot->straggler = snapshot__find_straggler(snapshot);
	find_tax(snapshot);
	return snapshot;
}
