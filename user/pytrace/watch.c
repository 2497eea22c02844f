#include "pytrace/watch.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cpython/heap.h"
#include "pytrace/missed.h"
#include "pytrace/obstacles.h"
#include "pytrace/py_arguments.h"
#include "pytrace/py_instances.h"

#define BIT(batch) (1U << (batch))
#define ALL_CALLS (BIT(PY_BATCH_LASTING) | BIT(PY_BATCH_RAISES) | BIT(PY_BATCH_CALLS))

#define TICK_NS (10 * NS_PER_MS)
#define OVERLAP_NS (20 * NS_PER_MS)   /* for a frame that was pushed unseen to reach its RESUME */
#define SETTLING_NS (500 * NS_PER_MS) /* for probes to be gone, on any kernel */
#define BUILDING_NS NS_PER_S	      /* after one definition or module, in which more are likely */
#define FREE_SHARE 0.005	      /* of the time, which probes may cost without a hand-over */
#define EXCESS_NS_MAX (40 * NS_PER_MS) /* what they may cost beyond that share */
#define RAISES_EXCESS_NS_MAX (5 * NS_PER_MS)
#define NOTED_NS_MIN (200 * NS_PER_MS) /* what they must have cost for the report to say why */

enum watch_phase {
	WATCH_OFF,
	WATCH_ARMED,
	WATCH_DRAINING,
	WATCH_ALONE,
};

struct watch {
	struct py_calls *calls;
	const struct py_demand *demand;
	const struct py_probes *probes;
	enum watch_policy policy;
	unsigned int batches; /* a bit for each that is attached */
	bool is_stopped;

	enum watch_phase phase;
	uint64_t phase_ns;
	struct unprobed unprobed;
	const char *obstacle; /* why the probes stay for good; or NULL */
	bool wants_probes;    /* the probes must come back, until the next hand-over */
	bool has_definitions; /* the needs include every definition of the patterns' functions */
	uint64_t building_ns; /* of the latest definition, or module for the first pipeline */
	bool has_called_modules;
	int image; /* see process__open_image() */

	struct registers registers;
	struct slots slots;
	struct hits hits;

	/* What the probes have cost beyond watchpoints, and the readings at the latest tick. */
	uint64_t excess_ns;
	uint64_t tick_ns, interpreter_ns, frame_calls;

	struct process_usage usage; /* when armed_ns was last brought up to date */
	uint64_t armed_ns;
	uint64_t skipped_hits;
};

static struct py_shared *shared(const struct watch *watch)
{
	return tracer__py(watch->calls->tracer);
}

struct watch *watch__new(struct py_calls *calls, const struct py_demand *demand,
			 enum watch_policy policy)
{
	struct watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct watch){ calls, demand, .policy = policy, .image = -1 };
	watch->registers = (struct registers){ calls, &watch->unprobed };
	watch->slots = (struct slots){ calls, &watch->unprobed };
	watch->hits =
		(struct hits){ calls, NULL, &watch->registers, &watch->slots, &watch->unprobed };
	return watch;
}

static int attach(struct watch *watch, unsigned int batches, struct execprof_error *error)
{
	batches &= ~watch->batches;
	watch->batches |= batches;
	return py_probes__attach(watch->probes, watch->calls->tracer, batches, error);
}

static void attach_or_note(struct watch *watch, unsigned int batches)
{
	struct stats *stats = &watch->calls->collector->stats;
	struct execprof_error error;

	if (!attach(watch, batches, &error) || process__has_ended(watch->calls->codes.py->process))
		return;
	stats__note(stats, "%s", error.message);
	stats__mark_interpreted(stats, COVERAGE_PARTIAL);
}

static void detach(struct watch *watch, enum py_batch batch)
{
	if (watch->batches & BIT(batch))
		tracer__detach(watch->calls->tracer, batch);
	watch->batches &= ~BIT(batch);
}

/* An armed watchpoint slows the processor's copying. Call this before one is armed or closed. */
static void charge(struct watch *watch)
{
	struct process_usage usage;

	if (!process__usage(watch->calls->codes.py->process, &usage))
		return;
	if (watch->slots.armed || registers__count(&watch->registers))
		watch->armed_ns +=
			costs__armed_ns(tracer__costs(watch->calls->tracer), &watch->usage, &usage);
	watch->usage = usage;
}

/* --- The cost model: when a hand-over pays --- */

static const char *find_obstacle(const struct watch *watch)
{
	return watch->obstacle ?: obstacles__find(watch->calls, watch->probes);
}

static bool is_costly(const struct watch *watch)
{
	return watch->excess_ns > EXCESS_NS_MAX;
}

/* Watchpoints would not save the cost of the calls that have rows, so that is allowed for. */
static void update_excess(struct watch *watch, uint64_t elapsed_ns)
{
	const struct py_calls *calls = watch->calls;
	const uint64_t interpreter_ns = tracer__hit_counts(calls->tracer).interpreter_ns;
	uint64_t allowed_ns = (uint64_t)(FREE_SHARE * (double)elapsed_ns);

	if (watch->phase == WATCH_OFF)
		allowed_ns += 2 * (calls->frame_calls - watch->frame_calls) *
			      costs__of_hit(tracer__costs(calls->tracer), HIT_WATCHED);
	if (!is_costly(watch) || watch->phase == WATCH_ALONE)
		watch->excess_ns = since(allowed_ns,
					 watch->excess_ns + interpreter_ns - watch->interpreter_ns);
	watch->interpreter_ns = interpreter_ns;
	watch->frame_calls = calls->frame_calls;
}

static bool is_handover_due(const struct watch *watch)
{
	const bool has_pipelines = map__count(&watch->calls->functions.requests);

	if (watch->phase != WATCH_OFF || watch->policy == WATCH_NEVER || find_obstacle(watch) ||
	    (watch->demand->awaits_pipeline && !has_pipelines) ||
	    stage_functions__await_blocks(&watch->calls->functions) ||
	    since(watch->building_ns, clock__now()) < BUILDING_NS)
		return false;
	return is_costly(watch) ||
	       (watch->policy == WATCH_AT_ONCE && (has_pipelines || !watch->demand->pipelines));
}

/* --- New definitions of the patterns' functions, which have no watchpoint yet --- */

static void await_definitions(struct watch *watch)
{
	const struct patterns *patterns = watch->calls->codes.patterns;

	for (size_t i = 0; i < AWAITED_NAMES; i++)
		shared(watch)->awaited[i] = name_prefix__of(
			i < patterns->list.count ? patterns->list.items[i].name : NULL);
	attach_or_note(watch, BIT(PY_BATCH_BINDINGS));
}

void watch__forget_definitions(struct watch *watch)
{
	watch->has_definitions = false;
	watch->wants_probes = true;
}

static void take_definition(struct watch *watch, const struct definition_event *event)
{
	const struct patterns *patterns = watch->calls->codes.patterns;
	char module[PY_MODULE_MAX];

	snprintf(module, sizeof(module), "%.*s", PY_MODULE_MAX - 1, event->module);
	for (size_t i = 0; i < MIN(patterns->list.count, AWAITED_NAMES); i++) {
		const struct pattern *pattern = &patterns->list.items[i];

		if (!(event->awaited & BIT(i)) ||
		    (module[0] && !pattern__names_module(pattern, module)))
			continue;
		watch__forget_definitions(watch);
		watch->building_ns = event->head.time_ns;
		if (unprobed__at(&watch->unprobed, event->head.time_ns))
			label__mark(pattern__label(pattern, &watch->calls->collector->stats,
						   pattern->label ?: pattern->name),
				    COVERAGE_LATE);
	}
}

bool watch__lacks_definitions(const struct watch *watch)
{
	return watch->probes && watch->calls->codes.patterns->list.count &&
	       !watch->has_definitions && is_handover_due(watch);
}

void watch__expect_definitions(struct watch *watch, bool will_come)
{
	watch->has_definitions = will_come;
	if (will_come)
		await_definitions(watch);
	else
		watch->obstacle = "the heap is too large to find all definitions of the functions";
}

/* --- The hand-over, and the way back --- */

static void enter_phase(struct watch *watch, enum watch_phase phase)
{
	watch->phase = phase;
	watch->phase_ns = clock__now();
}

static void open_image(struct watch *watch)
{
	if (watch->image >= 0)
		close(watch->image);
	watch->image = process__open_image(watch->calls->codes.py->process);
}

static void begin_handover(struct watch *watch)
{
	open_image(watch);
	charge(watch);
	enter_phase(watch, WATCH_ARMED);
	watch->wants_probes = watch->calls->has_new_class = false;
	watch->calls->needs.has_changed = watch->slots.are_wanted = true;
	map__for_each(struct thread, thread, &watch->calls->collector->threads)
		slots__follow(&watch->slots, thread->tid);
}

/* Returns whether every need that can have a register has one. */
static bool allocate_registers(struct watch *watch)
{
	int status;

	if (!watch->calls->needs.has_changed)
		return true;
	charge(watch);
	status = registers__allocate(&watch->registers);
	/* While threads are starting, there is no telling whether they inherit a watchpoint. */
	if (status && (status != -EAGAIN || watch->phase > WATCH_ARMED))
		watch->wants_probes = true;
	if (status && status != -EAGAIN && status != -E2BIG)
		watch->obstacle = obstacles__of_failure(status);
	return !status;
}

static bool is_covered(const struct watch *watch, const struct thread *thread,
		       const struct span *span)
{
	return span->native || IS_INSTANCE_KEY(span->key) || span->py.caller ||
	       slots__cover(&watch->slots, thread->tid, span->key, UINT64_MAX) ||
	       registers__find(&watch->registers, span->py.code);
}

/* Whether any call is open whose end only the probes would see. */
static bool has_uncovered_call(const struct watch *watch)
{
	map__for_each(struct thread, thread, &watch->calls->collector->threads) {
		array__for_each(span, &thread->stack) {
			if (!is_covered(watch, thread, span))
				return true;
		}
		array__for_each(call, &thread->modules) {
			if (!IS_INSTANCE_KEY(call->key) &&
			    call->begin_ns <= watch->unprobed.from_ns)
				return true;
		}
	}
	return false;
}

static void advance_handover(struct watch *watch, uint64_t now_ns)
{
	struct py_calls *calls = watch->calls;

	if (!allocate_registers(watch) && watch->phase == WATCH_ARMED)
		watch->phase_ns = now_ns;
	if (now_ns < watch->phase_ns + OVERLAP_NS)
		return;
	if (watch->phase == WATCH_ARMED) {
		/* The first request shows where its slot is. */
		if (!is_costly(watch) && map__count(&calls->functions.requests) &&
		    !calls->stages->first_request_ns)
			return;
		enter_phase(watch, WATCH_DRAINING);
		watch->unprobed.from_ns = watch->phase_ns;
		watch->unprobed.until_ns = UINT64_MAX;
		slots__check(&watch->slots);
		registers__mark_needs(&watch->registers);
	} else if (watch->phase == WATCH_DRAINING) {
		if (has_uncovered_call(watch))
			return;
		detach(watch, PY_BATCH_CALLS);
		enter_phase(watch, WATCH_ALONE);
	} else if (now_ns < watch->phase_ns + SETTLING_NS) {
		watch->excess_ns = 0;
	} else if (watch->excess_ns > RAISES_EXCESS_NS_MAX && !calls->codes.patterns->list.count) {
		detach(watch, PY_BATCH_RAISES);
	}
}

static void disarm(struct watch *watch)
{
	uint64_t hits;

	charge(watch);
	slots__close(&watch->slots);
	registers__release_all(&watch->registers);
	/* The kernel skips a perf event's program while its CPU is in other BPF work. */
	hits = watch->slots.closed_hits + watch->registers.closed_hits;
	watch->skipped_hits =
		since(__atomic_load_n(&shared(watch)->watch_hits, __ATOMIC_RELAXED), hits);
}

static void expect_callees(struct py_calls *calls)
{
	map__for_each(struct thread, thread, &calls->collector->threads)
		py_calls__expect_callees(calls, thread);
}

static void hand_back(struct watch *watch)
{
	struct py_calls *calls = watch->calls;

	if (unprobed__now(&watch->unprobed)) {
		slots__tend(&watch->slots);
		expect_callees(calls);
		watch->unprobed.until_ns = clock__now();
		attach_or_note(watch, ALL_CALLS);
		watch->unprobed.probed_ns = clock__now();
		tracer__drain(calls->tracer, clock__now());
		hits__name_running(&watch->hits, false);
	}
	expect_callees(calls);
	tracer__drain(calls->tracer, clock__now());
	registers__mark_needs(&watch->registers);
	disarm(watch);
	tracer__drain(calls->tracer, clock__now());
	hits__forget(&watch->hits);
	slots__close(&watch->slots);
	shared(watch)->is_watching = false;
	enter_phase(watch, WATCH_OFF);
	watch->excess_ns = find_obstacle(watch) ? EXCESS_NS_MAX + 1 : 0;
}

static bool must_hand_back(struct watch *watch)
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
	       stage_functions__await_blocks(&watch->calls->functions) || find_obstacle(watch);
}

/* --- Attaching, events and ticks --- */

int watch__attach(struct watch *watch, const struct py_probes *probes, struct execprof_error *error)
{
	struct py_calls *calls = watch->calls;
	const bool all_calls = watch->demand->all_calls || watch->policy == WATCH_NEVER;

	if (watch->probes) { /* another interpreter, after an exec */
		watch__restart(watch);
		hits__free(&watch->hits);
		watch->batches = 0;
	}
	watch->probes = watch->hits.probes = probes;
	if (watch->policy == WATCH_AT_ONCE && !tracer__costs(calls->tracer)->hit_ns[HIT_WATCHED])
		return error__set(
			error,
			"--engine watch: hardware watchpoints do not work here; use --engine auto, or in a container allow perf_event_open");
	if (attach(watch, all_calls || watch->obstacle ? ALL_CALLS : BIT(PY_BATCH_LASTING),
		   error) ||
	    (watch->demand->instances && attach(watch, BIT(PY_BATCH_INSTANCES), error)))
		return -1;
	if (watch->policy != WATCH_NEVER && calls->codes.patterns->list.count)
		await_definitions(watch);
	calls->instances_ns = watch->demand->instances ? clock__now() : 0;
	if (!(watch->batches & BIT(PY_BATCH_CALLS))) {
		begin_handover(watch);
		enter_phase(watch, WATCH_ALONE);
		watch->unprobed.until_ns = UINT64_MAX;
	}
	return 0;
}

static void take_instance(struct watch *watch, struct thread *thread,
			  const struct instance_event *event)
{
	const size_t depth = thread->stack.count;
	const struct span *request = thread__request(thread);
	const uint64_t place = request ? request->py.callees_place : 0;
	const uint32_t tid = event->head.tid;

	if (watch->phase != WATCH_OFF && event->head.type == EVENT_INSTANCE_RETURN)
		hits__end_inside(&watch->hits, thread, INSTANCE_KEY(event->sp), &event->head);
	watch->has_called_modules |= thread->modules.count;
	/* A pipeline may be called sooner after it is built than probes can be attached. */
	if (event->head.type == EVENT_INSTANCE_CHANGE && event->is_rewired &&
	    watch->demand->pipelines && !watch->has_called_modules) {
		watch->building_ns = event->head.time_ns;
		watch->wants_probes = true;
	}
	if (event->head.type == EVENT_INSTANCE_CALL && !request && !thread->modules.count)
		slots__expect(&watch->slots, tid, event->stack_top,
			      py_instances__callees_place(watch->calls, event));
	py_instances__handle(watch->calls, thread, event);
	request = thread__request(thread);
	if (watch->phase != WATCH_OFF &&
	    (thread->stack.count != depth || (request && request->py.callees_place != place)))
		slots__follow(&watch->slots, tid);
}

static void take_event_of(struct watch *watch, struct thread *thread, const struct event *head,
			  size_t size)
{
	const bool is_hit = head->type >= EVENT_WATCH_PUSH;

	if (head->type == EVENT_PY_ARGUMENT) {
		py_arguments__handle(watch->calls, thread, (const struct argument_event *)head);
	} else if (head->type >= EVENT_INSTANCE_CALL && !is_hit) {
		take_instance(watch, thread, (const struct instance_event *)head);
	} else if (watch->phase != WATCH_OFF) {
		hits__handle(&watch->hits, thread, head, size);
		slots__follow(&watch->slots, head->tid);
	} else if (!is_hit) {
		py_calls__handle(watch->calls, head, size);
	}
}

void watch__handle(struct watch *watch, const struct event *head, size_t size)
{
	struct collector *collector = watch->calls->collector;
	struct thread *thread;

	if (head->type == EVENT_PY_ENTER && unprobed__at(&watch->unprobed, head->time_ns))
		return;
	if (head->type == EVENT_PY_GREENLET) {
		greenlets__switch(&collector->greenlets, &collector->threads, head->tid,
				  ((const struct greenlet_event *)head)->greenlet);
	} else if (head->type == EVENT_PY_DEFINITION) {
		take_definition(watch, (const struct definition_event *)head);
	} else if (head->type == EVENT_PY_CODE || head->type == EVENT_PY_CODE_FREED) {
		py_calls__handle(watch->calls, head, size);
	} else if ((thread = collector__thread(collector, head->tid))) {
		take_event_of(watch, thread, head, size);
	}
}

void watch__meet_needs(struct watch *watch)
{
	if (!watch->probes || watch->is_stopped)
		return;
	if (watch->phase != WATCH_OFF && !must_hand_back(watch))
		allocate_registers(watch);
	if (watch->phase != WATCH_OFF && must_hand_back(watch))
		hand_back(watch);
	if (watch->phase == WATCH_OFF && watch->calls->needs.has_changed)
		registers__mark_needs(&watch->registers);
}

/* Grants hits to the slots, notices an exec, and frees registers. */
static void check_watchpoints(struct watch *watch, uint64_t elapsed_ns)
{
	const struct py_runtime *py = watch->calls->codes.py;
	uint64_t busy;

	slots__tend(&watch->slots);
	if (process__has_other_image(py->process, watch->image)) {
		watch__restart(watch);
		return;
	}
	if (py_heap__is_ending(py))
		return;
	busy = registers__find_busy(&watch->registers, elapsed_ns);
	watch->wants_probes |= busy != 0;
	array__for_each(need, &watch->calls->needs.list) {
		if (need->code == busy && need->kind >= NEED_STAGE)
			watch->obstacle =
				"a function is called so often that watchpoints would cost more";
	}
	registers__release_freed(&watch->registers);
}

/* Whether a request that began before the attach is still open. Its end takes extra reads in BPF.
 */
static bool has_older_request(const struct collector *collector)
{
	map__for_each(struct thread, thread, &collector->threads) {
		array__for_each(span, &thread->stack) {
			if (span->py.caller)
				return true;
		}
	}
	return false;
}

bool watch__tend(struct watch *watch)
{
	struct py_calls *calls = watch->calls;
	const uint64_t now_ns = clock__now(), elapsed_ns = now_ns - watch->tick_ns;
	bool hurry;

	if (!watch->probes || watch->is_stopped || !calls->codes.py->address)
		return false;
	hurry = hits__name_running(&watch->hits, true);
	if (!shared(watch)->gil_holder)
		shared(watch)->gil_holder = py_stacks__gil_holder(calls->codes.py);
	if (watch->demand->instances && !calls->instances_ns) {
		attach_or_note(watch, BIT(PY_BATCH_INSTANCES));
		calls->instances_ns = clock__now();
	}
	watch__meet_needs(watch);
	if (hurry || elapsed_ns < TICK_NS)
		return hurry;
	watch->tick_ns = now_ns;
	py_calls__refresh(calls);
	shared(watch)->has_older_requests = has_older_request(calls->collector);
	update_excess(watch, elapsed_ns);
	if (is_handover_due(watch) && !watch__lacks_definitions(watch) && shared(watch)->gil_holder)
		begin_handover(watch);
	if (watch->phase != WATCH_OFF)
		check_watchpoints(watch, elapsed_ns);
	watch__meet_needs(watch);
	if (watch->phase != WATCH_OFF)
		advance_handover(watch, now_ns);
	return false;
}

void watch__compare(struct watch *watch, const struct sample *sample)
{
	if (watch->calls->instances_ns && watch->phase == WATCH_ALONE)
		missed__check_sample(&watch->hits, sample);
}

void watch__catch_up(struct watch *watch)
{
	if (watch->phase > WATCH_ARMED && !watch->is_stopped)
		hits__name_running(&watch->hits, false);
	watch__meet_needs(watch);
}

bool watch__probes_all_calls(const struct watch *watch)
{
	return !unprobed__now(&watch->unprobed);
}

void watch__report(struct watch *watch, struct execprof_overview *facts)
{
	if (!watch->probes)
		return;
	facts->engine = watch->phase == WATCH_OFF ? "uprobe" : "watch";
	facts->lost_events += watch->skipped_hits;
	if (watch->skipped_hits)
		py_calls__mark_losses(watch->calls, true);
	charge(watch);
	facts->overhead_ns += watch->armed_ns;
	py_needs__mark_rows(&watch->calls->needs);
	slots__mark_rows(&watch->slots);
}

const char *watch__obstacle(const struct watch *watch)
{
	if (!watch->probes || watch->phase != WATCH_OFF || watch->policy == WATCH_NEVER ||
	    !(is_costly(watch) || watch->policy == WATCH_AT_ONCE))
		return NULL;
	if (watch->policy != WATCH_AT_ONCE && watch->interpreter_ns < NOTED_NS_MIN)
		return NULL;
	return find_obstacle(watch);
}

/* The kernel has removed the watchpoints, so whatever they were for may have run unseen. */
void watch__restart(struct watch *watch)
{
	if (!watch->probes)
		return;
	if (unprobed__now(&watch->unprobed) && registers__count(&watch->registers))
		stats__mark_interpreted(&watch->calls->collector->stats, COVERAGE_LATE);
	shared(watch)->gil_holder = 0;
	watch__forget_definitions(watch);
	map__clear(&watch->registers.too_busy, NULL);
	open_image(watch);
}

void watch__stop(struct watch *watch)
{
	if (watch->probes && watch->phase != WATCH_OFF && !watch->is_stopped) {
		slots__tend(&watch->slots);
		registers__mark_needs(&watch->registers);
		disarm(watch);
	}
	watch->is_stopped = true;
}

void watch__free(struct watch *watch)
{
	if (!watch)
		return;
	slots__free(&watch->slots);
	hits__free(&watch->hits);
	map__clear(&watch->registers.too_busy, NULL);
	if (watch->image >= 0)
		close(watch->image);
	free(watch);
}
