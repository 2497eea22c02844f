/* The part of a snapshot that is there only under CUDA. */
#include "collect/snapshot.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define COSTLY_PERCENT 5

/*
 * Bounds cannot be subtracted end from end: the sum may have been anywhere between the earlier two.
 * So they are as wide as both pairs together.
 */
static void clip_settled(struct execprof_row *row, const struct execprof_settled *earlier)
{
	struct execprof_settled *settled = &row->settled;
	const bool estimated = settled->estimated && earlier->estimated;

	if (!row->calls) {
		*settled = (struct execprof_settled){ "exact", .estimated = true };
		return;
	}
	settled->low_ns = earlier->unbounded ? 0 : since(earlier->high_ns, settled->low_ns);
	settled->high_ns = since(earlier->low_ns, settled->high_ns);
	settled->estimate_ns = estimated ? since(earlier->estimate_ns, settled->estimate_ns) : 0;
	settled->estimated = estimated;
	if (!settled->unbounded)
		settled->status = settled__status(settled->low_ns, settled->high_ns, row->calls);
}

void take__cuda_of_row(struct take *take, const struct row *row, const struct gpu_usage *usage,
		       struct execprof_row *copy)
{
	const struct gpu *gpu = &take->collector->gpu;
	struct execprof_row whole = { .calls = row->counts.calls,
				      .total_ns = row->counts.total_ns,
				      .cuda_wait_ns = row->counts.cuda.wait_ns };
	struct execprof_settled earlier;
	bool has_earlier;

	copy->cuda_wait_ns = usage->wait_ns;
	copy->launches = usage->launches;
	copy->bytes_to_device = usage->copied[GPU_TO_DEVICE];
	copy->bytes_to_host = usage->copied[GPU_TO_HOST];
	copy->bytes_on_device = usage->copied[GPU_ON_DEVICE];
	copy->bytes_undirected = usage->copied[GPU_UNDIRECTED];
	copy->allocations = usage->allocations;
	copy->bytes_allocated = usage->allocated;
	if (row->label->kind == LABEL_CUDA || !row__has_spans(row))
		return;
	settled__report(row__settled(row), row->counts.cuda.stall_ns,
			take->has_losses || gpu->out_of_memory, &whole);
	has_earlier = whole.calls && period__recall(&take->period, (uintptr_t)&row->settled,
						    &whole.settled, &earlier, sizeof(earlier));
	if (!gpu__is_followed(gpu))
		return;
	copy->settled = whole.settled;
	copy->bound_by = whole.bound_by;
	if (has_earlier)
		clip_settled(copy, &earlier);
}

static bool copy_site(void *value, void *context)
{
	const struct sync_site *site = value;
	const struct caller *caller = site->key.caller ?: &(struct caller){ 0 };
	struct take *take = context;
	struct execprof_snapshot *snapshot = take->snapshot;
	uint64_t part[] = { site->calls, site->wait_ns };
	struct execprof_site *copy;

	period__clip(&take->period, (uintptr_t)site, part, sizeof(part));
	copy = part[0] ? snapshot__add(snapshot, &snapshot->sites) : NULL;
	if (copy)
		*copy = (struct execprof_site){
			.call = snapshot__keep(snapshot, site->key.call->name),
			.function = snapshot__keep(snapshot, caller->function),
			.file = snapshot__keep(snapshot, caller->file),
			.line = caller->line,
			.stage = snapshot__keep(
				snapshot, site->key.stage ? site->key.stage->label->name : NULL),
			.calls = part[0],
			.wait_ns = part[1],
		};
	return true;
}

static bool is_unresolved(const struct execprof_row *row)
{
	return row && row->calls && row->settled.status && !row->settled.pending &&
	       !strcmp(row->settled.status, "unresolved");
}

static bool copy_group(void *value, void *context)
{
	const struct group *group = value;
	struct take *take = context;
	struct execprof_snapshot *snapshot = take->snapshot;
	struct {
		struct execprof_group group;
		uint64_t launches[GROUP_MEMBERS_MAX];
	} part = { { group->count, group->total_ns } };
	struct snapshot_group *copy;
	bool needed = false;

	for (size_t i = 0; i < group->size; i++) {
		needed |= is_unresolved(take__copy_of(take, group->members[i].row));
		part.launches[i] = group->members[i].launches;
	}
	period__clip(&take->period, (uintptr_t)group, &part, sizeof(part));
	copy = needed && part.group.count ? snapshot__add(snapshot, &snapshot->groups) : NULL;
	if (!copy)
		return true;
	copy->group = part.group;
	for (size_t i = 0; i < group->size; i++) {
		const struct row *row = group->members[i].row;
		struct execprof_member *member = snapshot__add(snapshot, &copy->members);
		const struct row_name name = row ? snapshot__keep_name(snapshot, row__name(row))
						 : (struct row_name){ 0 };

		if (member)
			*member = (struct execprof_member){ name.name, name.pipeline,
							    part.launches[i] };
	}
	return true;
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
			unresolved |= is_unresolved(&entry->row);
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
	else if (gpu->used && gpu->several_devices)
		snapshot__add_note(
			snapshot,
			"the process uses several GPUs or contexts, and a sync of one says nothing of another; --blocking -- COMMAND gives each stage its own time");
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

void take__cuda(struct take *take)
{
	struct collector *collector = take->collector;

	take->snapshot->overview.launch_blocking = gpu__likely_blocks(&collector->gpu);
	map__filter(&collector->sites, copy_site, take);
	map__filter(&collector->gpu.groups.all, copy_group, take);
	add_notes(take->snapshot, &collector->gpu);
}
