#include "runtimes/cuda/costs.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define COSTS_MAX 32768
#define GOLDEN_RATIO 0x9e3779b97f4a7c15 /* spreads a number over 64 bits */

/*
 * The first guess for a kernel grows with its threads, but more slowly: a large grid mostly means
 * little work for each thread. Shared memory counts too, since it marks matrix products and
 * attention, whose threads do far more than those that add two numbers.
 */
#define USUAL_THREADS 1e6
#define USUAL_NS 10000
#define THREADS_MAX 3e7
#define POWER 0.6
#define POWER_DEVIATION 0.15
#define SHARED_BYTES_A_THREAD 16
#define GRAPH_NS 1e6
#define TRANSFER_NS 500

#define LAUNCH_VARIANCE 0.05 /* of the logarithm, from one launch to the next */
#define VARIANCE_MIN 0.0001
/*
 * A reading fixes the sum of its operations far better than any one factor, which variances without
 * covariances cannot say. So a factor also loses variance by its share of the reading. In a long
 * reading all of them do, so that the next puts what it finds on the kernels that are new.
 */
#define CONFIDENCE 0.9
#define LONG_READING 200     /* operations */
#define OUTLIER_DEVIATIONS 4 /* a reading that is further out teaches less than half as much */
#define DRAWN_VARIANCE_MAX 2
#define READING_NOISE_NS 100000 /* a fit that is shorter than this teaches little */
#define STEP_MAX 1		/* in the logarithm: a slope says little of what lies further off */

enum level {
	DEVICE,
	FUNCTION,
	SIZE,
	USE,
	LEVELS
};

/* How far out a first guess may be: the variance of its logarithm. */
static const double kernel_variances[LEVELS] = { 1, 0.7, 0.4, 0.2 };
static const double transfer_variances[LEVELS] = { 0, 0.1, 0.1, 0.01 };
/* Nothing tells what a new graph holds, so it takes whatever the others do not account for. */
static const double opaque_variances[LEVELS] = { 0, 1000, 0.01, 0.01 };

static const double bytes_a_ns[GPU_DIRECTIONS] = {
	[GPU_UNDIRECTED] = 100,
	[GPU_TO_DEVICE] = 15,
	[GPU_TO_HOST] = 15,
	[GPU_ON_DEVICE] = 1000,
};

/* The scenarios come in opposite pairs, and together stand for the standard normal distribution. */
static double normal(long scenario)
{
	static const double half[SCENARIOS / 2] = { .08, .24, .41, .59, .79, 1.03, 1.35, 1.97 };

	return scenario % 2 ? half[scenario / 2] : -half[scenario / 2];
}

/* Deals the pairs out in a random order, which is the same in every run. */
static void draw(struct cost_tree *costs, struct cost *cost, double variance)
{
	const double deviation = sqrt(MIN(variance, DRAWN_VARIANCE_MAX));

	for (long i = 0; i < SCENARIOS; i += 2) {
		const long other = 2 * (nrand48(costs->seed) % (i / 2 + 1));

		cost->log[i] = cost->log[other];
		cost->log[other] = (float)(deviation * normal(i + nrand48(costs->seed) % 2));
	}
	for (int i = 0; i < SCENARIOS; i += 2) {
		cost->log[i + 1] = -cost->log[i];
		cost->variance[i] = cost->variance[i + 1] = (float)variance;
	}
}

static double guess_ns(const struct gpu_call *call, int scenario)
{
	const double threads = (double)call->blocks * ((double)call->threads +
						       (double)call->bytes / SHARED_BYTES_A_THREAD);

	if (call->verb == GPU_LAUNCH_GRAPH)
		return GRAPH_NS;
	if (call->verb != GPU_LAUNCH)
		return TRANSFER_NS + (double)call->bytes / bytes_a_ns[call->direction];
	return USUAL_NS * pow(MIN(threads + 1, THREADS_MAX) / USUAL_THREADS,
			      POWER + POWER_DEVIATION * normal(scenario));
}

static const double *variances_of(const struct gpu_call *call)
{
	if (call->verb == GPU_LAUNCH)
		return kernel_variances;
	return call->verb == GPU_LAUNCH_GRAPH ? opaque_variances : transfer_variances;
}

static struct cost *add(struct cost_tree *costs, const struct gpu_call *call, const uint64_t *key,
			enum level level, struct cost *parent)
{
	struct cost *cost = map__add(&costs->all, key, (level + 1) * sizeof(*key), sizeof(*cost));

	if (!cost)
		return NULL;
	cost->parent = parent;
	draw(costs, cost, variances_of(call)[level]);
	if (level != SIZE)
		return cost;
	cost->guess_ns = (float)guess_ns(call, 0);
	for (int i = 0; i < SCENARIOS; i++)
		cost->log[i] += (float)log(guess_ns(call, i));
	return cost;
}

/* The key of a cost's parent is the start of its own. */
struct cost *cost_tree__find(struct cost_tree *costs, const struct gpu_call *call)
{
	uint64_t key[LEVELS] = {
		[DEVICE] = call->verb * GPU_DIRECTIONS + call->direction,
		[FUNCTION] = call->function,
		[SIZE] = call->blocks << 32 ^ call->threads << 20 ^ call->bytes,
		[USE] = (uintptr_t)call->row ^ costs->previous,
	};
	struct cost *cost = map__get(&costs->all, key, sizeof(key));

	costs->previous = (key[FUNCTION] + key[SIZE] * 31) * GOLDEN_RATIO;
	if (cost)
		return cost;
	/* Once the table is full, new operations of about one size share a cost. */
	if (map__count(&costs->all) >= COSTS_MAX) {
		key[FUNCTION] = key[USE] = 0;
		key[SIZE] = ilogb(guess_ns(call, 0));
	}
	for (enum level level = DEVICE; level < LEVELS; level++) {
		cost = map__get(&costs->all, key, (level + 1) * sizeof(*key))
			       ?: add(costs, call, key, level, cost);
		if (!cost)
			break;
	}
	return cost;
}

void cost_tree__free(struct cost_tree *costs)
{
	map__clear(&costs->all, free);
}

#define for_each_leaf(cost, fit)                                                                   \
	for (struct cost * (cost) = (fit)->leaves; (cost); (cost) = (cost)->leaf.next)
#define for_each_factor(factor, cost)                                                              \
	for (struct cost * (factor) = (cost); (factor); (factor) = (factor)->parent)

void fit__add(struct fit *fit, struct cost *cost)
{
	fit->count++;
	if (cost->leaf.count++)
		return;
	cost->leaf.next = fit->leaves;
	fit->leaves = cost;
}

void fit__begin(struct fit *fit)
{
	for_each_leaf(cost, fit)
	{
		float log_ns = 0;

		for_each_factor(factor, cost) log_ns += factor->log[fit->scenario];
		cost->leaf.ns = expf(MIN(MAX(log_ns, 0), 30));
		fit->begin_ns += cost->leaf.ns * (double)cost->leaf.count;
	}
}

/* Gives each factor its share of the leaves' weighted time, and returns that time. */
static double share_out(const struct fit *fit)
{
	double total_ns = 0;

	for_each_leaf(cost, fit) total_ns += cost->leaf.ns * cost->leaf.weight;
	for_each_leaf(cost, fit)
	{
		for_each_factor(factor, cost) factor->share +=
			cost->leaf.ns * cost->leaf.weight / total_ns;
	}
	return total_ns;
}

/* How far a step of 1 moves a leaf. As in a Kalman filter, each factor moves by its variance times
 * its share of the time. */
static double gain_of(const struct fit *fit, struct cost *cost)
{
	double gain = LAUNCH_VARIANCE * cost->share / (double)cost->leaf.count;

	for_each_factor(factor, cost) gain += factor->variance[fit->scenario] * factor->share;
	return gain;
}

void fit__step(struct fit *fit, double ns)
{
	double slope = 0, gain_max = 0, step;

	share_out(fit);
	for_each_leaf(cost, fit)
	{
		const double gain = gain_of(fit, cost);

		slope += gain * cost->leaf.ns * (double)cost->leaf.critical;
		gain_max = MAX(gain_max, gain);
	}
	step = copysign(MIN(fabs(ns / slope), STEP_MAX / gain_max), ns);
	for_each_leaf(cost, fit) cost->leaf.ns *= exp(step * gain_of(fit, cost));
	for_each_leaf(cost, fit)
	{
		for_each_factor(factor, cost)
		{
			factor->moved += step * factor->variance[fit->scenario] * factor->share;
			factor->share = 0; /* so that a parent moves only once */
		}
		cost->leaf.weight = cost->leaf.critical = 0;
	}
}

void fit__scale(struct fit *fit, double times)
{
	for_each_leaf(cost, fit)
	{
		cost->leaf.ns *= times;
		cost->moved += log(times);
	}
}

void fit__discard(struct fit *fit)
{
	for_each_leaf(cost, fit)
	{
		for_each_factor(factor, cost) factor->share = factor->moved = 0;
		cost->leaf = (struct leaf){ .next = cost->leaf.next };
	}
	*fit = (struct fit){ fit->scenario };
}

void fit__end(struct fit *fit, bool measured)
{
	const double length = MIN((double)fit->count / LONG_READING, 1);
	double variance = 0, noise, surprise, trust, end_ns;

	if (!fit->leaves)
		return;
	for_each_leaf(cost, fit) cost->leaf.weight = (double)cost->leaf.count;
	end_ns = share_out(fit);
	for_each_leaf(cost, fit) variance += gain_of(fit, cost) * cost->share;
	noise = READING_NOISE_NS / MAX(fit->begin_ns, end_ns);
	surprise = log(end_ns / fit->begin_ns) / OUTLIER_DEVIATIONS;
	trust = variance / (variance + noise * noise + surprise * surprise);
	for_each_leaf(cost, fit)
	{
		for_each_factor(factor, cost)
		{
			float *own = &factor->variance[fit->scenario];
			const double gain = *own * factor->share;
			const double left = (*own - trust * gain * gain / variance) *
					    (1 - CONFIDENCE * trust * MAX(factor->share, length));

			factor->log[fit->scenario] += (float)(trust * factor->moved);
			if (measured && gain > 0)
				*own = (float)MAX(left, VARIANCE_MIN);
			factor->share = factor->moved = 0; /* so that a parent changes only once */
		}
	}
	fit__discard(fit);
}
