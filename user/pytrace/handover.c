/* The way from the probes on all calls to watchpoints, and back. */
#include "pytrace/watch_parts.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "pytrace/py_instances.h"
#include "pytrace/obstacles.h"

#define OVERLAP_NS (20 * NS_PER_MS)   /* for a frame that was pushed unseen to reach its RESUME */
#define SETTLING_NS (500 * NS_PER_MS) /* for probes to be gone, on any kernel */
#define BUILDING_NS NS_PER_S	      /* after one definition or module, in which more are likely */
#define FREE_SHARE 0.005	      /* of the time, which probes may cost for nothing */
#define DEBT_NS_MAX (40 * NS_PER_MS)  /* and beyond that, before they are worth replacing */
#define RAISES_DEBT_NS_MAX (5 * NS_PER_MS)

static void enter_phase(struct watch *watch, enum watch_phase phase)
{
	watch->phase = phase;
	watch->phase_ns = clock__now();
}

const char *handover__obstacle(const struct watch *watch)
{
	return watch->obstacle ?: obstacles__find(watch->calls, watch->probes);
}

bool handover__is_costly(const struct watch *watch)
{
	return watch->debt_ns > DEBT_NS_MAX;
}

bool handover__is_due(const struct watch *watch)
{
	const bool has_pipelines = map__count(&watch->calls->functions.requests);

	if (watch->phase != WATCH_OFF || watch->policy == WATCH_NEVER ||
	    handover__obstacle(watch) || (watch->demand->awaits_pipeline && !has_pipelines) ||
	    stage_functions__await_blocks(&watch->calls->functions) ||
	    since(watch->building_ns, clock__now()) < BUILDING_NS)
		return false;
	return handover__is_costly(watch) ||
	       (watch->policy == WATCH_AT_ONCE && (has_pipelines || !watch->demand->pipelines));
}

static bool follow_thread(void *value, void *slots)
{
	slots__follow(slots, ((const struct thread *)value)->tid);
	return true;
}

void handover__open_image(struct watch *watch)
{
	if (watch->image >= 0)
		close(watch->image);
	watch->image = process__open_image(watch->calls->codes.py->process);
}

void handover__begin(struct watch *watch)
{
	handover__open_image(watch);
	watch__charge(watch);
	enter_phase(watch, WATCH_ARMED);
	watch->wants_probes = watch->calls->has_new_class = false;
	watch->calls->needs.has_changed = watch->slots.are_wanted = true;
	map__filter(&watch->calls->collector->threads, follow_thread, &watch->slots);
}

void handover__skip(struct watch *watch)
{
	handover__begin(watch);
	enter_phase(watch, WATCH_ALONE);
	watch->unprobed.until_ns = UINT64_MAX;
}

static bool is_covered(const struct watch *watch, const struct thread *thread,
		       const struct span *span)
{
	return span->native || IS_INSTANCE_KEY(span->key) || span->py.caller ||
	       slots__cover(&watch->slots, thread->tid, span->key, UINT64_MAX) ||
	       registers__find(&watch->registers, span->py.code);
}

struct drain {
	const struct watch *watch;
	bool is_done;
};

/* Looks for an open call whose end only the probes would see. */
static bool find_uncovered(void *value, void *context)
{
	const struct thread *thread = value;
	struct drain *drain = context;

	array__for_each(span, &thread->stack)
		drain->is_done &= is_covered(drain->watch, thread, span);
	array__for_each(call, &thread->modules)
		drain->is_done &= IS_INSTANCE_KEY(call->key) ||
				  call->begin_ns > drain->watch->unprobed.from_ns;
	return true;
}

void handover__advance(struct watch *watch, uint64_t now_ns)
{
	struct py_calls *calls = watch->calls;
	struct drain drain = { watch, true };

	if (!grants__deal(watch) && watch->phase == WATCH_ARMED)
		watch->phase_ns = now_ns;
	if (now_ns < watch->phase_ns + OVERLAP_NS)
		return;
	if (watch->phase == WATCH_ARMED) {
		/* The first request shows where its slot is. */
		if (!handover__is_costly(watch) && map__count(&calls->functions.requests) &&
		    !calls->stages->first_request_ns)
			return;
		enter_phase(watch, WATCH_DRAINING);
		watch->unprobed = (struct unprobed){ watch->phase_ns, UINT64_MAX };
		slots__check(&watch->slots);
		grants__judge(watch);
	} else if (watch->phase == WATCH_DRAINING) {
		map__filter(&calls->collector->threads, find_uncovered, &drain);
		if (!drain.is_done)
			return;
		watch__detach(watch, PY_BATCH_CALLS);
		enter_phase(watch, WATCH_ALONE);
	} else if (now_ns < watch->phase_ns + SETTLING_NS) {
		watch->debt_ns = 0;
	} else if (watch->debt_ns > RAISES_DEBT_NS_MAX && !calls->codes.patterns->list.count) {
		watch__detach(watch, PY_BATCH_RAISES);
	}
}

void handover__disarm(struct watch *watch)
{
	uint64_t hits;

	watch__charge(watch);
	slots__close(&watch->slots);
	registers__release_all(&watch->registers);
	/* The kernel skips a perf event's program while its CPU is in other BPF work. */
	hits = watch->slots.closed_hits + watch->registers.closed_hits;
	watch->skipped_hits =
		since(__atomic_load_n(&watch__shared(watch)->watch_hits, __ATOMIC_RELAXED), hits);
}

static bool expect_callees(void *thread, void *calls)
{
	py_calls__expect_callees(calls, thread);
	return true;
}

void handover__undo(struct watch *watch)
{
	struct py_calls *calls = watch->calls;

	if (unprobed__now(&watch->unprobed)) {
		slots__tend(&watch->slots);
		map__filter(&calls->collector->threads, expect_callees, calls);
		watch->unprobed.until_ns = clock__now();
		watch__attach_or_note(watch, ALL_CALLS);
		watch->probed_ns = clock__now();
		tracer__drain(calls->tracer, clock__now());
		hits__name_running(&watch->hits, false);
	}
	map__filter(&calls->collector->threads, expect_callees, calls);
	tracer__drain(calls->tracer, clock__now());
	grants__judge(watch);
	handover__disarm(watch);
	tracer__drain(calls->tracer, clock__now());
	hits__forget(&watch->hits);
	slots__close(&watch->slots);
	watch__shared(watch)->is_watching = false;
	enter_phase(watch, WATCH_OFF);
	watch->debt_ns = handover__obstacle(watch) ? DEBT_NS_MAX + 1 : 0;
}

/* What a watchpoint would cost for the calls that have rows is no reason to hand over. */
void handover__weigh(struct watch *watch, uint64_t elapsed_ns)
{
	const struct py_calls *calls = watch->calls;
	const uint64_t interpreter_ns = tracer__hit_counts(calls->tracer).interpreter_ns;
	uint64_t worth_ns = (uint64_t)(FREE_SHARE * (double)elapsed_ns);

	if (watch->phase == WATCH_OFF)
		worth_ns += 2 * (calls->frame_calls - watch->frame_calls) *
			    costs__of_hit(tracer__costs(calls->tracer), HIT_WATCHED);
	if (!handover__is_costly(watch) || watch->phase == WATCH_ALONE)
		watch->debt_ns =
			since(worth_ns, watch->debt_ns + interpreter_ns - watch->interpreter_ns);
	watch->interpreter_ns = interpreter_ns;
	watch->frame_calls = calls->frame_calls;
}

bool handover__must_undo(struct watch *watch)
{
	const struct slots *slots = &watch->slots;
	const struct py_calls *calls = watch->calls;

	if (slots->failure == -ENOSPC &&
	    registers__count(&watch->registers) > obstacles__code_registers(calls))
		watch->wants_probes = true; /* we hold them all ourselves */
	else if (slots->failure)
		watch->obstacle = obstacles__of_failure(slots->failure);
	watch->slots.failure = 0;
	if (slots->is_cramped)
		watch->obstacle = "a request begins at the end of a chunk of Python's stack";
	return watch->wants_probes || calls->has_new_class ||
	       stage_functions__await_blocks(&watch->calls->functions) || handover__obstacle(watch);
}
