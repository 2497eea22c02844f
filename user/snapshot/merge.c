/* Adds up snapshots of ranks or hosts. merge_rows.c does their tables. */
#include "snapshot/snapshot.h"

#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/merge_rows.h"
#include "snapshot/overlap.h"
#include "snapshot/schema.h"

#define NOT_SAMPLED "some reports have no sampled functions, so that table is of the others alone"

struct merger {
	struct execprof_snapshot *sum;
	const struct execprof_snapshot *part;
	size_t first_process; /* the part's, among the sum's */
	struct map branches;
	struct map groups; /* their indexes, by their members */
};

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

	append(merger, offsetof(struct execprof_snapshot, functions));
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
	const struct field *field = schema__list(offsetof(struct execprof_snapshot, processes));
	struct snapshot_process process = snapshot__as_process(merger->part);
	const struct records single = { (char *)&process, 1 };

	process.file = file;
	merger->first_process = merger->sum->processes.count;
	append_list(merger->sum, field, field__in(field, merger->sum),
		    merger->part->processes.count ? field__in(field, merger->part) : &single);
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

	agree(merger, &a->command, b->command, SEVERAL_COMMANDS);
	agree(merger, &a->python, b->python, NULL);
	agree(merger, &a->engine, b->engine, "mixed");
	agree(merger, &sum->host, part->host, NULL);
	agree(merger, &sum->host_id, part->host_id, NULL);
	agree(merger, &sum->note, part->note, NULL);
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
	snapshot__merge_rows(sum, kept, kept_count);
	if (sum->lacks_samples && sum->functions.count)
		snapshot__add_note(sum, NOT_SAMPLED);
	map__clear(&merger.branches, free);
	map__clear(&merger.groups, free);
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
