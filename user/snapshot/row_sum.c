/* Adds rows up: one stage in several processes, or sibling modules. */
#include "snapshot/snapshot.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/schema.h"

static bool is_resolved(const struct execprof_settled *settled)
{
	return settled->status && strcmp(settled->status, "unresolved") != 0;
}

/* Must run before the numbers are added. Calls without a settled time leave the sum unbounded. */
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

/* Must run before the numbers are added. snapshot__finish() recomputes the percentiles. */
static void merge_durations(struct execprof_snapshot *snapshot, struct snapshot_row *sum,
			    const struct snapshot_row *part)
{
	struct execprof_row *row = &sum->row;

	if (!part->row.calls)
		return;
	sum->durations = snapshot__add_durations(snapshot, sum->durations, part->durations);
	row->min_ns = row->calls ? MIN(row->min_ns, part->row.min_ns) : part->row.min_ns;
	row->max_ns = MAX(row->max_ns, part->row.max_ns);
	row->p50_ns = row->p99_ns = 0;
	sum->first_ns = MAX(sum->first_ns, part->first_ns);
}

void snapshot__add_row(struct execprof_snapshot *snapshot, struct snapshot_row *sum,
		       const struct snapshot_row *part)
{
	sum->row.coverage =
		coverage__worse(sum->row.coverage, snapshot__keep(snapshot, part->row.coverage));
	if (!sum->file) {
		sum->file = snapshot__keep(snapshot, part->file);
		sum->line = part->line;
	}
	if (part->row.calls)
		sum->has_settled_self =
			(!sum->row.calls || sum->has_settled_self) && part->has_settled_self;
	merge_settled(snapshot, &sum->row, &part->row);
	merge_durations(snapshot, sum, part);
	sum->stalled.durations =
		snapshot__add_durations(snapshot, sum->stalled.durations, part->stalled.durations);
	schema__add(schema_row, sum, part);
	add_to(&sum->rank_ns, part->rank_ns);
}
