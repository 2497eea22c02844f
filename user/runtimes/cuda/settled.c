#include "runtimes/cuda/settled.h"

#include <sys/param.h>

#include "base/clock.h"

/* Bounds that are no further apart than this share of their middle put it within 10%. */
#define NARROW 0.2
/* Settled time over the host's own. */
#define HOST_BOUND_MAX 1.2

bool finish__is_quiet(const struct finish *from, const struct finish *to)
{
	return from->operations == to->operations && !from->crowded;
}

/*
 * Where nothing is enqueued between two spans, the finish moves no further than the clock does. So
 * a run of such spans has a lower bound as a whole, even if none of them has one. The origin is the
 * finish at which the row's sum would have been 0, at the latest. `gap_ns` is negative to start a
 * new run.
 */
static void add_low(struct settled_bounds *bounds, int64_t gap_ns, uint64_t entry_ns,
		    uint64_t exit_ns)
{
	const int64_t own_ns = (int64_t)(MIN(entry_ns, INT64_MAX / 2) - bounds->low_ns);

	bounds->origin_ns = gap_ns < 0 ? own_ns : MIN(bounds->origin_ns + gap_ns, own_ns);
	bounds->low_ns = MAX((int64_t)bounds->low_ns, (int64_t)exit_ns - bounds->origin_ns);
}

void settled_bounds__add(struct settled_bounds *bounds, const struct finish *entry,
			 const struct finish *exit, uint64_t calls)
{
	const struct finish *before = &bounds->latest_exit;
	const bool follows = before->tid == entry->tid && entry->tid == exit->tid &&
			     before->time_ns <= entry->time_ns;
	const uint64_t top_ns = finish__is_quiet(entry, exit) ? exit->time_ns : exit->high_ns;
	const uint64_t low_ns = bounds->low_ns;
	int64_t gap_ns = -1;

	if (follows && finish__is_quiet(before, entry))
		gap_ns = (int64_t)(entry->time_ns - before->time_ns);
	add_low(bounds, gap_ns, entry->high_ns, exit->low_ns);
	/* Spans that follow each other cannot both have taken the same time. */
	bounds->covered_ns = MAX(follows ? bounds->covered_ns : 0, entry->low_ns);
	if (top_ns == FINISH_UNBOUNDED) {
		bounds->high_ns += bounds->low_ns - low_ns;
		bounds->unbounded_calls++;
	} else {
		bounds->high_ns += since(bounds->covered_ns, top_ns);
		bounds->covered_ns = MAX(bounds->covered_ns, top_ns);
	}
	bounds->calls += calls;
	bounds->latest_exit = *exit;
}

void settled__add_exact(struct settled *settled, uint64_t ns, uint64_t calls)
{
	settled->bounds.calls += calls;
	settled->bounds.low_ns += ns;
	settled->bounds.high_ns += ns;
	settled->bounds.latest_exit.tid = 0;
	settled->estimate.calls += calls;
	settled->estimate.time.ns += (double)ns;
}

void settled__doubt(struct settled *settled, uint64_t since_ns)
{
	if (settled->ended_ns < since_ns)
		return;
	settled->doubted = true;
	settled->bounds.low_ns = settled->bounds.latest_exit.tid = 0;
}

static bool are_close(uint64_t low_ns, uint64_t high_ns, uint64_t calls)
{
	return (double)(high_ns - low_ns) <= NARROW * (double)(low_ns + high_ns) / 2 ||
	       high_ns - low_ns <= 2 * GPU_TOLERANCE_NS * calls;
}

const char *settled__status(uint64_t low_ns, uint64_t high_ns, uint64_t calls)
{
	if (low_ns == high_ns)
		return "exact";
	return are_close(low_ns, high_ns, calls) ? "bounded" : "unresolved";
}

void settled__confine(struct execprof_row *row)
{
	struct execprof_settled *settled = &row->settled;
	const uint64_t high_ns = settled->unbounded ? UINT64_MAX : settled->high_ns;
	const uint64_t ns = MIN(MAX(settled->estimate_ns, settled->low_ns), high_ns);

	settled->estimate_ns = settled->estimated ? ns : 0;
	row->settled_error_ns = MIN(row->settled_error_ns, MAX(ns - settled->low_ns, high_ns - ns));
}

/* Calls that nothing has waited for are taken to be like the others, and may be wholly unlike. */
static void report_estimate(const struct settled *settled, struct execprof_row *row)
{
	const struct settled_estimate *sum = &settled->estimate;
	const double ns = MAX(sum->time.ns, 0);
	const double rest_ns =
		ns * (double)since(sum->calls, row->calls) / (double)MAX(sum->calls, 1);

	row->settled.estimated = sum->calls || !row->settled.unbounded;
	if (!row->settled.estimated)
		return;
	row->settled.estimate_ns = (uint64_t)(ns + rest_ns);
	row->settled_error_ns = (uint64_t)(estimate__error(&sum->time) + ESTIMATE_ERROR_MIN * ns +
					   sum->doubt_ns + rest_ns) +
				GPU_TOLERANCE_NS;
	if (!sum->calls || settled->doubted)
		row->settled_error_ns = MAX(row->settled.estimate_ns, row->settled.high_ns);
	settled__confine(row);
}

/* A row that mostly waits for the work of others is bound by neither. */
static const char *verdict(const struct settled *settled, const struct execprof_row *row,
			   uint64_t stall_ns)
{
	const uint64_t wait_ns = since(stall_ns, row->cuda_wait_ns);
	const uint64_t host_ns = since(wait_ns, row->total_ns);
	const double limit_ns = HOST_BOUND_MAX * (double)host_ns;
	const uint64_t ns = row->settled.estimate_ns, error_ns = row->settled_error_ns;
	uint64_t high_ns = row->settled.unbounded ? UINT64_MAX : row->settled.high_ns;

	if (!row->calls || settled->doubted)
		return "unknown";
	if (settled->enqueued && 2 * MAX(ns, row->settled.low_ns) >= wait_ns &&
	    (double)MAX(row->settled.low_ns, since(error_ns, ns)) > limit_ns)
		return "gpu";
	if (row->settled.estimated)
		high_ns = MIN(high_ns, ns + error_ns);
	if (wait_ns <= host_ns && (!settled->enqueued || (double)high_ns <= limit_ns))
		return "host";
	return "unknown";
}

void settled__report(const struct settled *settled, uint64_t stall_ns, bool lossy,
		     struct execprof_row *row)
{
	const struct settled_bounds *bounds =
		settled->pending ? &settled->preview : &settled->bounds;
	const uint64_t low_ns = bounds->low_ns, high_ns = MAX(bounds->high_ns, low_ns);
	const uint64_t bounded_calls = since(bounds->unbounded_calls, bounds->calls);
	const bool unsure = lossy || settled->doubted || settled->bounds.unbounded_calls;
	struct execprof_settled *out = &row->settled;

	*out = (struct execprof_settled){
		.low_ns = low_ns,
		.high_ns = high_ns,
		.unbounded = unsure || bounded_calls < row->calls,
	};
	out->pending = out->unbounded && !unsure && are_close(low_ns, high_ns, bounded_calls);
	out->status =
		out->unbounded ? "unresolved" : settled__status(low_ns, high_ns, bounded_calls);
	report_estimate(settled, row);
	row->bound_by = verdict(settled, row, stall_ns);
}
