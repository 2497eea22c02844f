/*
 * Compares sampled functions. They have no calls to divide by, so their self time is taken per
 * request; or, where a report has no requests, per second of sampled time.
 */
#include "snapshot/diff.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/numbers.h"

#define SHARE_MIN 0.01 /* of the sampled time, in either report */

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
	struct pair *pair;

	if (index)
		return &pairs->list.items[*index];
	pair = array__add(&pairs->list);
	index = pair ? map__add(&pairs->known, key, size, sizeof(*index)) : NULL;
	if (!index)
		return NULL;
	*index = pairs->list.count - 1;
	pair->function = function;
	return pair;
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
	change.verdict = change__verdict(&change);
	return change;
}

bool diff__compare_functions(struct diff *diff)
{
	struct pairs pairs = { 0 };
	bool whole = add_side(&pairs, diff->b, 1) && add_side(&pairs, diff->a, 0);

	array__for_each(pair, &pairs.list) {
		struct change *change;

		if (ratio(pair->self_ns[0], diff->a->overview.sampled_ns) < SHARE_MIN &&
		    ratio(pair->self_ns[1], diff->b->overview.sampled_ns) < SHARE_MIN)
			continue;
		change = array__add(&diff->functions);
		if (change)
			*change = change_of(diff, pair);
		whole &= change != NULL;
	}
	array__sort(&diff->functions, change__by_self_change);
	array__free(&pairs.list);
	map__clear(&pairs.known, free);
	return whole;
}
