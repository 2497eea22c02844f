#include "snapshot/merge_rows.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/numbers.h"

#define NOT_LISTED                                                                                 \
	"[partial] some rows are not listed in every report that may have run them, and lack those calls"

struct merger {
	struct execprof_snapshot *sum;
	struct map rows; /* their indexes, by row_name */
	const struct execprof_snapshot *part;
	size_t first_process; /* the part's, among the sum's */
};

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

static void add_portion(struct portion *sum, const struct portion *part)
{
	sum->estimated = (!sum->calls || sum->estimated) && part->estimated;
	sum->unknown |= part->unknown;
	add_to(&sum->calls, part->calls);
	add_to(&sum->total_ns, part->total_ns);
	add_to(&sum->estimate_ns, part->estimate_ns);
	add_to(&sum->sampled_ns, part->sampled_ns);
}

static void add_row(const struct merger *merger, struct snapshot_row *sum,
		    const struct snapshot_row *part)
{
	struct portion *portions = &sum->by_process.items[merger->first_process];
	const struct execprof_row *row = &part->row;

	snapshot__add_row(merger->sum, sum, part);
	array__for_each(portion, &part->by_process)
		add_portion(portions++, portion);
	if (!part->by_process.count)
		add_portion(portions,
			    &(struct portion){ row->calls, row->total_ns, row->settled.estimate_ns,
					       row->settled.estimated,
					       .sampled_ns = row->sampled_ns });
}

static void add_listed(struct merger *merger)
{
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &merger->part->tables[table]) {
			struct snapshot_row *sum = find_or_add_row(merger, entry);

			if (!sum)
				return;
			add_row(merger, sum, entry);
		}
	}
}

/* A callee that another process lists takes its self time back from this one's requests. */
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

	if (!snapshot__may_omit(part, entry) || snapshot__find(part, snapshot_row__name(entry)))
		return;
	for (size_t i = 0; i < MAX(part->processes.count, 1); i++)
		entry->by_process.items[merger->first_process + i].unknown = true;
	entry->row.coverage = coverage__worse(entry->row.coverage, "partial");
	snapshot__add_note(merger->sum, NOT_LISTED);
}

/* For the rows that other parts list, and this one does not. */
static void fill_gaps(struct merger *merger)
{
	array__for_each(callee, &merger->part->unlisted)
		add_unlisted(merger, callee);
	for (int table = 0; table < TABLES && !merger->part->knows_unlisted; table++) {
		array__for_each(entry, &merger->sum->tables[table])
			mark_if_omitted(merger, entry);
	}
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

void snapshot__merge_rows(struct execprof_snapshot *sum,
			  const struct execprof_snapshot *const *parts, size_t count)
{
	struct merger merger = { sum };

	for_each_part(&merger, parts, count, add_listed);
	for_each_part(&merger, parts, count, fill_gaps);
	map__clear(&merger.rows, free);
}
