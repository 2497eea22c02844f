#include "runtimes/cuda/queue.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"

/* A launch is slow if it takes so many times as long as the quickest, and so much more. */
#define SLOW_TIMES 3
#define SLOW_NS 12000

/* Once the queue is known to be full, far less shows that a launch has waited. */
#define HELD_TIMES 2
#define HELD_NS 2000

/*
 * One slow launch may have any cause. The queue is full while several take much of the time. The
 * longer window is for a driver that makes room for many launches at once.
 */
#define SURE_ROOM 128
#define FULL_CALLS 4
#define FULL_EVIDENCE 1.5 /* their number times their share of the time */
static const struct {
	double operations, share;
	uint64_t call_ns; /* a shorter call does not count */
} windows[QUEUE_WINDOWS] = { { 256, 0.1, 0 }, { 4096, 0.4, 500000 } };

/* The depth is undocumented. CUDA_SCALE_LAUNCH_QUEUES changes it by a power of two. */
#define DEPTH_MIN 8
#define USUAL_DEPTH 1024
#define DEPTH_SPREAD 0.12	 /* in doublings */
#define DOUBLING_CHANCE 0.02	 /* that it is twice or half as deep */
#define UNSEEN_WORK_CHANCE 0.001 /* that it fills with fewer launches than it holds */

/* Neighbouring launches tell much the same, so many count as one observation. */
#define LAUNCHES_AN_OBSERVATION 30
#define OBSERVATIONS_MAX 20

static bool is_slow(struct queue *queue, const struct gpu_call *call, struct cost *function,
		    uint64_t ns)
{
	const bool is_first = !function->quickest_call_ns; /* and so may have to load the code */
	uint64_t *quickest_ns = &queue->quickest_ns[call->entry_point];

	if (!call->delay_ns || is_first)
		function->quickest_call_ns = MIN(function->quickest_call_ns ?: ns, ns);
	if (!call->delay_ns)
		*quickest_ns = MIN(*quickest_ns ?: ns, ns);
	/* A copy over the bus has reasons of its own to wait. */
	if (is_first || (gpu_verb__copies(call->verb) && call->direction != GPU_ON_DEVICE))
		return false;
	/* A large graph takes a millisecond to launch into an empty queue. */
	if (call->verb == GPU_LAUNCH_GRAPH)
		return ns > SLOW_TIMES * function->quickest_call_ns + SLOW_NS;
	return ns > SLOW_TIMES * MIN(*quickest_ns, SLOW_NS) + SLOW_NS &&
	       ns > HELD_TIMES * MIN(function->quickest_call_ns, SLOW_NS);
}

static bool shows_full(const struct queue_load *load, int index)
{
	const struct queue_window *window = &load->windows[index];
	const double share = (window->slow_ns - window->longest_ns) / (window->elapsed_ns + 1);

	return window->slow_calls > FULL_CALLS && share > windows[index].share &&
	       share * window->slow_calls > FULL_EVIDENCE;
}

/* While the host does something else, the GPU makes room at the pace that the launches had. */
static void notice_pause(struct queue_load *load, uint64_t from_ns, uint64_t until_ns)
{
	const double pace_ns = load->windows[0].elapsed_ns / windows[0].operations;

	if (!shows_full(load, 0) || (double)since(from_ns, until_ns) < SURE_ROOM * pace_ns)
		return;
	load->windows[0] = (struct queue_window){ 0 };
	load->latest_ns = until_ns;
	load->refill = load->operations;
}

enum queue_wait queue__accept(struct queue *queue, const struct gpu_call *call,
			      struct cost *function)
{
	struct queue_load *load = &queue->load;
	const uint64_t ns = since(call->begin_ns + call->delay_ns, call->end_ns) + 1;
	bool slow, blocked = false;
	uint64_t elapsed_ns;

	notice_pause(load, load->latest_ns, call->begin_ns);
	elapsed_ns = since((load->latest_ns ?: call->begin_ns) + call->delay_ns, call->end_ns);
	slow = is_slow(queue, call, function, ns) && load->operations >= load->refill + SURE_ROOM;
	load->operations++;
	load->latest_ns = call->end_ns;
	for (int i = 0; i < QUEUE_WINDOWS; i++) {
		const double memory = 1 - 1 / windows[i].operations;
		const double slow_ns = slow && ns > windows[i].call_ns ? (double)ns : 0;
		struct queue_window *window = &load->windows[i];

		window->elapsed_ns = memory * window->elapsed_ns + (double)elapsed_ns;
		window->slow_calls = memory * window->slow_calls + (slow_ns > 0);
		window->slow_ns = memory * window->slow_ns + slow_ns;
		window->longest_ns = MAX(memory * window->longest_ns, slow_ns);
		blocked |= slow_ns > 0 && shows_full(load, i);
	}
	notice_pause(load, call->end_ns - call->delay_ns, call->end_ns);
	if (blocked) {
		load->first_blocked = load->first_blocked ?: load->operations;
		return QUEUE_BLOCKED;
	}
	if (slow && load->first_blocked)
		return QUEUE_LIKELY_WAIT;
	if (queue__is_full(queue) && call->verb == GPU_LAUNCH && ns > function->quickest_call_ns &&
	    ns > HELD_TIMES * queue->quickest_ns[call->entry_point] + HELD_NS)
		return QUEUE_LIKELY_WAIT;
	return QUEUE_NO_WAIT;
}

bool queue__is_full(const struct queue *queue)
{
	return shows_full(&queue->load, 0);
}

void queue__empty(struct queue *queue)
{
	queue->load = (struct queue_load){ .began_empty = true };
}

bool queue__wants_evidence(const struct queue *queue, size_t blocked)
{
	return blocked > 2 * queue->evidence;
}

/* The variance of the waits that is left, once each has been put down to its sample's kind. */
static double unexplained(const struct queue_sample *samples, const float *waits, size_t count)
{
	double squares = 1, freedom = 1;

	/* Between fits, a leaf's count and ns are free to hold a running mean. */
	for (size_t i = 0; i < count; i++) {
		struct leaf *kind = &samples[i].kind->leaf;
		const double off = kind->count ? waits[i] - kind->ns : 0;

		freedom += kind->count++ > 0;
		kind->ns = waits[i] - off * (1 - 1 / (double)kind->count);
		squares += off * (waits[i] - kind->ns);
	}
	for (size_t i = 0; i < count; i++)
		samples[i].kind->leaf.count = 0;
	return squares / freedom;
}

/* The share of the waits' variance that is left, once they have been put down to the guesses. */
static double unguessed(const float *guesses, const float *waits, size_t count)
{
	double x = 0, y = 0, xx = 1, yy = 1, xy = 0;

	for (size_t i = 0; i < count; i++) {
		x += guesses[i];
		y += waits[i];
		xx += guesses[i] * guesses[i];
		yy += waits[i] * waits[i];
		xy += guesses[i] * waits[i];
	}
	xx -= x * x / (double)count;
	yy -= y * y / (double)count;
	xy = MAX(xy - x * y / (double)count, 0);
	return 1 - xy * xy / (xx * yy);
}

/*
 * A launch waits for the operation one depth earlier. Kernels of one kind take equally long, which
 * says nothing where all layers are alike. Then it helps that larger grids tend to take longer.
 */
void queue__calibrate(struct queue *queue, const struct queue_sample *samples, size_t count,
		      size_t blocked)
{
	const double weight = MIN(MIN((double)count / LAUNCHES_AN_OBSERVATION, (double)blocked / 2),
				  OBSERVATIONS_MAX);
	float waits[QUEUE_SAMPLES], guesses[QUEUE_DEPTH_MAX + QUEUE_SAMPLES];

	for (size_t i = 0; i < QUEUE_DEPTH_MAX + count; i++)
		guesses[i] = log1pf(samples[i].kind->guess_ns / SLOW_NS);
	samples += QUEUE_DEPTH_MAX;
	for (size_t i = 0; i < count; i++)
		waits[i] = log1pf((float)samples[i].blocked_ns / SLOW_NS);
	for (size_t depth = DEPTH_MIN; depth < QUEUE_DEPTH_MAX; depth++) {
		const double by_kind = unexplained(samples - depth, waits, count);
		const double by_guess = unguessed(&guesses[QUEUE_DEPTH_MAX - depth], waits, count);

		queue->misfits[depth] = (float)(weight * (log(by_kind) + log(by_guess) / 2));
	}
	queue->evidence = blocked;
}

static double likelihood(const struct queue *queue, size_t depth)
{
	const double doublings = log2((double)depth / USUAL_DEPTH) - queue->doublings;
	const double whole = round(doublings);
	const double off = (doublings - whole) / DEPTH_SPREAD;
	const bool filled_sooner = queue->load.began_empty && queue->load.first_blocked &&
				   depth >= queue->load.first_blocked;

	return (filled_sooner ? UNSEEN_WORK_CHANCE : 1) * exp(-(double)queue->misfits[depth]) *
	       pow(DOUBLING_CHANCE, fabs(whole)) / pow(1 + off * off, 1.5) / (double)depth;
}

void queue__draw_depths(const struct queue *queue, size_t depths[SCENARIOS])
{
	size_t depth = DEPTH_MIN;
	double total = 0, sum = 0;

	for (size_t i = DEPTH_MIN; i < QUEUE_DEPTH_MAX; i++)
		total += likelihood(queue, i);
	for (int i = 0; i < SCENARIOS; i++) {
		while (depth < QUEUE_DEPTH_MAX && sum < total * (i + 0.5) / SCENARIOS)
			sum += likelihood(queue, depth++);
		depths[i] = depth - 1;
	}
}
