/* Adds up snapshots of ranks or hosts, and remembers each one's part of every row. */
#include "snapshot/snapshot.h"

#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/schema.h"

#define NO_HISTOGRAMS                                                                              \
	"some reports have no histograms, so p50 and p99 are the highest of any process, and not those of all calls"

struct merger {
	struct execprof_snapshot *sum;
	const struct execprof_snapshot *part;
	size_t first_process; /* the part's, among the sum's */
	struct map rows;      /* their indexes, by row_name */
	struct map branches;
	struct map groups; /* their indexes, by their members */
	bool lacks_histograms;
};

/* --- Rows --- */

static struct snapshot_row *find_row(struct merger *merger, const struct snapshot_row *like)
{
	struct execprof_snapshot *sum = merger->sum;
	const struct row_name key = snapshot__keep_name(sum, snapshot_row__name(like));
	struct snapshot_row *entry = snapshot__find_or_add(sum, &sum->tables[key.table],
							   &merger->rows, &key, sizeof(key));

	if (!entry)
		return NULL;
	entry->row.name = key.name;
	entry->row.pipeline = key.pipeline;
	return entry;
}

static bool is_resolved(const struct execprof_settled *settled)
{
	return settled->status && strcmp(settled->status, "unresolved") != 0;
}

/* Before the numbers are added. Calls without a settled time leave the sum without a bound. */
static void merge_settled(struct execprof_snapshot *snapshot, struct execprof_row *sum,
			  const struct execprof_row *part)
{
	struct execprof_settled *a = &sum->settled;
	const struct execprof_settled *b = &part->settled;

	if (!sum->calls && (part->calls || !a->status)) {
		*a = (struct execprof_settled){ snapshot__keep(snapshot, b->status),
						.estimated = b->estimated,
						.unbounded = b->unbounded, .pending = b->pending };
		sum->bound_by = snapshot__keep(snapshot, part->bound_by);
	} else if (part->calls && (a->status || b->status)) {
		a->pending = (a->pending || b->pending) && (a->pending || is_resolved(a)) &&
			     (b->pending || is_resolved(b));
		a->unbounded |= b->unbounded || !a->status || !b->status;
		a->estimated &= b->estimated;
		if (text__compare(a->status, b->status))
			a->status = is_resolved(a) && is_resolved(b) ? "bounded" : "unresolved";
		if (text__compare(sum->bound_by, part->bound_by))
			sum->bound_by = "unknown";
	}
}

/* Without a histogram from each, percentiles can only be the worst of the parts'. */
static void merge_durations(struct merger *merger, struct snapshot_row *sum,
			    const struct snapshot_row *part)
{
	struct execprof_row *row = &sum->row;

	if (!part->row.calls)
		return;
	if (!row->calls || sum->durations)
		sum->durations =
			snapshot__add_durations(merger->sum, sum->durations, part->durations);
	row->min_ns = row->calls ? MIN(row->min_ns, part->row.min_ns) : part->row.min_ns;
	row->max_ns = MAX(row->max_ns, part->row.max_ns);
	sum->first_ns = MAX(sum->first_ns, part->first_ns);
	if (sum->durations && part->durations) {
		row->p50_ns = histogram__percentile(sum->durations, 50);
		row->p99_ns = histogram__percentile(sum->durations, 99);
		return;
	}
	histogram__delete(sum->durations);
	sum->durations = NULL;
	row->p50_ns = MAX(row->p50_ns, part->row.p50_ns);
	row->p99_ns = MAX(row->p99_ns, part->row.p99_ns);
	merger->lacks_histograms |= row->calls > 0;
}

static bool make_portions(struct execprof_snapshot *snapshot, struct snapshot_row *entry)
{
	while (entry->by_process.count < snapshot->processes.count) {
		if (!snapshot__add(snapshot, &entry->by_process))
			return false;
	}
	return true;
}

static void add_portion(struct portion *sum, const struct portion *part)
{
	sum->estimated = (!sum->calls || sum->estimated) && part->estimated;
	add_to(&sum->calls, part->calls);
	add_to(&sum->total_ns, part->total_ns);
	add_to(&sum->estimate_ns, part->estimate_ns);
}

static void merge_row(struct merger *merger, const struct snapshot_row *part)
{
	struct snapshot_row *sum = find_row(merger, part);
	const struct execprof_row *row = &part->row;
	struct portion *portions;

	if (!sum || !make_portions(merger->sum, sum))
		return;
	if (!sum->row.coverage || coverage__is_exact(sum->row.coverage))
		sum->row.coverage = snapshot__keep(merger->sum, row->coverage);
	if (!sum->file) {
		sum->file = snapshot__keep(merger->sum, part->file);
		sum->line = part->line;
	}
	merge_settled(merger->sum, &sum->row, row);
	merge_durations(merger, sum, part);
	sum->stalled.durations = snapshot__add_durations(merger->sum, sum->stalled.durations,
							 part->stalled.durations);
	schema__add(schema_row, sum, part);
	add_to(&sum->rank_ns, part->rank_ns);
	portions = &sum->by_process.items[merger->first_process];
	array__for_each(portion, &part->by_process)
		add_portion(portions++, portion);
	if (!part->by_process.count)
		add_portion(portions,
			    &(struct portion){ row->calls, row->total_ns, row->settled.estimate_ns,
					       row->settled.estimated });
}

/* --- The other lists --- */

static void merge_tree(struct merger *merger)
{
	struct execprof_snapshot *sum = merger->sum;
	const size_t count = merger->part->tree.count;
	size_t *places = snapshot__check(sum, calloc(count + 1, sizeof(*places)));

	for (size_t i = 0; places && i < count; i++) {
		const struct branch *part = &merger->part->tree.items[i];
		struct branch *branch = snapshot__branch(
			sum, &merger->branches,
			part->nested ? &sum->tree.items[places[part->parent]] : NULL, part->row);

		if (!branch)
			break;
		places[i] = branch - sum->tree.items;
		schema__add(schema_branch, branch, part);
	}
	free(places);
}

static int by_address(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct execprof_member, launches));
}

/* Until the sum is finished, a group's members are in the order of its key. */
static void merge_group(struct merger *merger, const struct snapshot_group *part)
{
	struct execprof_snapshot *sum = merger->sum;
	struct execprof_member members[SNAPSHOT_MEMBERS_MAX], key[SNAPSHOT_MEMBERS_MAX];
	const size_t count = part->members.count;
	struct snapshot_group *group;

	for (size_t i = 0; i < count; i++) {
		members[i] = part->members.items[i];
		members[i].name = snapshot__keep(sum, members[i].name);
		members[i].pipeline = snapshot__keep(sum, members[i].pipeline);
	}
	qsort(members, count, sizeof(*members), by_address);
	for (size_t i = 0; i < count; i++)
		key[i] = (struct execprof_member){ members[i].name, members[i].pipeline };
	group = snapshot__find_or_add(sum, &sum->groups, &merger->groups, key,
				      count * sizeof(*key));
	if (!group)
		return;
	add_to(&group->group.count, part->group.count);
	add_to(&group->group.total_ns, part->group.total_ns);
	for (size_t i = 0; i < count; i++) {
		if (i == group->members.count && !snapshot__add(sum, &group->members))
			return;
		add_to(&members[i].launches, group->members.items[i].launches);
		group->members.items[i] = members[i];
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static void append_list(struct execprof_snapshot *sum, const struct field *field,
			struct records *list, const struct records *part)
{
	for (size_t i = 0; i < part->count; i++) {
		const char *original = part->items + i * field->size;
		void *copy = records__add(list, field->size);

		if (!snapshot__check(sum, copy))
			return;
		memcpy(copy, original, field->size);
		for (const struct field *member = field->members; member->name; member++) {
			const char **text = field__in(member, copy);
			struct records *inner = field__in(member, copy);

			if (member->type == FIELD_TEXT)
				*text = snapshot__keep(sum, *text);
			if (member->type != FIELD_LIST)
				continue;
			*inner = (struct records){ 0 };
			append_list(sum, member, inner, field__in(member, original));
		}
	}
}

/* Copies the part's list to the end of the sum's. `offset` tells which list. */
static void append(const struct merger *merger, size_t offset)
{
	const struct field *field = schema__list(offset);

	append_list(merger->sum, field, field__in(field, merger->sum),
		    field__in(field, merger->part));
}

static void merge_lists(struct merger *merger)
{
	struct execprof_snapshot *sum = merger->sum;
	const size_t requests = sum->slowest.count, threads = sum->threads.count;

	append(merger, offsetof(struct execprof_snapshot, sites));
	append(merger, offsetof(struct execprof_snapshot, compiles));
	append(merger, offsetof(struct execprof_snapshot, heaps));
	append(merger, offsetof(struct execprof_snapshot, funcs));
	append(merger, offsetof(struct execprof_snapshot, programs));
	append(merger, offsetof(struct execprof_snapshot, slowest));
	append(merger, offsetof(struct execprof_snapshot, threads));
	for (size_t i = requests; i < sum->slowest.count; i++)
		sum->slowest.items[i].process += merger->first_process;
	for (size_t i = threads; i < sum->threads.count; i++)
		sum->threads.items[i].process += merger->first_process;
	array__for_each(group, &merger->part->groups)
		merge_group(merger, group);
	array__for_each(note, &merger->part->notes)
		snapshot__add_note(sum, *note);
	merge_tree(merger);
}

/* --- The whole --- */

static void add_processes(struct merger *merger, const char *file)
{
	struct execprof_snapshot *sum = merger->sum;
	const struct execprof_snapshot *part = merger->part;
	const struct execprof_overview *overview = &part->overview;
	struct snapshot_process *process;

	merger->first_process = sum->processes.count;
	append(merger, offsetof(struct execprof_snapshot, processes));
	process = part->processes.count ? NULL : snapshot__add(sum, &sum->processes);
	if (process)
		*process = (struct snapshot_process){
			.file = snapshot__keep(sum, file),
			.host = snapshot__keep(sum, part->host),
			.pid = overview->pid,
			.command = snapshot__keep(sum, overview->command),
			.note = snapshot__keep(sum, part->note),
			.duration_ns = overview->duration_ns,
			.requests = part->requests,
			.total_ns = overview->total_ns,
			.ops_ns = overview->ops_ns,
			.lost_events = overview->lost_events,
		};
}

/* What all of the parts say, or else `otherwise`. */
static void agree(const struct merger *merger, const char **sum, const char *part,
		  const char *otherwise)
{
	if (!merger->first_process)
		*sum = snapshot__keep(merger->sum, part);
	else if (text__compare(*sum, part))
		*sum = otherwise;
}

static void merge_overview(struct merger *merger)
{
	struct execprof_snapshot *sum = merger->sum;
	const struct execprof_snapshot *part = merger->part;
	struct execprof_overview *a = &sum->overview;
	const struct execprof_overview *b = &part->overview;
	const bool first = !merger->first_process;

	agree(merger, &a->command, b->command, "several commands");
	agree(merger, &a->python, b->python, NULL);
	agree(merger, &a->engine, b->engine, "mixed");
	agree(merger, &sum->host, part->host, NULL);
	agree(merger, &sum->note, part->note, NULL);
	if (first || text__compare(part->started, sum->started) < 0)
		sum->started = snapshot__keep(sum, part->started);
	/* A process that saw no call has no tax, and takes none from the others. */
	if (b->total_ns && (!a->total_ns || b->framework_tax < 0))
		a->framework_tax = b->framework_tax;
	a->launch_blocking = (first || a->launch_blocking) && b->launch_blocking;
	a->duration_ns = MAX(a->duration_ns, b->duration_ns);
	sum->interval |= part->interval;
	schema__add(schema, sum, part);
}

struct execprof_snapshot *snapshot__merge(const struct execprof_snapshot *const *parts,
					  const char *const *files, size_t count)
{
	struct execprof_snapshot *sum = calloc(1, sizeof(*sum));
	struct merger merger = { sum };

	if (!sum)
		return NULL;
	sum->overview.framework_tax = -1;
	for (size_t i = 0; i < count && !sum->incomplete; i++) {
		merger.part = parts[i];
		add_processes(&merger, files ? files[i] : NULL);
		merge_overview(&merger);
		merge_lists(&merger);
		for (int table = 0; table < TABLES && !sum->incomplete; table++) {
			array__for_each(entry, &parts[i]->tables[table])
				merge_row(&merger, entry);
		}
	}
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &sum->tables[table])
			make_portions(sum, entry);
	}
	if (merger.lacks_histograms)
		snapshot__add_note(sum, NO_HISTOGRAMS);
	map__clear(&merger.rows, free);
	map__clear(&merger.branches, free);
	map__clear(&merger.groups, free);
	return snapshot__finish(sum);
}
