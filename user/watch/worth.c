/* The part of watch/watch.h that keeps account of what each engine costs. */
#include "watch/watch.h"

#include <sys/param.h>

#define EXCESS_NS_NOTICED (2 * NS_PER_MS) /* in one window */
#define EXCESS_NS_MAX (200 * NS_PER_MS)
#define SAVING_MIN 0.005 /* of the target's CPU time, for a hand-over to be worth it */

void worth__weigh(struct watch *watch, uint64_t now_ns)
{
	const struct costs *costs = tracer__costs(watch->calls->tracer);
	const struct window *last = &watch->window;
	struct window now = { now_ns, .near_calls = watch->near_calls, .usage = last->usage };
	uint64_t probes_ns, worth_ns;

	if (last->begin_ns && now_ns - last->begin_ns < WATCH_WINDOW_NS)
		return;
	now.interpreter_ns = tracer__tally(watch->calls->tracer).interpreter_ns;
	process__usage(watch->calls->codes.py->process, &now.usage);
	probes_ns = now.interpreter_ns - last->interpreter_ns;
	worth_ns = (uint64_t)(SAVING_MIN *
			      (double)MIN(now.usage.cpu_ns - last->usage.cpu_ns, WATCH_WINDOW_NS));
	if (watch->phase == WATCH_OFF) /* later, watchpoints are paid for either way */
		worth_ns += 2 * (now.near_calls - last->near_calls) *
				    costs__of_hit(costs, HIT_WATCHED) +
			    costs__armed_ns(costs, &last->usage, &now.usage);
	now.excess_ns = last->begin_ns ? probes_ns - MIN(probes_ns, worth_ns) : 0;
	watch->excess_ns += last->begin_ns ? probes_ns : 0;
	watch->excess_ns -= MIN(watch->excess_ns, worth_ns);
	/* Soon if it goes on, and otherwise once it has added up. */
	watch->costly |= MIN(now.excess_ns, last->excess_ns) > EXCESS_NS_NOTICED ||
			 watch->excess_ns > EXCESS_NS_MAX;
	watch->window = now;
}

void worth__charge(struct watch *watch)
{
	struct process_usage usage;

	if (!process__usage(watch->calls->codes.py->process, &usage))
		return;
	if (watch->phase != WATCH_OFF && !watch->stopped)
		watch->armed_ns +=
			costs__armed_ns(tracer__costs(watch->calls->tracer), &watch->usage, &usage);
	watch->usage = usage;
}

void watch__explain(const struct watch *watch, uint64_t duration_ns, char *out, size_t size)
{
	out[0] = '\0';
	if (duration_ns && watch->obstacle[0] && (watch->costly || watch->engine == ENGINE_WATCH))
		snprintf(
			out, size,
			"every Python call is probed, at a cost of about %.0f%% of the time traced, because %s",
			MIN(100, 100 * (double)tracer__tally(watch->calls->tracer).interpreter_ns /
					 (double)duration_ns),
			watch->obstacle);
}
