#include "runtimes/cuda/results.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtimes/cuda/kernel_names.h"
#include "target/symbols.h"

#define COSTLY_PERCENT 5

/*
 * Bounds cannot be subtracted end from end: the sum may have been anywhere between the earlier two.
 * So they are as wide as both pairs together.
 */
static void clip_settled(struct execprof_row *row, const struct execprof_row *whole,
			 const struct execprof_settled *earlier)
{
	struct execprof_settled *settled = &row->settled;
	const double share = ratio(row->calls, whole->calls);

	if (!row->calls) {
		*settled = (struct execprof_settled){ "exact", .estimated = true };
		row->settled_error_ns = 0;
		return;
	}
	settled->low_ns = earlier->unbounded ? 0 : since(earlier->high_ns, settled->low_ns);
	settled->high_ns = since(earlier->low_ns, settled->high_ns);
	if (earlier->estimated)
		settled->estimate_ns = since(earlier->estimate_ns, settled->estimate_ns);
	else
		settled->estimate_ns = (uint64_t)(share * (double)settled->estimate_ns);
	/* Most of an error is the same in every call. */
	row->settled_error_ns =
		(uint64_t)((double)row->settled_error_ns *
			   MAX(share, ratio(settled->estimate_ns, whole->settled.estimate_ns)));
	if (!settled->unbounded)
		settled->status = settled__status(settled->low_ns, settled->high_ns, row->calls);
	settled__confine(row);
}

_Static_assert(GPU_DIRECTIONS == DEVICE_COPY_DIRECTIONS, "usage has a count for each direction");

void results__copy_usage(const struct device_usage *usage, struct execprof_row *copy)
{
	copy->launches = usage->launches;
	copy->bytes_to_device = usage->copied[GPU_TO_DEVICE];
	copy->bytes_to_host = usage->copied[GPU_TO_HOST];
	copy->bytes_on_device = usage->copied[GPU_ON_DEVICE];
	copy->bytes_undirected = usage->copied[GPU_UNDIRECTED];
	copy->allocations = usage->allocations;
	copy->bytes_allocated = usage->allocated;
}

/* The row over the whole run. */
static struct execprof_row settle_row(const struct gpu *gpu, const struct settled *settled,
				      const struct row *row, bool has_losses)
{
	struct execprof_row whole = { .calls = row->counts.calls,
				      .total_ns = row->counts.total_ns,
				      .cuda_wait_ns = row->counts.device.wait_ns };

	settled__report(settled, row->counts.device.stall_ns,
			has_losses || gpu->out_of_memory || gpu->breakdown.out_of_memory, &whole);
	return whole;
}

uint64_t results__rank(const struct gpu *gpu, const struct settled *settled, const struct row *row)
{
	const struct execprof_row whole = settle_row(gpu, settled, row, false);

	return row__settled_ns(&whole);
}

void results__copy_settled(const struct gpu *gpu, const struct settled *settled,
			   struct builder *builder, const struct row *row,
			   struct execprof_row *copy)
{
	const struct execprof_row whole = settle_row(gpu, settled, row, builder->has_losses);
	struct execprof_settled earlier;
	const bool has_earlier =
		whole.calls && period__recall(&builder->period, (uintptr_t)&row->counts.device,
					      &whole.settled, &earlier, sizeof(earlier));

	if (!gpu__is_followed(gpu))
		return;
	copy->settled = whole.settled;
	copy->settled_error_ns = whole.settled_error_ns;
	copy->bound_by = whole.bound_by;
	if (has_earlier)
		clip_settled(copy, &whole, &earlier);
}

static void name_kernel(struct execprof_snapshot *snapshot, const struct kernel_name *name,
			struct snapshot_kernel *copy)
{
	char readable[SYMBOL_NAME_MAX];

	copy->is_graph = name->is_graph;
	if (name->launcher)
		copy->launcher = snapshot__keep(snapshot, name->launcher->function);
	else if (symbols__demangle(name->name, false, readable, sizeof(readable)))
		copy->name = snapshot__keep(snapshot, readable);
	else if (name->name[0])
		copy->name = snapshot__keep(snapshot, name->name);
}

/* Launches that nothing has waited for are taken to be like the others, and may be wholly unlike.
 */
static void copy_kernel(const struct gpu *gpu, const struct kernel *kernel, struct builder *builder)
{
	/* Unlike medians, the kernels' means add up to the time that they shared. */
	const struct estimate time =
		estimate__around(&kernel->time, scenarios__mean(&kernel->time));
	struct execprof_snapshot *snapshot = builder->snapshot;
	uint64_t part[] = { kernel->launches, kernel->timed_launches,
			    (uint64_t)MIN(time.ns, 0x1p61) };
	struct snapshot_kernel *copy;
	double ns;

	period__clip(&builder->period, (uintptr_t)kernel, part, sizeof(part));
	copy = part[0] ? snapshot__add(snapshot, &snapshot->kernels) : NULL;
	if (!copy)
		return;
	copy->launches = part[0];
	if (kernel->key.name)
		name_kernel(snapshot, kernel->key.name, copy);
	if (kernel->key.row) {
		const struct row_name stage = builder__name(builder, kernel->key.row);

		copy->stage = stage.name;
		copy->pipeline = stage.pipeline;
	}
	copy->pending = !part[1] || gpu->devices == GPU_SEVERAL_DEVICES;
	if (copy->pending)
		return;
	ns = MIN(ratio(part[2], part[1]) * (double)part[0], 0x1p61);
	copy->estimate_ns = (uint64_t)ns;
	copy->error_ns =
		(uint64_t)MIN(ns * (estimate__error(&time) / MAX(time.ns, 1) + ESTIMATE_ERROR_MIN +
				    ratio(since(part[1], part[0]), part[0])),
			      0x1p61);
}

static bool is_unresolved(const struct execprof_row *row)
{
	return row && row->calls && row->settled.status && !row->settled.pending &&
	       !strcmp(row->settled.status, "unresolved");
}

static void copy_group(const struct group *group, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct {
		struct execprof_group group;
		uint64_t launches[GROUP_MEMBERS_MAX];
	} part = { { group->count, group->total_ns } };
	struct snapshot_group *copy;
	bool needed = false;

	for (size_t i = 0; i < group->size; i++) {
		needed |= is_unresolved(builder__shown_row(builder, group->members[i].row));
		part.launches[i] = group->members[i].launches;
	}
	period__clip(&builder->period, (uintptr_t)group, &part, sizeof(part));
	copy = needed && part.group.count ? snapshot__add(snapshot, &snapshot->groups) : NULL;
	if (!copy)
		return;
	copy->group = part.group;
	for (size_t i = 0; i < group->size; i++) {
		const struct row *row = group->members[i].row;
		struct execprof_member *member = snapshot__add(snapshot, &copy->members);
		const struct row_name name =
			row ? builder__name(builder, row) : (struct row_name){ 0 };

		if (member)
			*member = (struct execprof_member){ name.name, name.pipeline,
							    part.launches[i] };
	}
}

/* While the host waits for the GPU anyway, what it pays for launches costs no time. */
static bool are_launches_costly(const struct execprof_snapshot *snapshot)
{
	const struct execprof_overview *overview = &snapshot->overview;
	uint64_t launches = 0, wait_ns = 0;

	array__for_each(entry, &snapshot->tables[EXECPROF_CUDA]) {
		launches += entry->row.launches;
		wait_ns += entry->row.cuda_wait_ns;
	}
	return 4 * launches > overview->probe_hits && wait_ns < overview->overhead_ns &&
	       100 * overview->overhead_ns > COSTLY_PERCENT * overview->duration_ns;
}

static void add_notes(struct execprof_snapshot *snapshot, const struct gpu *gpu)
{
	bool unresolved = false;

	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table])
			unresolved |= table != EXECPROF_MODULES && is_unresolved(&entry->row);
	}
	if (gpu->used && gpu->unwatched)
		snapshot__add_note(
			snapshot,
			"launches are not traced, so there are no settled times; --cuda all gives them");
	else if (gpu->used && gpu->blocking)
		snapshot__add_note(
			snapshot,
			"the process runs with CUDA_LAUNCH_BLOCKING=1: each stage holds its own kernels, and the host no longer runs ahead of the GPU");
	else if (gpu->used && gpu__likely_blocks(gpu))
		snapshot__add_note(
			snapshot,
			"the process has set CUDA_LAUNCH_BLOCKING=1 itself; the estimates take it to be in force, and the bounds do not");
	else if (gpu->used && gpu->devices == GPU_SEVERAL_DEVICES)
		snapshot__add_note(
			snapshot,
			"the process uses several GPUs or contexts, or has several open and may, and a sync of one says nothing of another; --blocking -- COMMAND gives each stage its own time");
	else if (unresolved)
		snapshot__add_note(
			snapshot,
			"no sync sets the unresolved stages apart; --blocking -- COMMAND gives each its own time, and slows the program");
	if (gpu->unexplained_waits)
		snapshot__add_note(
			snapshot,
			"some syncs waited when no work was known to be left: the GPU gets work in a way that is not traced, so settled times may be outside their bounds");
	if (are_launches_costly(snapshot))
		snapshot__add_note(
			snapshot,
			"tracing launches slows this process, which seldom waits for the GPU; --cuda waits leaves them out, and settled times too");
}

void results__finish(const struct gpu *gpu, struct builder *builder)
{
	builder->snapshot->overview.launch_blocking = gpu__likely_blocks(gpu);
	map__for_each(const struct group, group, &gpu->groups.all)
		copy_group(group, builder);
	map__for_each(const struct kernel, kernel, &gpu->kernels.all)
		copy_kernel(gpu, kernel, builder);
	add_notes(builder->snapshot, gpu);
}
