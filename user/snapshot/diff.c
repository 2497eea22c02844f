/*
 * Compares run A with run B. Rows are matched by name, and compared by their average call: by its
 * settled time if both have an estimate of that, and otherwise by its host time.
 *
 * Each change comes with a spread, the change that chance alone could explain. For a row, that is
 * Welch's 95% interval from the two histograms, widened by the error of any estimate. A change
 * within its spread is "same". A stage fails --fail-above only if it has slowed by more than both
 * the limit and its spread.
 *
 * Sampled functions have no calls to divide by. Their self time is taken per request or, where a
 * report has no requests, per second of sampled time. Their spread is the counting error of their
 * samples, and they never fail.
 */
#include "snapshot/diff.h"

#include <math.h>
#include <sys/param.h>

#include "base/numbers.h"

#define GATED_SHARE_MIN 0.01	/* smaller rows swing widely, and decide nothing */
#define LAYER_SHARE_MIN 0.5	/* of a stage's change, for a module in it to be the culprit */
#define ESTIMATE_ERROR 0.1	/* of a settled time, in a report that does not state it */
#define FUNCTION_SHARE_MIN 0.01 /* of the sampled time, in either report */

#define RECORD struct change
static const struct field change_fields[] = {
	NAME_OF_ROW,
	{ "coverage", FIELD_TEXT, AT(coverage) },
	{ "measure", FIELD_TEXT, AT(measure) },
	{ "a_calls", FIELD_NUMBER, AT(a.calls), NULL_UNLESS, .flag = AT(a.counted) },
	{ "b_calls", FIELD_NUMBER, AT(b.calls), NULL_UNLESS, .flag = AT(b.counted) },
	{ "a_avg_ns", FIELD_NUMBER, AT(a.avg_ns), NULL_UNLESS, .flag = AT(a.timed) },
	{ "b_avg_ns", FIELD_NUMBER, AT(b.avg_ns), NULL_UNLESS, .flag = AT(b.timed) },
	{ "change", FIELD_FRACTION, AT(change), NULL_UNLESS, .flag = AT(compared) },
	{ "spread", FIELD_FRACTION, AT(spread), OR_NULL },
	{ "verdict", FIELD_TEXT, AT(verdict) },
	{ "fails", FIELD_FLAG, AT(fails) },
	{ "module", FIELD_TEXT, AT(module), OR_NULL },
	{ "culprit", FIELD_FLAG, AT(is_culprit) },
	{ NULL },
};
#undef RECORD

#define RECORD struct diff
const struct field schema_diff[] = {
	{ "changes", LIST(changes, 0, change_fields) },
	{ "functions", LIST(functions, 0, change_fields) },
	{ "fail_above", FIELD_FRACTION, AT(limit), OR_NULL },
	{ "failures", FIELD_NUMBER, AT(failures) },
	{ NULL },
};
#undef RECORD

/* Student's t for 95% on both sides. From 4 degrees of freedom, the series is within 2%. */
static double student_t(double freedom)
{
	static const double few[] = { 12.706, 4.303, 3.182 };

	if (freedom < 4)
		return few[(int)MAX(freedom, 1) - 1];
	return NORMAL_95 + 2.372 / freedom + 2.823 / (freedom * freedom);
}

/* The variance of the row's average, or -1. Under recursion, the histogram's mean is too high. */
static double variance_of(const struct snapshot_row *entry)
{
	const struct histogram *durations = entry->durations;
	double scale;

	if (!durations || durations->count < 2)
		return -1;
	scale = ratio(row__counted_ns(&entry->row), durations->sum);
	return scale * scale * histogram__variance(durations) / (double)durations->count;
}

/* Half of Welch's 95% interval for the difference of two averages; negative if unknown. */
static double welch_margin_ns(const struct snapshot_row *a, const struct snapshot_row *b)
{
	const double of_a = variance_of(a), of_b = variance_of(b), both = of_a + of_b;

	if (of_a < 0 || of_b < 0)
		return -1;
	if (both == 0)
		return 0;
	return sqrt(both) * student_t(both * both /
				      (of_a * of_a / (double)(a->row.calls - 1) +
				       of_b * of_b / (double)(b->row.calls - 1)));
}

/* How far a call's estimated settled time may be from the truth. */
static double settled_error_ns(const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;

	if (!entry->lacks_settled_error)
		return ratio(row->settled_error_ns, row->calls);
	if (!row->settled.unbounded && row->settled.low_ns == row->settled.high_ns)
		return 0;
	return ESTIMATE_ERROR * ratio(row->settled.estimate_ns, row->calls);
}

static uint64_t time_of(const struct snapshot_row *entry, bool settled)
{
	return settled ? entry->row.settled.estimate_ns : row__counted_ns(&entry->row);
}

static struct side side_of(const struct snapshot_row *entry, bool settled, bool counted)
{
	const uint64_t calls = entry ? entry->row.calls : 0;

	return (struct side){ calls, calls ? time_of(entry, settled) / calls : 0, calls, counted };
}

static const char *verdict_of(const struct change *change)
{
	if (change->spread < 0)
		return "unsure";
	if (fabs(change->change) <= change->spread)
		return "same";
	return change->change > 0 ? "slower" : "faster";
}

int change__by_self_change(const void *first, const void *second)
{
	const struct change *a = first, *b = second;

	return COMPARE(fabs(b->self_change_ns), fabs(a->self_change_ns))
		       ?: strcmp(a->row.name, b->row.name);
}

static void judge(const struct diff *diff, struct change *change, const struct snapshot_row *a,
		  const struct snapshot_row *b, bool settled)
{
	const double before_ns = MAX(ratio(time_of(a, settled), a->row.calls), 1);
	double spread_ns = welch_margin_ns(a, b);

	if (settled && spread_ns >= 0)
		spread_ns += hypot(settled_error_ns(a), settled_error_ns(b));
	change->change = MAX(ratio(time_of(b, settled), b->row.calls), 1) / before_ns - 1;
	change->spread = spread_ns < 0 ? -1 : spread_ns / before_ns;
	change->verdict = verdict_of(change);
	change->fails = diff->limit >= 0 && change->change > MAX(diff->limit, change->spread) &&
			snapshot_row__is_stage(b) &&
			ratio(time_of(b, settled), diff->b->settled.total_ns) >= GATED_SHARE_MIN;
}

/* The change in self time, scaled to B's number of calls. Either row may be NULL. */
static double self_change_of(const struct snapshot_row *a, const struct snapshot_row *b)
{
	const double before_ns = a ? (double)snapshot_row__settled_self_ns(a) : 0;
	const double after_ns = b ? (double)snapshot_row__settled_self_ns(b) : 0;

	if (a && b && a->row.calls && b->row.calls)
		return after_ns - before_ns * ratio(b->row.calls, a->row.calls);
	return after_ns - before_ns;
}

static const char *verdict_of_one_side(const struct change *change)
{
	if (change->a.timed)
		return change->b.counted ? "gone" : NOT_LISTED_IN_B;
	return change->a.counted ? "new" : NOT_LISTED_IN_A;
}

/* Either row may be NULL. */
static bool add_change(struct diff *diff, const struct snapshot_row *a,
		       const struct snapshot_row *b)
{
	const struct snapshot_row *any = b ?: a;
	const bool in_a = a && a->row.calls, in_b = b && b->row.calls;
	const bool settled =
		(!in_a || a->row.settled.estimated) && (!in_b || b->row.settled.estimated);
	struct change *change;

	if (!in_a && !in_b)
		return true;
	change = array__add(&diff->changes);
	if (!change)
		return false;
	*change = (struct change){
		.row = snapshot_row__name(any),
		.coverage = coverage__worse(a ? a->row.coverage : NULL, any->row.coverage),
		.measure = settled ? "settled" : "host",
		.a = side_of(a, settled, a || !snapshot__may_omit(diff->a, any)),
		.b = side_of(b, settled, b || !snapshot__may_omit(diff->b, any)),
		.compared = in_a && in_b,
		.spread = -1,
		.self_change_ns = self_change_of(a, b),
	};
	if (in_a && in_b)
		judge(diff, change, a, b, settled);
	else
		change->verdict = verdict_of_one_side(change);
	diff->compared += change->compared;
	diff->failures += change->fails;
	return true;
}

/*
 * The change in the row's own time over all calls, or 0 if chance could explain it. Under CUDA the
 * host's own time mostly shows where it waits, so only components count, by their settled time.
 */
static double own_change_ns(const struct change *change, bool by_settled_time)
{
	const double all_ns = (double)change->a.avg_ns * (double)change->b.calls;
	const double ns = by_settled_time ? change->change * all_ns : change->self_change_ns;

	if (change->spread < 0 || change->row.table == EXECPROF_CUDA ||
	    (by_settled_time && change->row.table != EXECPROF_COMPONENTS))
		return 0;
	return fabs(ns) > change->spread * all_ns && fabs(change->change) > change->spread ? ns : 0;
}

/* A stage's own time includes its modules', so a module that accounts for much of it comes first.
 */
static void find_culprit(struct diff *diff)
{
	struct change *most[2] = { NULL }; /* of stages, and of modules */
	double most_ns[2] = { 0 };
	bool by_settled_time = false;
	int which;

	array__for_each(change, &diff->changes)
		by_settled_time |= change->compared && !strcmp(change->measure, "settled");
	array__for_each(change, &diff->changes) {
		const double ns = fabs(own_change_ns(change, by_settled_time));

		which = change->row.table == EXECPROF_MODULES;
		if (ns > most_ns[which]) {
			most[which] = change;
			most_ns[which] = ns;
		}
	}
	which = most_ns[1] >= LAYER_SHARE_MIN * most_ns[0];
	if (most[which] && most_ns[which] >= GATED_SHARE_MIN * (double)diff->b->overview.total_ns)
		most[which]->is_culprit = true;
}

/* --- Sampled functions --- */

/* A function in both reports. Its file and line are left out, since an edit moves them. */
struct pair {
	const struct execprof_function *function;
	uint64_t self_ns[2];
};

struct pairs {
	ARRAY(struct pair) list;
	struct map known; /* their indexes, by name and module */
};

/* NULL when out of memory. */
static struct pair *pair_of(struct pairs *pairs, const struct execprof_function *function)
{
	char key[2 * SNAPSHOT_TEXT_MAX];
	const int size =
		snprintf(key, sizeof(key), "%s\n%s", function->name, function->module ?: "");
	size_t *index = map__get(&pairs->known, key, size);

	if (!index) {
		struct pair *pair = array__add(&pairs->list);

		if (!pair || !(index = map__add(&pairs->known, key, size, sizeof(*index))))
			return NULL;
		*index = pairs->list.count - 1;
		pair->function = function;
	}
	return &pairs->list.items[*index];
}

static bool add_side(struct pairs *pairs, const struct execprof_snapshot *snapshot, int side)
{
	array__for_each(function, &snapshot->functions) {
		struct pair *pair = pair_of(pairs, function);

		if (!pair)
			return false;
		add_to(&pair->self_ns[side], function->self_ns);
	}
	return true;
}

struct estimate {
	double ns;
	double error_ns; /* at 95% */
};

static struct estimate estimate(const struct execprof_snapshot *snapshot, uint64_t self_ns,
				bool per_request)
{
	const struct execprof_overview *overview = &snapshot->overview;
	const double sample_ns = ratio(overview->sampled_ns, overview->samples);
	const double scale =
		per_request ? ratio(1, snapshot->requests) : ratio(NS_PER_S, overview->sampled_ns);

	return (struct estimate){ MIN(scale * (double)self_ns, 0x1p62),
				  scale * NORMAL_95 * sqrt((double)self_ns * sample_ns) };
}

static struct change change_of(const struct diff *diff, const struct pair *pair)
{
	const bool per_request = diff->a->requests && diff->b->requests;
	const struct estimate a = estimate(diff->a, pair->self_ns[0], per_request);
	const struct estimate b = estimate(diff->b, pair->self_ns[1], per_request);
	struct change change = {
		.row = { pair->function->name, NULL, TABLE_FUNCTIONS },
		.module = pair->function->module,
		.coverage = "sampled",
		.measure = per_request ? "request" : "second",
		.a = { .avg_ns = (uint64_t)a.ns, .timed = a.ns >= 1 },
		.b = { .avg_ns = (uint64_t)b.ns, .timed = b.ns >= 1 },
		.compared = a.ns >= 1 && b.ns >= 1,
		.spread = -1,
		.verdict = a.ns >= 1 ? NOT_LISTED_IN_B : NOT_LISTED_IN_A,
		.self_change_ns = b.ns - a.ns,
	};

	if (!change.compared)
		return change;
	change.change = b.ns / a.ns - 1;
	change.spread = MIN(hypot(a.error_ns, b.error_ns) / a.ns, 0x1p62);
	change.verdict = verdict_of(&change);
	return change;
}

static bool compare_functions(struct diff *diff)
{
	struct pairs pairs = { 0 };
	bool ok = add_side(&pairs, diff->b, 1) && add_side(&pairs, diff->a, 0);

	array__for_each(pair, &pairs.list) {
		struct change *change;

		if (ratio(pair->self_ns[0], diff->a->overview.sampled_ns) < FUNCTION_SHARE_MIN &&
		    ratio(pair->self_ns[1], diff->b->overview.sampled_ns) < FUNCTION_SHARE_MIN)
			continue;
		change = array__add(&diff->functions);
		if (change)
			*change = change_of(diff, pair);
		ok &= change != NULL;
	}
	array__sort(&diff->functions, change__by_self_change);
	array__free(&pairs.list);
	map__clear(&pairs.known, free);
	return ok;
}

bool diff__compare(struct diff *diff)
{
	for (int table = 0; table < TABLES; table++) {
		array__for_each(b, &diff->b->tables[table]) {
			if (!add_change(diff, snapshot__find(diff->a, snapshot_row__name(b)), b))
				return false;
		}
		array__for_each(a, &diff->a->tables[table]) {
			if (!snapshot__find(diff->b, snapshot_row__name(a)) &&
			    !add_change(diff, a, NULL))
				return false;
		}
	}
	find_culprit(diff);
	return compare_functions(diff);
}

void diff__free(struct diff *diff)
{
	array__free(&diff->changes);
	array__free(&diff->functions);
}
