/*
 * Adds up the snapshots of several ranks, workers or hosts. Each is a "part" of the "sum".
 *
 * Most lists are simply concatenated, and snapshot__finish() joins their equal items. Rows, tree
 * branches and CUDA groups are matched by key as they are added. The schema says which numbers add
 * up; histograms are merged, so percentiles are those of all calls. Each row also keeps one entry
 * for every process, from which stragglers are found.
 *
 * A process lists a callee only if it takes enough time there, so a row of the sum may be missing
 * from a part that did run it. A second pass fills such gaps from a live part's unlisted rows. A
 * saved report has none, so the row is marked as partial.
 */
#include "snapshot/snapshot.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/generation.h"
#include "snapshot/overlap.h"
#include "snapshot/schema.h"
#include "snapshot/stacks.h"

#define NOT_SAMPLED "some reports have no sampled functions, so that table is of the others alone"

#define NOT_LISTED                                                                                 \
	"[partial] some rows are not listed in every report that may have run them, and lack those calls"
#define LIST_AT(member) offsetof(struct execprof_snapshot, member)

struct merger {
	struct execprof_snapshot *sum;
	const struct execprof_snapshot *part;
	size_t first_process; /* the index of the part's first process in the sum */
	struct map rows, branches, groups, stacks; /* from keys to indexes in the sum */
};

/* --- Rows --- */

/* NULL if the sum has no such row. */
static struct snapshot_row *find_row(const struct merger *merger, const struct snapshot_row *like)
{
	const struct row_name key = snapshot__keep_name(merger->sum, snapshot_row__name(like));
	const size_t *index = map__get(&merger->rows, &key, sizeof(key));

	return index ? &merger->sum->tables[key.table].items[*index] : NULL;
}

static struct snapshot_row *find_or_add_row(struct merger *merger, const struct snapshot_row *like)
{
	struct execprof_snapshot *sum = merger->sum;
	const struct row_name key = snapshot__keep_name(sum, snapshot_row__name(like));
	struct snapshot_row *entry = snapshot__find_or_add(sum, &sum->tables[key.table],
							   &merger->rows, &key, sizeof(key));
	const size_t count = sum->processes.count;

	if (!entry || entry->by_process.items)
		return entry;
	entry->row.name = key.name;
	entry->row.pipeline = key.pipeline;
	entry->table = key.table;
	entry->by_process.items = calloc(count, sizeof(*entry->by_process.items));
	if (!snapshot__check(sum, entry->by_process.items))
		return NULL;
	entry->by_process.count = entry->by_process.capacity = count;
	return entry;
}

static void add_process_row(struct process_row *sum, const struct process_row *part)
{
	sum->estimated = (!sum->calls || sum->estimated) && part->estimated;
	sum->unknown |= part->unknown;
	add_to(&sum->calls, part->calls);
	add_to(&sum->total_ns, part->total_ns);
	add_to(&sum->estimate_ns, part->estimate_ns);
	add_to(&sum->sampled_ns, part->sampled_ns);
	add_to(&sum->open_calls, part->open_calls);
}

static void add_row(const struct merger *merger, struct snapshot_row *sum,
		    const struct snapshot_row *part)
{
	struct process_row *process_rows = &sum->by_process.items[merger->first_process];
	const struct execprof_row *row = &part->row;

	snapshot__add_row(merger->sum, sum, part);
	array__for_each(process_row, &part->by_process)
		add_process_row(process_rows++, process_row);
	if (!part->by_process.count)
		add_process_row(process_rows,
				&(struct process_row){
					row->calls, row->total_ns, row->settled.estimate_ns,
					row->settled.estimated, .sampled_ns = row->sampled_ns,
					.open_calls = row->open_calls });
}

static void add_listed(struct merger *merger)
{
	snapshot__for_each_row(entry, merger->part) {
		struct snapshot_row *sum = find_or_add_row(merger, entry);

		if (!sum)
			return;
		add_row(merger, sum, entry);
	}
}

/* A callee that only other parts list: this part has counted it in its requests' self time. */
static void add_unlisted(const struct merger *merger, const struct snapshot_row *callee)
{
	struct snapshot_row *sum = find_row(merger, callee);

	if (!sum)
		return;
	add_row(merger, sum, callee);
	array__for_each(entry, &merger->part->tables[EXECPROF_METHODS]) {
		struct snapshot_row *request = NULL;

		if (entry->is_request && entry->row.pipeline == callee->row.pipeline)
			request = find_row(merger, entry);
		if (request)
			request->row.self_ns = since(callee->lent_ns, request->row.self_ns);
	}
}

static void mark_if_omitted(const struct merger *merger, struct snapshot_row *entry)
{
	const struct execprof_snapshot *part = merger->part;

	if (snapshot__find(part, snapshot_row__name(entry)))
		return;
	for (size_t i = 0; i < MAX(part->processes.count, 1); i++) {
		if (part->processes.count ? !snapshot__may_omit_in(part, i, entry)
					  : !snapshot__may_omit(part, entry))
			continue;
		entry->by_process.items[merger->first_process + i].unknown = true;
		entry->row.coverage = coverage__worse(entry->row.coverage, "partial");
		snapshot__add_note(merger->sum, NOT_LISTED);
	}
}

/* Handles the rows that other parts list and this one does not. */
static void fill_gaps(struct merger *merger)
{
	array__for_each(callee, &merger->part->unlisted)
		add_unlisted(merger, callee);
	if (merger->part->knows_unlisted)
		return;
	snapshot__for_each_row(entry, merger->sum)
		mark_if_omitted(merger, entry);
}

static void for_each_part(struct merger *merger, const struct execprof_snapshot *const *parts,
			  size_t count, void (*visit)(struct merger *))
{
	merger->first_process = 0;
	for (size_t i = 0; i < count && !merger->sum->incomplete; i++) {
		merger->part = parts[i];
		visit(merger);
		merger->first_process += MAX(parts[i]->processes.count, 1);
	}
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
		if (part->calls)
			branch->settled = (!branch->calls || branch->settled) && part->settled;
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

static void merge_lists(struct merger *merger)
{
	struct execprof_snapshot *sum = merger->sum;
	const size_t requests = sum->slowest.count, threads = sum->threads.count;
	static const size_t lists[] = { LIST_AT(functions), LIST_AT(sites),   LIST_AT(compiles),
					LIST_AT(heaps),	    LIST_AT(funcs),   LIST_AT(programs),
					LIST_AT(slowest),   LIST_AT(threads), LIST_AT(kernels) };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const struct field *field = schema__list(lists[i]);

		append_list(sum, field, field__in(field, sum), field__in(field, merger->part));
	}
	for (size_t i = requests; i < sum->slowest.count; i++)
		sum->slowest.items[i].process += merger->first_process;
	for (size_t i = threads; i < sum->threads.count; i++)
		sum->threads.items[i].process += merger->first_process;
	array__for_each(group, &merger->part->groups)
		merge_group(merger, group);
	array__for_each(note, &merger->part->notes)
		snapshot__add_note(sum, *note);
	generation__merge(sum, merger->part);
	merge_tree(merger);
	stacks__merge(sum, &merger->stacks, merger->part);
}

/* --- The snapshot as a whole --- */

static void add_processes(struct merger *merger, const char *file)
{
	const struct field *field = schema__list(LIST_AT(processes));
	struct snapshot_process process = snapshot__as_process(merger->part);
	const struct records single = { (char *)&process, 1 };

	process.file = file;
	merger->first_process = merger->sum->processes.count;
	append_list(merger->sum, field, field__in(field, merger->sum),
		    merger->part->processes.count ? field__in(field, merger->part) : &single);
}

/* Keeps a text on which all parts agree. Where they differ, the sum gets `otherwise`. */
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

	agree(merger, &a->command, b->command, SEVERAL_COMMANDS);
	agree(merger, &a->python, b->python, NULL);
	agree(merger, &a->engine, b->engine, "mixed");
	agree(merger, &sum->host, part->host, NULL);
	agree(merger, &sum->host_id, part->host_id, NULL);
	agree(merger, &sum->note, part->note, NULL);
	if (first)
		sum->tsc_hz = part->tsc_hz;
	else if (!tsc_rates_agree(sum->tsc_hz, part->tsc_hz))
		sum->tsc_hz = 0;
	if (first || text__compare(part->started, sum->started) < 0)
		sum->started = snapshot__keep(sum, part->started);
	/* A process that saw no call has no tax, and takes none from the others. */
	if (b->total_ns && (!a->total_ns || b->framework_tax < 0))
		a->framework_tax = b->framework_tax;
	a->launch_blocking = (first || a->launch_blocking) && b->launch_blocking;
	a->duration_ns = MAX(a->duration_ns, b->duration_ns);
	sum->interval |= part->interval;
	sum->lacks_modules = (first || sum->lacks_modules) && part->lacks_modules;
	sum->lacks_functions = (first || sum->lacks_functions) && part->lacks_functions;
	sum->lacks_findings = (first || sum->lacks_findings) && part->lacks_findings;
	sum->lacks_generation = (first || sum->lacks_generation) && part->lacks_generation;
	sum->lacks_stacks = (first || sum->lacks_stacks) && part->lacks_stacks;
	sum->lacks_kernels = (first || sum->lacks_kernels) && part->lacks_kernels;
	sum->settled.estimated |= part->settled.estimated;
	schema__add(schema, sum, part);
}

static void note_overlap(struct execprof_snapshot *sum, const char *const *files, size_t index,
			 const struct overlap *overlap)
{
	char note[SNAPSHOT_TEXT_MAX] = "";

	if (overlap->is_lost)
		text__append(
			note, sizeof(note),
			"[partial] %s is left out, since %s has some of the same calls; its other calls are missing. Merge the reports that they were made of",
			files[index], files[overlap->other]);
	else
		text__append(note, sizeof(note), "%s is left out, since %s has the same calls",
			     files[index], files[overlap->other]);
	snapshot__add_note(sum, note);
}

static void merge_parts(struct execprof_snapshot *sum, const struct execprof_snapshot *const *parts,
			const char *const *files, size_t count, const struct overlap *overlaps)
{
	const struct execprof_snapshot **kept =
		snapshot__check(sum, calloc(count + 1, sizeof(*kept)));
	struct merger merger = { sum };
	size_t kept_count = 0;

	for (size_t i = 0; kept && i < count && !sum->incomplete; i++) {
		if (files && overlaps[i].left_out) {
			note_overlap(sum, files, i, &overlaps[i]);
			continue;
		}
		merger.part = kept[kept_count++] = parts[i];
		add_processes(&merger, files ? files[i] : NULL);
		merge_overview(&merger);
		merge_lists(&merger);
	}
	for_each_part(&merger, kept, kept_count, add_listed);
	for_each_part(&merger, kept, kept_count, fill_gaps);
	if (sum->lacks_samples && sum->functions.count)
		snapshot__add_note(sum, NOT_SAMPLED);
	map__clear(&merger.rows, free);
	map__clear(&merger.branches, free);
	map__clear(&merger.groups, free);
	map__clear(&merger.stacks, free);
	free((void *)kept);
}

struct execprof_snapshot *snapshot__merge(const struct execprof_snapshot *const *parts,
					  const char *const *files, size_t count)
{
	struct execprof_snapshot *sum = calloc(1, sizeof(*sum));
	struct overlap *overlaps = calloc(count + 1, sizeof(*overlaps));

	if (sum && overlaps && (!files || snapshot__find_overlaps(parts, count, overlaps))) {
		sum->overview.framework_tax = -1;
		merge_parts(sum, parts, files, count, overlaps);
		sum = snapshot__finish(sum);
	} else {
		free(sum);
		sum = NULL;
	}
	for (size_t i = 0; sum && i < count; i++) {
		if (overlaps[i].is_lost)
			snapshot__mark(sum, "partial");
	}
	free(overlaps);
	return sum;
}
