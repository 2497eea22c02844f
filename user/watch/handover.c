/* The part of watch/watch.h that moves from phase to phase. */
#include "watch/watch.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "cpython/heap.h"

#define TEND_NS (10 * NS_PER_MS)
#define OVERLAP_NS (20 * NS_PER_MS) /* for a frame that was pushed unseen to reach its RESUME */
#define RAISES_EXCESS_NS_MAX (5 * NS_PER_MS)
#define CODE_SHARE_MAX 0.10 /* of the time, for the hits on one code object */

static void enter_phase(struct watch *watch, enum watch_phase phase)
{
	worth__charge(watch);
	watch->phase = phase;
	watch->phase_ns = clock__now();
}

struct span_search {
	struct watch *watch;
	uint64_t code;
	bool found;
};

static bool find_code(void *value, void *context)
{
	const struct thread *thread = value;
	struct span_search *search = context;

	array__for_each(span, &thread->stack)
		search->found |= span->code == search->code;
	return true;
}

static bool is_running(uint64_t code, void *watch)
{
	struct span_search search = { watch, code, false };

	map__filter(&search.watch->calls->collector->threads, find_code, &search);
	return search.found;
}

static bool find_unwatched(void *value, void *context)
{
	const struct thread *thread = value;
	struct span_search *search = context;
	const struct watch_thread *own = map__get_id(&search->watch->threads, thread->tid);

	array__for_each(span, &thread->stack) {
		search->found |= !span->native && !(own && own->slot.frame == span->key) &&
				 !registers__find(&search->watch->plan.registers, span->code);
	}
	return true;
}

/* A stage whose register has moved within a request can have begun a call in between. */
static bool note_moves(void *value, void *plan)
{
	const struct watch_thread *own = value;

	if (own->cast)
		plan__note_lack(plan, own->cast, own->request_ns);
	return true;
}

/* Returns whether the registers are as the plan wants them. */
static bool apply_plan(struct watch *watch)
{
	int status;

	/* Where there is a pipeline, the slot needs one. */
	watch->plan.registers.count = WATCH_REGISTERS - (map__count(&watch->plan.shapes) != 0);
	if (!watch->plan.stale)
		return true;
	status = plan__apply(&watch->plan, is_running, watch);
	map__filter(&watch->threads, note_moves, &watch->plan);
	if (status && status != -EAGAIN)
		watch__give_up_for(watch, status);
	return !status;
}

static void plan_for_pipelines(struct watch *watch)
{
	struct pipelines *pipelines = &watch->plan.stages->pipelines;

	for (const struct pipeline *pipeline = pipelines->known;
	     pipeline < pipelines->known + PIPELINES_MAX; pipeline++) {
		const struct receiver self = receiver__read(pipelines->py, pipeline->address);
		const struct pipeline_class *class =
			self.type == pipeline->type ? classes__find(&pipelines->classes, &self)
						    : NULL;
		struct shape *shape =
			class ? plan__shape(&watch->plan, pipeline, class->name) : NULL;

		if (shape && pipeline->parts.count)
			plan__cast(&watch->plan, pipeline, shape);
	}
}

static bool follow_thread(void *value, void *watch)
{
	const struct thread *thread = value;

	if (thread->stack.count)
		watch__thread(watch, thread->tid);
	return true;
}

static bool follow_own(void *own, void *watch)
{
	slots__follow(watch, own);
	return true;
}

static void arm(struct watch *watch)
{
	const struct py_runtime *py = watch->calls->codes.py;
	struct py_shared *shared = tracer__py(watch->calls->tracer);
	uint64_t holder;

	if (watch->plan.stages)
		plan_for_pipelines(watch);
	/* With no pipeline to go by, the first request would be missed. */
	if (watch->wants_pipelines ? !map__count(&watch->plan.shapes)
				   : !watch->plan.named.count && !watch->plan.compiler)
		return;
	holder = py_stacks__gil_holder(py);
	if (!holder)
		return;
	watch->image = process__open_image(py->process);
	shared->code_type = py->code_type;
	shared->gil_holder = holder;
	enter_phase(watch, WATCH_ARMED);
	watch->plan.stale = true;
	map__filter(&watch->calls->collector->threads, follow_thread, watch);
	map__filter(&watch->threads, follow_own, watch);
}

static bool note_lack(void *value, void *context)
{
	struct watch_thread *own = value;
	struct watch *watch = context;

	if (own->cast)
		plan__note_lack(&watch->plan, own->cast, watch->deaf_from_ns);
	slots__check(watch, own);
	return true;
}

static void detach(struct watch *watch, enum py_batch batch)
{
	if (!(watch->detached & 1U << batch))
		tracer__detach(watch->calls->tracer, batch);
	watch->detached |= 1U << batch;
}

static void advance(struct watch *watch, uint64_t now_ns)
{
	struct span_search search = { watch, 0, false };
	const bool needs_slot = watch->wants_pipelines && !watch->plan.requests && !watch->costly;

	if (!apply_plan(watch) && watch->phase < WATCH_ALONE)
		watch->phase_ns = now_ns;
	if (now_ns < watch->phase_ns + OVERLAP_NS)
		return;
	if (watch->phase == WATCH_ARMED && !needs_slot) {
		enter_phase(watch, WATCH_DRAINING);
		watch->plan.exact_until_ns = watch->deaf_from_ns = watch->phase_ns;
		watch->deaf_until_ns = UINT64_MAX;
		map__filter(&watch->threads, note_lack, watch);
		plan__note_unwatched_shapes(&watch->plan);
	} else if (watch->phase == WATCH_DRAINING) {
		map__filter(&watch->calls->collector->threads, find_unwatched, &search);
		if (search.found)
			return;
		detach(watch, PY_BATCH_CALLS);
		enter_phase(watch, WATCH_ALONE);
	} else if (watch->phase == WATCH_ALONE && now_ns < watch->phase_ns + 2 * WATCH_WINDOW_NS) {
		watch->excess_ns = 0; /* it is still that of the probes that have gone */
	} else if (watch->phase == WATCH_ALONE && watch->excess_ns > RAISES_EXCESS_NS_MAX &&
		   !watch->plan.named.count) {
		detach(watch, PY_BATCH_RAISES);
	}
}

static bool close_slot(void *own, void *watch)
{
	slots__settle(own);
	slots__close(watch, own);
	return true;
}

static void disarm(struct watch *watch)
{
	const uint64_t *seen = (uint64_t *)&tracer__py(watch->calls->tracer)->watch_hits;
	uint64_t hits;

	worth__charge(watch);
	map__filter(&watch->threads, close_slot, watch);
	for (size_t i = 0; i < WATCH_REGISTERS; i++)
		registers__release(&watch->plan.registers, i);
	/* The kernel skips a perf event's program while its CPU is in other BPF work. */
	hits = watch->slot_hits + watch->plan.registers.closed_hits;
	watch->skipped_hits = hits - MIN(hits, __atomic_load_n(seen, __ATOMIC_RELAXED));
}

static bool expect_callees(void *thread, void *calls)
{
	py_calls__expect_callees(calls, thread);
	return true;
}

/* A call that had not started by the time the probes were back reaches them by itself. */
static bool lose_unnamed(void *value, void *context)
{
	struct watch_thread *own = value;
	struct watch *watch = context;

	if (own->pushed.frame && MAX(own->heard_ns, own->audited_ns) < watch->phase_ns) {
		own->slot.blind |= !own->pushed.code;
		slots__settle(own);
		watch__lose_pushed(watch, own);
	}
	return true;
}

static void hand_back(struct watch *watch)
{
	struct py_calls *calls = watch->calls;
	const bool was_deaf = watch->phase != WATCH_ARMED;
	struct execprof_error error;

	slots__tend(watch);
	if (was_deaf)
		watch->deaf_until_ns = clock__now();
	if (py_probes__attach(watch->probes, calls->tracer, watch->detached, &error))
		ledger__note(&calls->collector->ledger, "%s", error.message);
	watch->phase_ns = clock__now();
	tracer__drain(calls->tracer, clock__now());
	if (watch->missed)
		ledger__mark_interpreted(&calls->collector->ledger, COVERAGE_LATE);
	else if (was_deaf)
		audit__all(watch);
	map__filter(&calls->collector->threads, expect_callees, calls);
	disarm(watch);
	tracer__drain(calls->tracer, clock__now());
	if (was_deaf)
		map__filter(&watch->threads, lose_unnamed, watch);
	plan__mark_rows(&watch->plan);
	tracer__py(calls->tracer)->gil_holder = 0;
	close(watch->image);
	watch->phase = WATCH_OFF;
	map__clear(&watch->threads, free);
	plan__clear(&watch->plan);
	watch->plan.exact_until_ns = UINT64_MAX;
}

static void mind_registers(struct watch *watch, uint64_t elapsed_ns)
{
	struct registers *registers = &watch->plan.registers;
	const uint64_t busy = registers__find_busy(registers, elapsed_ns, CODE_SHARE_MAX);

	if (process__has_other_image(registers->py->process, watch->image)) {
		watch__give_up(watch, "the process has called exec");
		watch->missed = true;
	} else if (registers__any_freed(registers) && !py_heap__is_ending(registers->py)) {
		watch__give_up(watch, "a function that was being watched has been deleted");
		watch->missed = true;
	} else if (busy && !plan__shun(&watch->plan, busy)) {
		watch__give_up(watch,
			       "a function is called so often that watchpoints would cost more");
	}
}

bool watch__add_compiler(struct watch *watch, uint64_t code)
{
	watch->plan.compiler = code;
	watch->plan.stale = true;
	if (watch->phase == WATCH_OFF || watch->stopped)
		return false;
	if (!apply_plan(watch))
		watch__give_up(watch, "no watchpoint could be set on torch.compile");
	return watch->phase > WATCH_ARMED;
}

void watch__want_pipelines(struct watch *watch)
{
	if (!watch->wants_pipelines && watch->phase != WATCH_OFF &&
	    !map__count(&watch->plan.shapes))
		watch__give_up(watch, "a framework was imported while tracing");
	watch->wants_pipelines = true;
}

bool watch__tend(struct watch *watch)
{
	const bool hurry = audit__new_requests(watch);
	const uint64_t now_ns = clock__now(), elapsed_ns = now_ns - watch->tended_ns;

	if (!watch->decoder || watch->stopped || !watch->calls->codes.py->address)
		return false;
	worth__weigh(watch, now_ns);
	if (watch->phase == WATCH_OFF && !watch->obstacle[0] &&
	    (watch->costly || watch->engine == ENGINE_WATCH))
		arm(watch);
	if (watch->phase != WATCH_OFF && !watch->obstacle[0])
		advance(watch, now_ns);
	if (watch->phase != WATCH_OFF && !hurry && elapsed_ns >= TEND_NS) {
		watch->tended_ns = now_ns;
		slots__tend(watch);
		mind_registers(watch, elapsed_ns);
		if (watch->phase > WATCH_ARMED && now_ns >= watch->next_audit_ns) {
			worth__charge(watch);
			audit__all(watch);
		}
	}
	if (watch->phase != WATCH_OFF && watch->obstacle[0])
		hand_back(watch);
	return hurry;
}

void watch__stop(struct watch *watch)
{
	if (watch->phase != WATCH_OFF) {
		slots__tend(watch);
		disarm(watch);
		close(watch->image);
	}
	watch->stopped = true;
}
