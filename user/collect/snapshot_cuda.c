/* The part of a snapshot that is there only under CUDA. */
#include "collect/snapshot.h"

#include <string.h>

#define COSTLY_PERCENT 5

static int compare_texts(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

void snapshot__copy_cuda(const struct gpu *gpu, const struct row *row, bool lossy,
			 struct execprof_row *copy)
{
	const struct gpu_usage *usage = &row->cuda;

	copy->cuda_wait_ns = usage->wait_ns;
	copy->launches = usage->launches;
	copy->bytes_to_device = usage->copied[GPU_TO_DEVICE];
	copy->bytes_to_host = usage->copied[GPU_TO_HOST];
	copy->bytes_on_device = usage->copied[GPU_ON_DEVICE];
	copy->bytes_undirected = usage->copied[GPU_UNDIRECTED];
	copy->allocations = usage->allocations;
	copy->bytes_allocated = usage->allocated;
	if (gpu__is_followed(gpu) && row->label->kind != LABEL_CUDA)
		settled__report(&row->settled, usage->stall_ns, lossy || gpu->out_of_memory, copy);
}

/* --- Sync sites --- */

static bool copy_site(void *value, void *context)
{
	const struct sync_site *site = value;
	const struct caller *caller = site->key.caller ?: &(struct caller){ 0 };
	struct execprof_snapshot *snapshot = context;
	struct execprof_site *copy = array__add(&snapshot->sites);

	snapshot->incomplete |= !copy;
	if (copy)
		*copy = (struct execprof_site){
			.call = snapshot__keep(snapshot, site->key.call->name),
			.function = snapshot__keep(snapshot, caller->function),
			.file = snapshot__keep(snapshot, caller->file),
			.line = caller->line,
			.stage = snapshot__keep(
				snapshot, site->key.stage ? site->key.stage->label->name : NULL),
			.calls = site->calls,
			.wait_ns = site->wait_ns,
		};
	return true;
}

static int by_place(const void *first, const void *second)
{
	const struct execprof_site *a = first, *b = second;

	return compare_texts(a->file, b->file)		   ?:
	       COMPARE(a->line, b->line)		   ?:
	       compare_texts(a->function, b->function) ?:
	       compare_texts(a->call, b->call)	   ?:
							      compare_texts(a->stage, b->stage);
}

static int by_wait(const void *first, const void *second)
{
	const struct execprof_site *a = first, *b = second;

	return COMPARE(b->wait_ns, a->wait_ns) ?: by_place(a, b);
}

/* Several instructions, and several ways to one, make one line. */
static void copy_sites(struct execprof_snapshot *snapshot, struct map *sites)
{
	struct execprof_site *kept = NULL;

	map__filter(sites, copy_site, snapshot);
	array__sort(&snapshot->sites, by_place);
	array__for_each(site, &snapshot->sites) {
		if (kept && !by_place(kept, site)) {
			kept->calls += site->calls;
			kept->wait_ns += site->wait_ns;
		} else {
			kept = kept ? kept + 1 : site;
			*kept = *site;
		}
	}
	snapshot->sites.count = kept ? kept + 1 - snapshot->sites.items : 0;
	array__sort(&snapshot->sites, by_wait);
}

/* --- Groups --- */

static bool is_unresolved(const struct execprof_row *row)
{
	return row && row->calls && row->settled.status && !row->settled.pending &&
	       !strcmp(row->settled.status, "unresolved");
}

static const struct execprof_row *copy_of(const struct execprof_snapshot *snapshot,
					  const struct row *row)
{
	for (int table = 0; row && table < EXECPROF_CUDA; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			if (entry->original == row)
				return &entry->row;
		}
	}
	return NULL;
}

static int by_launches(const void *first, const void *second)
{
	const struct execprof_member *a = first, *b = second;

	return COMPARE(b->launches, a->launches) ?: compare_texts(a->name, b->name);
}

static bool copy_group(void *value, void *context)
{
	const struct group *group = value;
	struct execprof_snapshot *snapshot = context;
	struct snapshot_group *copy;
	bool needed = false;

	for (size_t i = 0; i < group->size; i++)
		needed |= is_unresolved(copy_of(snapshot, group->members[i].row));
	copy = needed ? array__add(&snapshot->groups) : NULL;
	snapshot->incomplete |= needed && !copy;
	if (!copy)
		return true;
	copy->group = (struct execprof_group){ group->count, group->total_ns };
	for (copy->size = 0; copy->size < group->size; copy->size++) {
		const struct member *member = &group->members[copy->size];
		const struct row *row = member->row;

		copy->members[copy->size] = (struct execprof_member){
			.name = snapshot__keep(snapshot, row ? row->label->name : NULL),
			.pipeline = snapshot__keep(
				snapshot, row && row->pipeline ? row->pipeline->name : NULL),
			.launches = member->launches,
		};
	}
	qsort(copy->members, copy->size, sizeof(copy->members[0]), by_launches);
	return true;
}

static int by_time(const void *first, const void *second)
{
	const struct snapshot_group *a = first, *b = second;

	return COMPARE(b->group.total_ns, a->group.total_ns);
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

	for (int table = 0; table < EXECPROF_CUDA; table++) {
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

void snapshot__add_cuda(struct execprof_snapshot *snapshot, struct collector *collector)
{
	snapshot->overview.launch_blocking = gpu__likely_blocks(&collector->gpu);
	copy_sites(snapshot, &collector->sites);
	map__filter(&collector->gpu.groups.all, copy_group, snapshot);
	array__sort(&snapshot->groups, by_time);
	add_notes(snapshot, &collector->gpu);
}

const struct execprof_site *execprof_snapshot__site(const struct execprof_snapshot *s, size_t index)
{
	return index < s->sites.count ? &s->sites.items[index] : NULL;
}

const struct execprof_group *execprof_snapshot__group(const struct execprof_snapshot *s,
						      size_t index)
{
	return index < s->groups.count ? &s->groups.items[index].group : NULL;
}

const struct execprof_member *execprof_snapshot__member(const struct execprof_snapshot *s,
							size_t group, size_t index)
{
	if (group >= s->groups.count || index >= s->groups.items[group].size)
		return NULL;
	return &s->groups.items[group].members[index];
}
