#include "pytrace/handover.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "cpython/heap.h"
#include "pytrace/obstacles.h"
#include "pytrace/py_instances.h"
#include "pytrace/py_steps.h"

#define BIT(batch) (1U << (batch))
#define ALL_CALLS (BIT(PY_BATCH_LASTING) | BIT(PY_BATCH_RAISES) | BIT(PY_BATCH_CALLS))

#define OVERLAP_NS (20 * NS_PER_MS)   /* for a frame that was pushed unseen to reach its RESUME */
#define SETTLING_NS (500 * NS_PER_MS) /* for probes to be gone, on any kernel */
#define BUILDING_NS NS_PER_S	      /* after one definition or module, in which more are likely */
#define FREE_SHARE 0.005	      /* of the time, which probes may cost without a hand-over */
#define EXCESS_NS_MAX (40 * NS_PER_MS) /* what they may cost beyond that share */
#define RAISES_EXCESS_NS_MAX (5 * NS_PER_MS)
#define NOTED_NS_MIN (200 * NS_PER_MS) /* what they must have cost for the report to say why */

void handover__init(struct handover *handover, struct py_calls *calls,
		    const struct py_demand *demand, enum watch_policy policy)
{
	*handover = (struct handover){ calls, demand, policy, .image = -1 };
	handover->registers = (struct registers){ calls, &handover->unprobed };
	handover->slots = (struct slots){ calls, &handover->unprobed };
	handover->hits = (struct hits){ calls, NULL, &handover->registers, &handover->slots,
					&handover->unprobed };
}

/* While both report a call, BPF must count the loss of only one of the reports. */
static void tell_who_counts(const struct handover *handover)
{
	tracer__set_probes_calls(handover->calls->tracer,
				 handover->batches & BIT(PY_BATCH_CALLS) &&
					 !unprobed__now(&handover->unprobed));
}

static int attach(struct handover *handover, unsigned int batches, struct execprof_error *error)
{
	batches &= ~handover->batches;
	handover->batches |= batches;
	tell_who_counts(handover);
	return py_probes__attach(handover->probes, handover->calls->tracer, batches, error);
}

static void attach_or_note(struct handover *handover, unsigned int batches)
{
	struct stats *stats = &handover->calls->collector->stats;
	struct execprof_error error;

	if (!attach(handover, batches, &error) ||
	    process__has_ended(handover->calls->codes.py->process))
		return;
	stats__note(stats, "%s", error.message);
	stats__mark_interpreted(stats, COVERAGE_PARTIAL);
}

void handover__add_batch(struct handover *handover, enum py_batch batch)
{
	attach_or_note(handover, BIT(batch));
}

static void detach(struct handover *handover, enum py_batch batch)
{
	if (handover->batches & BIT(batch))
		tracer__detach(handover->calls->tracer, batch);
	handover->batches &= ~BIT(batch);
}

/* An armed watchpoint slows the processor's copying. Call this before one is armed or closed. */
static void charge(struct handover *handover)
{
	struct tracer *tracer = handover->calls->tracer;
	const uint64_t copying_ns =
		__atomic_load_n(&tracer__py(tracer)->copying_ns, __ATOMIC_RELAXED);

	if (handover->slots.armed || registers__count(&handover->registers))
		handover->armed_ns += (uint64_t)(tracer__costs(tracer)->armed_share *
						 (double)since(handover->copying_ns, copying_ns));
	handover->copying_ns = copying_ns;
}

/* --- The cost model: when a hand-over pays --- */

static const char *find_obstacle(const struct handover *handover)
{
	return handover->obstacle ?: obstacles__find(handover->calls, handover->probes);
}

static bool is_costly(const struct handover *handover)
{
	return handover->excess_ns > EXCESS_NS_MAX;
}

/* Watchpoints would not save the cost of the calls that have rows, so that is allowed for. */
void handover__update_cost(struct handover *handover, uint64_t elapsed_ns)
{
	const struct py_calls *calls = handover->calls;
	const uint64_t interpreter_ns = tracer__hit_counts(calls->tracer).interpreter_ns;
	uint64_t allowed_ns = (uint64_t)(FREE_SHARE * (double)elapsed_ns);

	if (handover->phase == WATCH_OFF)
		allowed_ns += 2 * (calls->frame_calls - handover->frame_calls) *
			      costs__of_hit(tracer__costs(calls->tracer), HIT_WATCHED);
	if (!is_costly(handover) || handover->phase == WATCH_ALONE)
		handover->excess_ns = since(allowed_ns, handover->excess_ns + interpreter_ns -
								handover->interpreter_ns);
	handover->interpreter_ns = interpreter_ns;
	handover->frame_calls = calls->frame_calls;
}

bool handover__is_due(const struct handover *handover)
{
	const bool has_pipelines = map__count(&handover->calls->functions.requests);

	if (handover->phase != WATCH_OFF || handover->policy == WATCH_NEVER ||
	    find_obstacle(handover) || (handover->demand->awaits_pipeline && !has_pipelines) ||
	    stage_functions__await_blocks(&handover->calls->functions) ||
	    since(handover->building_ns, clock__now()) < BUILDING_NS)
		return false;
	return is_costly(handover) || (handover->policy == WATCH_AT_ONCE &&
				       (has_pipelines || !handover->demand->pipelines));
}

/* --- The hand-over, and the way back --- */

static void enter_phase(struct handover *handover, enum watch_phase phase)
{
	handover->phase = phase;
	handover->phase_ns = clock__now();
}

static void open_image(struct handover *handover)
{
	close_fd(&handover->image);
	handover->image = process__open_image(handover->calls->codes.py->process);
}

void handover__begin(struct handover *handover)
{
	open_image(handover);
	charge(handover);
	enter_phase(handover, WATCH_ARMED);
	handover->wants_probes = handover->calls->has_new_class = false;
	handover->calls->needs.has_changed = handover->slots.are_wanted = true;
	map__for_each(struct thread, thread, &handover->calls->collector->threads)
		slots__follow(&handover->slots, thread->tid);
}

/* Returns whether every need that can have a register has one. */
static bool allocate_registers(struct handover *handover)
{
	int status;

	if (!handover->calls->needs.has_changed)
		return true;
	charge(handover);
	status = registers__allocate(&handover->registers);
	/* While threads are starting, there is no telling whether they inherit a watchpoint. */
	if (status && (status != -EAGAIN || handover->phase > WATCH_ARMED))
		handover->wants_probes = true;
	if (status && status != -EAGAIN && status != -E2BIG)
		handover->obstacle = obstacles__of_failure(status);
	return !status;
}

static bool is_covered(const struct handover *handover, const struct thread *thread,
		       const struct span *span)
{
	return span->native || IS_INSTANCE_KEY(span->key) || span->py.caller ||
	       slots__cover(&handover->slots, thread->tid, span->key, UINT64_MAX) ||
	       registers__find(&handover->registers, span->py.code);
}

/* Whether any call is open whose end only the probes would see. */
static bool has_uncovered_call(const struct handover *handover)
{
	map__for_each(struct thread, thread, &handover->calls->collector->threads) {
		array__for_each(span, &thread->stack) {
			if (!is_covered(handover, thread, span))
				return true;
		}
		array__for_each(call, &thread->modules) {
			if (!IS_INSTANCE_KEY(call->key) &&
			    call->begin_ns <= handover->unprobed.from_ns)
				return true;
		}
	}
	return false;
}

static void advance_phase(struct handover *handover, uint64_t now_ns)
{
	struct py_calls *calls = handover->calls;

	if (!allocate_registers(handover) && handover->phase == WATCH_ARMED)
		handover->phase_ns = now_ns;
	if (now_ns < handover->phase_ns + OVERLAP_NS)
		return;
	if (handover->phase == WATCH_ARMED) {
		const uint64_t first_ns = calls->stages ? calls->stages->first_request_ns : 0;

		/* The first request shows where its slot is, once it is past its decorators. */
		if (!is_costly(handover) && map__count(&calls->functions.requests) &&
		    (!first_ns || now_ns < first_ns + OVERLAP_NS))
			return;
		enter_phase(handover, WATCH_DRAINING);
		handover->unprobed.from_ns = handover->phase_ns;
		handover->unprobed.until_ns = UINT64_MAX;
		tell_who_counts(handover);
		slots__check(&handover->slots);
		registers__mark_needs(&handover->registers);
	} else if (handover->phase == WATCH_DRAINING) {
		if (has_uncovered_call(handover))
			return;
		detach(handover, PY_BATCH_CALLS);
		enter_phase(handover, WATCH_ALONE);
	} else if (now_ns < handover->phase_ns + SETTLING_NS) {
		handover->excess_ns = 0;
	} else if (handover->excess_ns > RAISES_EXCESS_NS_MAX &&
		   !calls->codes.patterns->list.count) {
		detach(handover, PY_BATCH_RAISES);
	}
}

static void disarm(struct handover *handover)
{
	uint64_t hits;

	charge(handover);
	slots__close(&handover->slots);
	registers__release_all(&handover->registers);
	/* The kernel skips a perf event's program while its CPU is in other BPF work. */
	hits = handover->slots.closed_hits + handover->registers.closed_hits;
	handover->skipped_hits = since(
		__atomic_load_n(&tracer__py(handover->calls->tracer)->watch_hits, __ATOMIC_RELAXED),
		hits);
}

static void expect_callees(struct py_calls *calls)
{
	map__for_each(struct thread, thread, &calls->collector->threads)
		py_calls__expect_callees(calls, thread);
}

static void hand_back(struct handover *handover)
{
	struct py_calls *calls = handover->calls;

	if (unprobed__now(&handover->unprobed)) {
		slots__tend(&handover->slots);
		expect_callees(calls);
		handover->unprobed.until_ns = clock__now();
		attach_or_note(handover, ALL_CALLS);
		handover->unprobed.probed_ns = clock__now();
		tracer__drain(calls->tracer, clock__now());
		hits__name_running(&handover->hits, false);
	}
	expect_callees(calls);
	tracer__drain(calls->tracer, clock__now());
	registers__mark_needs(&handover->registers);
	disarm(handover);
	tracer__drain(calls->tracer, clock__now());
	hits__forget(&handover->hits);
	slots__close(&handover->slots);
	tracer__py(handover->calls->tracer)->is_watching = false;
	enter_phase(handover, WATCH_OFF);
	handover->excess_ns = find_obstacle(handover) ? EXCESS_NS_MAX + 1 : 0;
}

static bool must_hand_back(struct handover *handover)
{
	const struct slots *slots = &handover->slots;
	const struct py_calls *calls = handover->calls;

	if (slots->failure == -ENOSPC &&
	    registers__count(&handover->registers) > obstacles__code_registers(calls))
		handover->wants_probes = true; /* we hold them all ourselves */
	else if (slots->failure)
		handover->obstacle = obstacles__of_failure(slots->failure);
	handover->slots.failure = 0;
	if (slots->is_cramped)
		handover->obstacle = "a request begins at the end of a chunk of Python's stack";
	return handover->wants_probes || calls->has_new_class ||
	       stage_functions__await_blocks(&handover->calls->functions) ||
	       find_obstacle(handover);
}

void handover__meet_needs(struct handover *handover)
{
	if (!handover->probes || handover->is_stopped)
		return;
	if (handover->phase != WATCH_OFF && !must_hand_back(handover))
		allocate_registers(handover);
	if (handover->phase != WATCH_OFF && must_hand_back(handover))
		hand_back(handover);
	if (handover->phase == WATCH_OFF && handover->calls->needs.has_changed)
		registers__mark_needs(&handover->registers);
}

bool handover__has_lost_watchpoints(struct handover *handover)
{
	return handover->phase != WATCH_OFF &&
	       process__has_other_image(handover->calls->codes.py->process, handover->image);
}

/* Takes registers from the functions that are too busy for them, or have been freed. */
static void free_registers(struct handover *handover, uint64_t elapsed_ns)
{
	const uint64_t busy = registers__find_busy(&handover->registers, elapsed_ns);

	handover->wants_probes |= busy != 0;
	array__for_each(need, &handover->calls->needs.list) {
		if (need->code == busy && need->kind >= NEED_STAGE)
			handover->obstacle =
				"a function is called so often that watchpoints would cost more";
	}
	registers__release_freed(&handover->registers);
}

void handover__advance(struct handover *handover, uint64_t now_ns, uint64_t elapsed_ns)
{
	if (handover->phase != WATCH_OFF) {
		slots__tend(&handover->slots);
		if (!py_heap__is_ending(handover->calls->codes.py))
			free_registers(handover, elapsed_ns);
	}
	handover__meet_needs(handover);
	if (handover->phase != WATCH_OFF)
		advance_phase(handover, now_ns);
}

/* --- From the attach to the end --- */

int handover__attach(struct handover *handover, const struct py_probes *probes,
		     struct execprof_error *error)
{
	const struct py_demand *demand = handover->demand;
	const bool all_calls =
		demand->all_calls || handover->policy == WATCH_NEVER || handover->obstacle;

	hits__free(&handover->hits);
	handover->batches = 0;
	handover->probes = handover->hits.probes = probes;
	if (handover->policy == WATCH_AT_ONCE &&
	    !tracer__costs(handover->calls->tracer)->hit_ns[HIT_WATCHED])
		return error__set(
			error,
			"--engine watch: hardware watchpoints do not work here; use --engine auto, or in a container allow perf_event_open");
	if (attach(handover, all_calls ? ALL_CALLS : BIT(PY_BATCH_LASTING), error) ||
	    (demand->instances && attach(handover, BIT(PY_BATCH_INSTANCES), error)))
		return -1;
	if (!all_calls) {
		handover__begin(handover);
		enter_phase(handover, WATCH_ALONE);
		handover->unprobed.until_ns = UINT64_MAX;
	}
	return 0;
}

void handover__report(struct handover *handover, struct execprof_overview *facts)
{
	facts->engine = handover->phase == WATCH_OFF ? "uprobe" : "watch";
	facts->lost_events += handover->skipped_hits;
	if (handover->skipped_hits)
		py_steps__mark_losses(handover->calls, true);
	charge(handover);
	facts->overhead_ns += handover->armed_ns;
	py_needs__mark_rows(&handover->calls->needs);
	slots__mark_rows(&handover->slots);
}

void handover__explain(const struct handover *handover, uint64_t duration_ns, char *out,
		       size_t size)
{
	double share;

	if (!duration_ns || !handover->probes || handover->phase != WATCH_OFF ||
	    handover->policy == WATCH_NEVER || !find_obstacle(handover))
		return;
	share = ratio(tracer__hit_counts(handover->calls->tracer).interpreter_ns, duration_ns);
	if (handover->policy == WATCH_AT_ONCE ||
	    (is_costly(handover) && handover->interpreter_ns >= NOTED_NS_MIN))
		snprintf(
			out, size,
			"every Python call is probed, at a cost of about %.0f%% of the time traced, because %s",
			100 * MIN(1, share), find_obstacle(handover));
}

/* The kernel has removed the watchpoints, so whatever they were for may have run unseen. */
void handover__restart(struct handover *handover)
{
	if (unprobed__now(&handover->unprobed) && registers__count(&handover->registers))
		stats__mark_interpreted(&handover->calls->collector->stats, COVERAGE_LATE);
	map__clear(&handover->registers.too_busy, NULL);
	open_image(handover);
}

void handover__stop(struct handover *handover)
{
	if (handover->probes && handover->phase != WATCH_OFF && !handover->is_stopped) {
		slots__tend(&handover->slots);
		registers__mark_needs(&handover->registers);
		disarm(handover);
	}
	handover->is_stopped = true;
}

void handover__free(struct handover *handover)
{
	slots__free(&handover->slots);
	hits__free(&handover->hits);
	map__clear(&handover->registers.too_busy, NULL);
	close_fd(&handover->image);
}
