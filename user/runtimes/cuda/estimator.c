#include "runtimes/cuda/estimator.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

#define RING_SIZE 32768
#define UNSOLVED_MAX (RING_SIZE - QUEUE_DEPTH_MAX - 1)

#define LEAST_NS 2000 /* that any operation takes, besides its cost */
#define STEPS_MAX 32
#define PRECISION_NS 5000
#define OVERFLOWS_MAX 4
#define MATCHED_DEPTHS 3
#define KEPT_UP_LOAD 0.6 /* a GPU that keeps up mostly does so with time to spare */
#define KEPT_UP 0.05	 /* of the queue: a GPU that is no further behind has kept up */

#define ROOM_NS 15000 /* how long after there is room a blocked launch returns, at most */
/* Readings that are closer than this would blame the wrong kernel, if the depth is a little off. */
#define READING_OPERATIONS_MIN 16

struct operation {
	struct cost *cost; /* NULL if its call has not succeeded, or was not seen */
	struct kernel *kernel;
	uint64_t ready_ns;	 /* when it could start */
	uint64_t running_ns;	 /* it had not ended by then */
	uint64_t blocked_ns;	 /* how long a full queue held up its call, until ready_ns */
	uint64_t delay_ns;	 /* how long that call was without a processor besides */
	float lag_ns[SCENARIOS]; /* from ready_ns to its end */
};

/* When an operation ended. */
struct reading {
	uint64_t number;
	uint64_t low_ns, high_ns;
};

static struct operation *at(const struct estimator *estimator, uint64_t number)
{
	return &estimator->ring[number % RING_SIZE];
}

static bool is_unsolved(const struct estimator *estimator, uint64_t number)
{
	return number > estimator->solved && number <= estimator->last;
}

bool estimator__add(struct estimator *estimator, uint64_t number, uint64_t now_ns)
{
	estimator->ring = estimator->ring ?: calloc(RING_SIZE, sizeof(*estimator->ring));
	if (!estimator->ring)
		return false;
	estimator->last = number;
	*at(estimator, number) = (struct operation){ .ready_ns = now_ns };
	return true;
}

void estimator__accept(struct estimator *estimator, const struct gpu_call *call, uint64_t ready_ns,
		       struct kernel *kernel)
{
	if (is_unsolved(estimator, call->work.operation))
		*at(estimator, call->work.operation) = (struct operation){
			.cost = cost_tree__find(&estimator->costs, call),
			.kernel = kernel,
			.ready_ns = ready_ns,
		};
}

bool estimator__check_queue(struct estimator *estimator, const struct gpu_call *call)
{
	struct operation *operation = at(estimator, call->work.operation);
	enum queue_wait wait;

	if (!is_unsolved(estimator, call->work.operation) || !operation->cost)
		return false;
	wait = queue__accept(&estimator->queue, call, cost__function(operation->cost));
	if (wait == QUEUE_BLOCKED) {
		operation->ready_ns = call->end_ns;
		operation->blocked_ns = since(call->begin_ns + call->delay_ns, call->end_ns);
		operation->delay_ns = call->delay_ns;
		estimator->blocked++;
	}
	return wait != QUEUE_NO_WAIT;
}

void estimator__was_running(struct estimator *estimator, uint64_t number, uint64_t ns)
{
	if (is_unsolved(estimator, number))
		at(estimator, number)->running_ns = MAX(at(estimator, number)->running_ns, ns);
}

/* Runs the recurrence, and returns when the reading's operation ends. */
static double run(const struct estimator *estimator, int index, const struct reading *reading)
{
	const struct scenario *scenario = &estimator->scenarios[index];
	double end_ns = scenario->end_ns;

	for (uint64_t number = scenario->solved + 1; number <= reading->number; number++) {
		struct operation *operation = at(estimator, number);
		const double ready_ns = (double)operation->ready_ns;

		if (operation->cost)
			end_ns = MAX(end_ns, ready_ns) + LEAST_NS + operation->cost->leaf.ns;
		operation->lag_ns[index] =
			(float)(MIN(end_ns, (double)reading->high_ns) - ready_ns);
	}
	return end_ns;
}

/* The longer the GPU is idle after an operation, the less that can account for a late end. */
static void weigh(const struct estimator *estimator, int index, uint64_t last, double miss_ns)
{
	double idle_ns = 0, next_ready_ns = 0;

	for (uint64_t number = last; number > estimator->scenarios[index].solved; number--) {
		const struct operation *operation = at(estimator, number);
		const double ready_ns = (double)operation->ready_ns;
		double weight;

		if (!operation->cost)
			continue;
		idle_ns += MAX(next_ready_ns - ready_ns - operation->lag_ns[index], 0);
		weight = miss_ns / (miss_ns + idle_ns);
		operation->cost->leaf.weight += weight * weight;
		operation->cost->leaf.critical += idle_ns == 0;
		next_ready_ns = ready_ns;
	}
}

/*
 * A guess that is outside a reading moves to its nearer end. One that is far outside says nothing
 * of where in the reading the truth lies, and so the scenarios spread over it.
 */
static double choose_goal(const struct reading *reading, int index, double guess_ns)
{
	const double low_ns = (double)reading->low_ns, high_ns = (double)reading->high_ns;
	const double nearest_ns = MIN(MAX(guess_ns, low_ns), high_ns);

	if (low_ns >= high_ns || fabs(guess_ns - nearest_ns) <= high_ns - low_ns)
		return nearest_ns;
	return low_ns + (high_ns - low_ns) * (index + 0.5) / SCENARIOS;
}

/* Changes the fit's costs until they agree with a reading, by Newton's method. Returns the end. */
static double converge(struct estimator *estimator, struct fit *fit, struct reading *reading)
{
	const int index = fit->scenario;
	double end_ns, goal_ns;

	for (uint64_t number = estimator->scenarios[index].solved + 1; number <= reading->number;
	     number++) {
		const struct operation *operation = at(estimator, number);

		reading->low_ns = MAX(reading->low_ns, operation->running_ns);
		if (operation->cost)
			fit__add(fit, operation->cost);
	}
	fit__begin(fit);
	end_ns = run(estimator, index, reading);
	goal_ns = choose_goal(reading, index, end_ns);
	for (int i = 0; fit->leaves && i < STEPS_MAX && fabs(goal_ns - end_ns) > PRECISION_NS;
	     i++) {
		const double before_ns = end_ns;

		weigh(estimator, index, reading->number, fabs(goal_ns - end_ns));
		fit__step(fit, goal_ns - end_ns);
		end_ns = run(estimator, index, reading);
		/* Costs have shrunk to nothing, and the goal is still out of reach. */
		if (end_ns > goal_ns && fabs(before_ns - end_ns) < LEAST_NS)
			break;
	}
	return goal_ns;
}

/* `measured`: the reading was more than an upper limit. */
static void keep(struct estimator *estimator, struct fit *fit, uint64_t number, double end_ns,
		 bool measured)
{
	struct operation *last = at(estimator, number);

	fit__end(fit, measured);
	last->lag_ns[fit->scenario] = (float)(end_ns - (double)last->ready_ns);
	estimator->scenarios[fit->scenario].solved = number;
	estimator->scenarios[fit->scenario].end_ns = end_ns;
}

/* Makes one scenario agree with a reading. */
static void solve(struct estimator *estimator, int index, struct reading reading)
{
	struct fit fit = { .scenario = index };
	const double end_ns = converge(estimator, &fit, &reading);

	keep(estimator, &fit, reading.number, end_ns, reading.low_ns);
}

/*
 * A launch that did not block shows that the operation one depth earlier had ended. Where a fit has
 * one end later than that, this gives a reading for it: as much earlier as it was too late, since
 * a queue is seldom just short of full. Nor does a GPU often match the host's pace so well that the
 * queue neither fills nor empties for long. The number is 0 if the fit has neither fault.
 */
static struct reading find_overflow(const struct estimator *estimator, int index, uint64_t last)
{
	const struct scenario *scenario = &estimator->scenarios[index];
	uint64_t idle = scenario->solved; /* the latest operation that the GPU kept up with */
	struct reading reading = { 0 };
	double worst_ns = 0;

	/* A reading of a few operations would blame them for any small error in the depth. */
	for (uint64_t number = scenario->solved + scenario->depth / 4;
	     number + scenario->depth <= last; number++) {
		const struct operation *operation = at(estimator, number);
		const uint64_t limit_ns = at(estimator, number + scenario->depth)->ready_ns;
		const double room_ns = (double)since(operation->ready_ns, limit_ns);
		const double lag_ns = operation->lag_ns[index], kept_up_ns = KEPT_UP * room_ns;
		double late_ns, goal_ns;

		if (lag_ns <= kept_up_ns)
			idle = number;
		late_ns = number - idle > MATCHED_DEPTHS * scenario->depth ? lag_ns
									   : lag_ns - room_ns;
		if (!operation->cost || late_ns <= worst_ns)
			continue;
		worst_ns = late_ns;
		goal_ns = MIN(room_ns, lag_ns) - late_ns;
		reading.number = number;
		reading.high_ns = operation->ready_ns + (uint64_t)MAX(goal_ns, kept_up_ns);
		reading.low_ns = goal_ns > kept_up_ns ? reading.high_ns : 0;
	}
	return reading;
}

/* The same for a sync, which may come after more operations than the queue can hold. */
static void solve_sync(struct estimator *estimator, int index, uint64_t number, uint64_t ns)
{
	for (int overflows = 0;; overflows++) {
		struct reading reading = { number, 0, ns }, earlier;
		struct fit fit = { .scenario = index };
		double end_ns = converge(estimator, &fit, &reading);

		earlier = find_overflow(estimator, index, number);
		if (!earlier.number || overflows == OVERFLOWS_MAX) {
			keep(estimator, &fit, number, end_ns, reading.low_ns);
			return;
		}
		fit__discard(&fit);
		end_ns = converge(estimator, &fit, &earlier);
		if (!earlier.low_ns) {
			fit__scale(&fit, KEPT_UP_LOAD);
			end_ns = MIN(run(estimator, index, &earlier), end_ns);
		}
		keep(estimator, &fit, earlier.number, end_ns, true);
	}
}

/* Passes the operations that every scenario has solved on to their kernels. */
static void advance(struct estimator *estimator)
{
	uint64_t solved = estimator->last;

	for (int i = 0; i < SCENARIOS; i++)
		solved = MIN(solved, estimator->scenarios[i].solved);
	while (estimator->solved < solved) {
		const struct operation *operation = at(estimator, ++estimator->solved);
		const double ready_ns = (double)operation->ready_ns;
		struct scenarios duration;

		for (int i = 0; i < SCENARIOS; i++) {
			double *end_ns = &estimator->solved_end.ns[i];
			const double start_ns = MAX(*end_ns, ready_ns);

			*end_ns = ready_ns + operation->lag_ns[i];
			duration.ns[i] = MAX(*end_ns - start_ns, 0);
		}
		/* After a reset, a kernel has more operations under way than launches. */
		if (operation->kernel &&
		    operation->kernel->timed_launches < operation->kernel->launches) {
			operation->kernel->timed_launches++;
			scenarios__add(&operation->kernel->time, &duration);
		}
	}
}

/* Finds the depth of the queue from the latest of the blocked launches. */
static void calibrate(struct estimator *estimator)
{
	uint64_t first = 0, last = 0;
	struct queue_sample *samples;
	struct cost unknown = { 0 };
	size_t blocked = 0, count;

	for (uint64_t number = estimator->last; number > estimator->solved; number--) {
		if (at(estimator, number)->blocked_ns && number + QUEUE_SAMPLES > last) {
			last = last ?: number;
			first = number;
			blocked++;
		}
	}
	if (!queue__wants_evidence(&estimator->queue, blocked))
		return;
	count = last + 1 - first;
	samples = calloc(QUEUE_DEPTH_MAX + count, sizeof(*samples));
	if (!samples)
		return;
	for (size_t i = 0; i < QUEUE_DEPTH_MAX + count; i++) {
		const struct operation *operation = at(estimator, first - QUEUE_DEPTH_MAX + i);

		samples[i].kind = operation->cost ? operation->cost->parent : &unknown;
		samples[i].blocked_ns = operation->blocked_ns;
	}
	queue__calibrate(&estimator->queue, samples, count, blocked);
	free(samples);
}

static void draw_depths(struct estimator *estimator)
{
	size_t depths[SCENARIOS];

	queue__draw_depths(&estimator->queue, depths);
	for (int i = 0; i < SCENARIOS; i++)
		estimator->scenarios[i].depth = depths[i];
}

/* Work from before the attach has no cost. If it helped to fill the queue, that tells its end. */
static void read_unseen(struct estimator *estimator, int index)
{
	const struct scenario *scenario = &estimator->scenarios[index];
	const uint64_t unseen = scenario->solved + 1, after = unseen + scenario->depth;
	size_t blocked = 0;

	if (after > estimator->last || at(estimator, unseen)->cost)
		return;
	for (uint64_t number = unseen; number < after; number++)
		blocked += at(estimator, number)->blocked_ns > 0;
	if (blocked > READING_OPERATIONS_MIN) {
		const uint64_t ns = at(estimator, after)->ready_ns;

		solve(estimator, index, (struct reading){ unseen, ns, ns });
	}
}

void estimator__read_queue(struct estimator *estimator)
{
	if (!estimator->scenarios[0].depth)
		draw_depths(estimator);
	if (!estimator->blocked)
		return;
	estimator->blocked = 0;
	calibrate(estimator);
	draw_depths(estimator);
	for (int i = 0; i < SCENARIOS; i++) {
		const size_t depth = estimator->scenarios[i].depth;
		uint64_t number;

		read_unseen(estimator, i);
		number = estimator->scenarios[i].solved + READING_OPERATIONS_MIN;
		while (number + depth <= estimator->last) {
			const struct operation *launch = at(estimator, number + depth);
			const uint64_t ns = launch->ready_ns;

			if (launch->blocked_ns)
				solve(estimator, i,
				      (struct reading){
					      number, since(ROOM_NS + launch->delay_ns, ns), ns });
			number += launch->blocked_ns ? READING_OPERATIONS_MIN : 1;
		}
	}
	advance(estimator);
}

void estimator__was_done(struct estimator *estimator, uint64_t number, uint64_t ns)
{
	if (!is_unsolved(estimator, number))
		return;
	estimator__read_queue(estimator);
	for (int i = 0; i < SCENARIOS; i++) {
		if (number > estimator->scenarios[i].solved)
			solve_sync(estimator, i, number, ns);
	}
	advance(estimator);
}

bool estimator__is_full(const struct estimator *estimator)
{
	return estimator->last - estimator->solved >= UNSOLVED_MAX;
}

void estimator__lag(const struct estimator *estimator, uint64_t number, uint64_t ns,
		    struct scenarios *lag)
{
	const struct operation *operation = at(estimator, number);

	for (int i = 0; i < SCENARIOS; i++)
		lag->ns[i] =
			MAX((double)(int64_t)(operation->ready_ns - ns) + operation->lag_ns[i], 0);
}

void estimator__free(struct estimator *estimator)
{
	cost_tree__free(&estimator->costs);
	free(estimator->ring);
}
