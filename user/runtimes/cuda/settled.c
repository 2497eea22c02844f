#include "runtimes/cuda/settled.h"

#include <sys/param.h>

#include "base/clock.h"

/* Bounds that are no further apart than this share of their middle put it within 10%. */
#define NARROW 0.2
#define DEPTHS_AGREE 0.1
#define EXAMPLES_MIN 4
#define FEW_ONE_IN 8
#define EXAMPLES_SPREAD_MAX 0.5 /* the standard deviation of their time a launch, over its mean */

/* Settled time over the host's own. */
#define HOST_BOUND_MAX 1.2
#define GPU_BOUND_MIN 1.5
#define GPU_BOUND_QUEUED_MIN 1.1

static uint64_t middle(uint64_t low, uint64_t high)
{
	return low + since(low, high) / 2;
}

static bool is_narrow(uint64_t low, uint64_t high)
{
	return (double)since(low, high) <= NARROW * (double)middle(low, high);
}

static uint64_t likely_high(const struct finish *finish)
{
	return finish->before_any_work ? finish->likely_low_ns : finish->likely_high_ns;
}

bool finish__is_quiet(const struct finish *from, const struct finish *to)
{
	return from->operations == to->operations && !from->crowded;
}

/*
 * Where nothing is enqueued between two calls, the finish moves no further than the clock does. So
 * a run of such calls has a floor as a whole, even if none of them has one. The origin is the
 * finish at which the row's sum would have been 0, at the latest. `gap_ns` is negative to start a
 * new run.
 */
static void add_low(struct settled_floor *floor, int64_t gap_ns, uint64_t entry_ns,
		    uint64_t exit_ns)
{
	const int64_t own_ns = (int64_t)(MIN(entry_ns, INT64_MAX / 2) - floor->low_ns);

	floor->origin_ns = gap_ns < 0 ? own_ns : MIN(floor->origin_ns + gap_ns, own_ns);
	floor->low_ns = MAX((int64_t)floor->low_ns, (int64_t)exit_ns - floor->origin_ns);
}

/* The finish if the queue is that deep, or 0. */
static uint64_t finish_at_depth(const struct finish *finish, int depth)
{
	if (since(finish->likely_low_ns, likely_high(finish)) <= 2 * GPU_TOLERANCE_NS)
		return middle(finish->likely_low_ns, likely_high(finish));
	return finish->queued_ns[depth];
}

static void add_example(struct settled_sums *sums, const uint64_t ns[QUEUE_DEPTHS], uint64_t weight,
			uint64_t calls)
{
	for (int depth = 0; depth < QUEUE_DEPTHS; depth++)
		sums->estimated_ns[depth] += ns[depth];
	sums->estimated_calls += calls;
	sums->estimated_weight += weight;
	sums->estimated_squares +=
		(double)ns[USUAL_DEPTH] * (double)ns[USUAL_DEPTH] / (double)weight;
}

static void add_estimate(struct settled_sums *sums, const struct finish *entry,
			 const struct finish *exit, uint64_t weight, uint64_t calls)
{
	const uint64_t top_ns =
		finish__is_quiet(entry, exit) ? exit->time_ns : exit->likely_high_ns;
	const uint64_t high_ns = since(entry->likely_low_ns, top_ns);
	const uint64_t low_ns = since(likely_high(entry), exit->likely_low_ns);
	const bool narrow = top_ns != FINISH_UNBOUNDED && is_narrow(low_ns, high_ns);
	uint64_t ns[QUEUE_DEPTHS];

	for (int depth = 0; depth < QUEUE_DEPTHS; depth++) {
		const uint64_t from = finish_at_depth(entry, depth);
		const uint64_t to = finish_at_depth(exit, depth);

		if (narrow)
			ns[depth] = middle(low_ns, high_ns);
		else if (from && to && (entry->queued_ns[depth] || exit->queued_ns[depth]))
			ns[depth] = since(from, to);
		else if (depth > USUAL_DEPTH) /* too few launches have followed to tell */
			ns[depth] = ns[USUAL_DEPTH];
		else
			return;
	}
	add_example(sums, ns, weight, calls);
	sums->queued_weight += narrow ? 0 : weight;
}

void settled_sums__add(struct settled_sums *sums, const struct finish *entry,
		       const struct finish *exit, uint64_t calls)
{
	const struct finish *before = &sums->latest_exit;
	const bool follows = before->tid == entry->tid && entry->tid == exit->tid &&
			     before->time_ns <= entry->time_ns;
	const int64_t gap_ns = follows && finish__is_quiet(before, entry)
				       ? (int64_t)(entry->time_ns - before->time_ns)
				       : -1;
	const uint64_t top_ns = finish__is_quiet(entry, exit) ? exit->time_ns : exit->high_ns;
	const uint64_t weight = exit->weight - entry->weight + 1, low_ns = sums->proven.low_ns;
	const bool bounded = top_ns != FINISH_UNBOUNDED;

	add_low(&sums->proven, gap_ns, entry->high_ns, exit->low_ns);
	add_low(&sums->likely, gap_ns, likely_high(entry), exit->likely_low_ns);
	add_estimate(sums, entry, exit, weight, calls);
	/* Calls that follow each other cannot both have taken the same stretch of time. */
	sums->covered_ns = MAX(follows ? sums->covered_ns : 0, entry->low_ns);
	sums->high_ns += bounded ? since(sums->covered_ns, top_ns) : sums->proven.low_ns - low_ns;
	sums->covered_ns = MAX(sums->covered_ns, bounded ? top_ns : 0);
	sums->guess_ns += since(entry->guess_ns, MIN(exit->guess_ns, top_ns));
	sums->unbounded_calls += !bounded;
	sums->weight += weight;
	sums->calls += calls;
	sums->latest_exit = *exit;
}

void settled__add_exact(struct settled *settled, uint64_t ns, uint64_t weight, uint64_t calls)
{
	struct settled_sums *sums = &settled->sums;

	sums->calls += calls;
	sums->proven.low_ns += ns;
	sums->likely.low_ns += ns;
	sums->high_ns += ns;
	sums->guess_ns += ns;
	sums->weight += weight + 1;
	add_example(sums, (uint64_t[QUEUE_DEPTHS]){ ns, ns, ns }, weight + 1, calls);
	sums->latest_exit.tid = 0;
}

void settled__doubt(struct settled *settled, uint64_t since_ns)
{
	if (settled->ended_ns < since_ns)
		return;
	settled->doubted = true;
	settled->sums.proven.low_ns = settled->sums.latest_exit.tid = 0;
}

static const struct settled_sums *sums_of(const struct settled *settled)
{
	return settled->pending ? &settled->preview : &settled->sums;
}

/* Whether the calls that have an estimate of their own may stand for all. */
static bool are_typical(const struct settled_sums *sums)
{
	const double ns = (double)sums->estimated_ns[USUAL_DEPTH];

	/* Where few are left, a warm-up among the others hardly matters. */
	if (FEW_ONE_IN * (sums->weight - sums->estimated_weight) <= sums->weight &&
	    FEW_ONE_IN * (sums->calls - sums->estimated_calls) <= sums->calls)
		return sums->calls;
	return sums->estimated_calls >= EXAMPLES_MIN &&
	       2 * sums->estimated_weight >= sums->weight &&
	       sums->estimated_squares * (double)sums->estimated_weight <=
		       (1 + EXAMPLES_SPREAD_MAX * EXAMPLES_SPREAD_MAX) * ns * ns;
}

/* One that changes with the depth of the queue is not worth giving. */
static bool estimate(const struct settled_sums *sums, uint64_t *ns)
{
	const uint64_t low_ns = sums->likely.low_ns, usual_ns = sums->estimated_ns[USUAL_DEPTH];

	*ns = middle(low_ns, sums->high_ns);
	if (!sums->unbounded_calls && is_narrow(low_ns, sums->high_ns))
		return true;
	if (!are_typical(sums))
		return false;
	for (int depth = 0; depth < QUEUE_DEPTHS; depth++) {
		const uint64_t other_ns = sums->estimated_ns[depth];

		if ((double)(MAX(other_ns, usual_ns) - MIN(other_ns, usual_ns)) >
		    DEPTHS_AGREE * (double)usual_ns)
			return false;
	}
	*ns = (uint64_t)((double)usual_ns * (double)sums->weight / (double)sums->estimated_weight);
	*ns = MAX(MIN(*ns, sums->unbounded_calls ? *ns : sums->high_ns), low_ns);
	return true;
}

static const char *verdict(const struct settled_sums *sums, const struct execprof_row *row,
			   uint64_t stall_ns)
{
	const struct execprof_settled *settled = &row->settled;
	const uint64_t wait_ns = since(stall_ns, row->cuda_wait_ns);
	const double busy = (double)since(wait_ns, row->total_ns);
	const double low = (double)(settled->estimated ? settled->estimate_ns : settled->low_ns);
	const double high = settled->estimated ? low : (double)settled->high_ns;
	const bool queued = settled->estimated && 2 * sums->queued_weight >= sums->weight;
	const bool enqueued = sums->weight > sums->calls;

	if (enqueued && low > (queued ? GPU_BOUND_QUEUED_MIN : GPU_BOUND_MIN) * busy)
		return "gpu";
	/* One that mostly waits for the work of others is bound by neither. */
	if ((double)wait_ns <= busy && (settled->estimated || !settled->unbounded) &&
	    (!enqueued || high <= HOST_BOUND_MAX * busy))
		return "host";
	return "unknown";
}

static bool are_close(uint64_t low_ns, uint64_t high_ns, uint64_t calls)
{
	return is_narrow(low_ns, high_ns) || high_ns - low_ns <= 2 * GPU_TOLERANCE_NS * calls;
}

const char *settled__status(uint64_t low_ns, uint64_t high_ns, uint64_t calls)
{
	if (low_ns == high_ns)
		return "exact";
	return are_close(low_ns, high_ns, calls) ? "bounded" : "unresolved";
}

void settled__report(const struct settled *settled, uint64_t stall_ns, bool lossy,
		     struct execprof_row *row)
{
	const struct settled_sums *sums = sums_of(settled);
	const uint64_t low_ns = sums->proven.low_ns, high_ns = MAX(sums->high_ns, low_ns);
	const uint64_t bounded_calls = sums->calls - MIN(sums->unbounded_calls, sums->calls);
	const bool unsure = lossy || settled->doubted || settled->sums.unbounded_calls;
	struct execprof_settled *out = &row->settled;

	*out = (struct execprof_settled){
		.low_ns = low_ns,
		.high_ns = high_ns,
		.unbounded = unsure || bounded_calls < row->calls,
	};
	out->pending = out->unbounded && !unsure && are_close(low_ns, high_ns, bounded_calls);
	out->status =
		out->unbounded ? "unresolved" : settled__status(low_ns, high_ns, bounded_calls);
	out->estimated =
		!settled->doubted && sums->calls == row->calls && estimate(sums, &out->estimate_ns);
	out->estimate_ns =
		out->estimated ? MIN(out->estimate_ns, out->unbounded ? UINT64_MAX : high_ns) : 0;
	row->bound_by = !row->calls || settled->doubted ? "unknown" : verdict(sums, row, stall_ns);
}

uint64_t settled__rank(const struct settled *settled)
{
	const struct settled_sums *sums = sums_of(settled);
	uint64_t ns;

	return estimate(sums, &ns) ? ns : MAX(sums->guess_ns, sums->likely.low_ns);
}
