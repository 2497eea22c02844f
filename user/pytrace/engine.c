/*
 * The calls of plain functions are seen with probes on all of them, or watchpoints on a few.
 *
 * The probes are in the interpreter's own handlers. They miss nothing and need no plan, but every
 * call in the process pays. A watchpoint costs only the calls that it sees, but a thread has four.
 * One goes on the slot (slots.h), and the others on code objects (registers.h).
 *
 * So tracing begins with the probes, and hands over once they have cost enough to matter:
 *
 *	WATCH_OFF	the probes alone
 *	WATCH_ARMED	both report
 *	WATCH_DRAINING	the probes only end the calls that no watchpoint would
 *	WATCH_ALONE	the probes are gone
 *
 * Whenever the watchpoints cannot meet the needs, the probes come back. No register is ever taken
 * from one function for another: the next hand-over allocates them afresh.
 */
#include "pytrace/engine.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "cpython/heap.h"
#include "pytrace/by_name.h"
#include "pytrace/missed.h"
#include "pytrace/obstacles.h"
#include "pytrace/py_arguments.h"
#include "pytrace/py_instances.h"

#define BIT(batch) (1U << (batch))
#define ALL_CALLS (BIT(PY_BATCH_LASTING) | BIT(PY_BATCH_RAISES) | BIT(PY_BATCH_CALLS))

#define HURRY_NS 50000
#define TICK_NS (10 * NS_PER_MS)
#define OVERLAP_NS (20 * NS_PER_MS)   /* for a frame that was pushed unseen to reach its RESUME */
#define SETTLING_NS (500 * NS_PER_MS) /* for probes to be gone, on any kernel */
#define BUILDING_NS NS_PER_S	      /* after one definition or module, in which more are likely */
#define FREE_SHARE 0.005	      /* of the time, which probes may cost without a hand-over */
#define EXCESS_NS_MAX (40 * NS_PER_MS) /* what they may cost beyond that share */
#define RAISES_EXCESS_NS_MAX (5 * NS_PER_MS)
#define NOTED_NS_MIN (200 * NS_PER_MS) /* what they must have cost for the report to say why */

enum watch_policy {
	WATCH_WHEN_CHEAPER,
	WATCH_NEVER,
	WATCH_AT_ONCE,
};

static const struct engine_kind {
	const char *name;
	bool can_probe;
	enum watch_policy policy;
} kinds[] = {
	{ "auto", true, WATCH_WHEN_CHEAPER },
	{ "uprobe", true, WATCH_NEVER },
	{ "watch", true, WATCH_AT_ONCE },
	{ "sample", false },
};

enum watch_phase {
	WATCH_OFF,
	WATCH_ARMED,
	WATCH_DRAINING,
	WATCH_ALONE,
};

struct py_engine {
	struct py_calls *calls;
	const struct py_demand *demand;
	const struct py_probes *probes;
	enum watch_policy policy;
	bool can_probe;
	struct sampler sampler;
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

static struct py_shared *shared(const struct py_engine *engine)
{
	return tracer__py(engine->calls->tracer);
}

struct py_engine *py_engine__new(const char *name, struct py_calls *calls,
				 const struct py_demand *demand, struct execprof_error *error)
{
	const struct engine_kind *kind = kinds;
	struct py_engine *engine;

	while (name && strcmp(name, kind->name) != 0) {
		if (++kind == kinds + ARRAY_SIZE(kinds)) {
			error__usage(error, "--engine %s: expected auto, uprobe, watch or sample",
				     name);
			return NULL;
		}
	}
	engine = malloc(sizeof(*engine));
	if (!engine) {
		error__no_memory(error);
		return NULL;
	}
	*engine = (struct py_engine){ calls,	    demand,	     NULL,
				      kind->policy, kind->can_probe, .image = -1 };
	engine->sampler =
		(struct sampler){ calls->collector, calls->codes.py, calls->codes.presets };
	engine->registers = (struct registers){ calls, &engine->unprobed };
	engine->slots = (struct slots){ calls, &engine->unprobed };
	engine->hits =
		(struct hits){ calls, NULL, &engine->registers, &engine->slots, &engine->unprobed };
	return engine;
}

bool py_engine__can_probe(const struct py_engine *engine)
{
	return engine->can_probe;
}

static int attach(struct py_engine *engine, unsigned int batches, struct execprof_error *error)
{
	batches &= ~engine->batches;
	engine->batches |= batches;
	return py_probes__attach(engine->probes, engine->calls->tracer, batches, error);
}

static void attach_or_note(struct py_engine *engine, unsigned int batches)
{
	struct stats *stats = &engine->calls->collector->stats;
	struct execprof_error error;

	if (!attach(engine, batches, &error) ||
	    process__has_ended(engine->calls->codes.py->process))
		return;
	stats__note(stats, "%s", error.message);
	stats__mark_interpreted(stats, COVERAGE_PARTIAL);
}

static void detach(struct py_engine *engine, enum py_batch batch)
{
	if (engine->batches & BIT(batch))
		tracer__detach(engine->calls->tracer, batch);
	engine->batches &= ~BIT(batch);
}

/* An armed watchpoint slows the processor's copying. Call this before one is armed or closed. */
static void charge(struct py_engine *engine)
{
	struct process_usage usage;

	if (!process__usage(engine->calls->codes.py->process, &usage))
		return;
	if (engine->slots.armed || registers__count(&engine->registers))
		engine->armed_ns += costs__armed_ns(tracer__costs(engine->calls->tracer),
						    &engine->usage, &usage);
	engine->usage = usage;
}

/* --- The cost model: when a hand-over pays --- */

static const char *find_obstacle(const struct py_engine *engine)
{
	return engine->obstacle ?: obstacles__find(engine->calls, engine->probes);
}

static bool is_costly(const struct py_engine *engine)
{
	return engine->excess_ns > EXCESS_NS_MAX;
}

/* Watchpoints would not save the cost of the calls that have rows, so that is allowed for. */
static void update_excess(struct py_engine *engine, uint64_t elapsed_ns)
{
	const struct py_calls *calls = engine->calls;
	const uint64_t interpreter_ns = tracer__hit_counts(calls->tracer).interpreter_ns;
	uint64_t allowed_ns = (uint64_t)(FREE_SHARE * (double)elapsed_ns);

	if (engine->phase == WATCH_OFF)
		allowed_ns += 2 * (calls->frame_calls - engine->frame_calls) *
			      costs__of_hit(tracer__costs(calls->tracer), HIT_WATCHED);
	if (!is_costly(engine) || engine->phase == WATCH_ALONE)
		engine->excess_ns = since(allowed_ns, engine->excess_ns + interpreter_ns -
							      engine->interpreter_ns);
	engine->interpreter_ns = interpreter_ns;
	engine->frame_calls = calls->frame_calls;
}

static bool is_handover_due(const struct py_engine *engine)
{
	const bool has_pipelines = map__count(&engine->calls->functions.requests);

	if (engine->phase != WATCH_OFF || engine->policy == WATCH_NEVER || find_obstacle(engine) ||
	    (engine->demand->awaits_pipeline && !has_pipelines) ||
	    stage_functions__await_blocks(&engine->calls->functions) ||
	    since(engine->building_ns, clock__now()) < BUILDING_NS)
		return false;
	return is_costly(engine) ||
	       (engine->policy == WATCH_AT_ONCE && (has_pipelines || !engine->demand->pipelines));
}

/* --- New definitions of the patterns' functions, which have no watchpoint yet --- */

static void await_definitions(struct py_engine *engine)
{
	const struct patterns *patterns = engine->calls->codes.patterns;

	for (size_t i = 0; i < AWAITED_NAMES; i++)
		shared(engine)->awaited[i] = name_prefix__of(
			i < patterns->list.count ? patterns->list.items[i].name : NULL);
	attach_or_note(engine, BIT(PY_BATCH_BINDINGS));
}

static void forget_definitions(struct py_engine *engine)
{
	engine->has_definitions = false;
	engine->wants_probes = true;
}

static void take_definition(struct py_engine *engine, const struct definition_event *event)
{
	const struct patterns *patterns = engine->calls->codes.patterns;
	char module[PY_MODULE_MAX];

	snprintf(module, sizeof(module), "%.*s", PY_MODULE_MAX - 1, event->module);
	for (size_t i = 0; i < MIN(patterns->list.count, AWAITED_NAMES); i++) {
		const struct pattern *pattern = &patterns->list.items[i];

		if (!(event->awaited & BIT(i)) ||
		    (module[0] && !pattern__names_module(pattern, module)))
			continue;
		forget_definitions(engine);
		engine->building_ns = event->head.time_ns;
		if (unprobed__at(&engine->unprobed, event->head.time_ns))
			label__mark(pattern__label(pattern, &engine->calls->collector->stats,
						   pattern->label ?: pattern->name),
				    COVERAGE_LATE);
	}
}

/* Whether only a search for all definitions of the user's functions holds up the hand-over. */
static bool lacks_definitions(const struct py_engine *engine)
{
	return engine->probes && engine->calls->codes.patterns->list.count &&
	       !engine->has_definitions && is_handover_due(engine);
}

bool py_engine__begin_search(struct py_engine *engine)
{
	if (!lacks_definitions(engine))
		return false;
	await_definitions(engine);
	return true;
}

void py_engine__end_search(struct py_engine *engine, bool found_all)
{
	engine->has_definitions = found_all;
	if (!found_all)
		engine->obstacle = "the heap is too large to find all definitions of the functions";
}

/* --- The hand-over, and the way back --- */

static void enter_phase(struct py_engine *engine, enum watch_phase phase)
{
	engine->phase = phase;
	engine->phase_ns = clock__now();
}

static void open_image(struct py_engine *engine)
{
	close_fd(&engine->image);
	engine->image = process__open_image(engine->calls->codes.py->process);
}

static void begin_handover(struct py_engine *engine)
{
	open_image(engine);
	charge(engine);
	enter_phase(engine, WATCH_ARMED);
	engine->wants_probes = engine->calls->has_new_class = false;
	engine->calls->needs.has_changed = engine->slots.are_wanted = true;
	map__for_each(struct thread, thread, &engine->calls->collector->threads)
		slots__follow(&engine->slots, thread->tid);
}

/* Returns whether every need that can have a register has one. */
static bool allocate_registers(struct py_engine *engine)
{
	int status;

	if (!engine->calls->needs.has_changed)
		return true;
	charge(engine);
	status = registers__allocate(&engine->registers);
	/* While threads are starting, there is no telling whether they inherit a watchpoint. */
	if (status && (status != -EAGAIN || engine->phase > WATCH_ARMED))
		engine->wants_probes = true;
	if (status && status != -EAGAIN && status != -E2BIG)
		engine->obstacle = obstacles__of_failure(status);
	return !status;
}

static bool is_covered(const struct py_engine *engine, const struct thread *thread,
		       const struct span *span)
{
	return span->native || IS_INSTANCE_KEY(span->key) || span->py.caller ||
	       slots__cover(&engine->slots, thread->tid, span->key, UINT64_MAX) ||
	       registers__find(&engine->registers, span->py.code);
}

/* Whether any call is open whose end only the probes would see. */
static bool has_uncovered_call(const struct py_engine *engine)
{
	map__for_each(struct thread, thread, &engine->calls->collector->threads) {
		array__for_each(span, &thread->stack) {
			if (!is_covered(engine, thread, span))
				return true;
		}
		array__for_each(call, &thread->modules) {
			if (!IS_INSTANCE_KEY(call->key) &&
			    call->begin_ns <= engine->unprobed.from_ns)
				return true;
		}
	}
	return false;
}

static void advance_handover(struct py_engine *engine, uint64_t now_ns)
{
	struct py_calls *calls = engine->calls;

	if (!allocate_registers(engine) && engine->phase == WATCH_ARMED)
		engine->phase_ns = now_ns;
	if (now_ns < engine->phase_ns + OVERLAP_NS)
		return;
	if (engine->phase == WATCH_ARMED) {
		/* The first request shows where its slot is. */
		if (!is_costly(engine) && map__count(&calls->functions.requests) &&
		    !calls->stages->first_request_ns)
			return;
		enter_phase(engine, WATCH_DRAINING);
		engine->unprobed.from_ns = engine->phase_ns;
		engine->unprobed.until_ns = UINT64_MAX;
		slots__check(&engine->slots);
		registers__mark_needs(&engine->registers);
	} else if (engine->phase == WATCH_DRAINING) {
		if (has_uncovered_call(engine))
			return;
		detach(engine, PY_BATCH_CALLS);
		enter_phase(engine, WATCH_ALONE);
	} else if (now_ns < engine->phase_ns + SETTLING_NS) {
		engine->excess_ns = 0;
	} else if (engine->excess_ns > RAISES_EXCESS_NS_MAX && !calls->codes.patterns->list.count) {
		detach(engine, PY_BATCH_RAISES);
	}
}

static void disarm(struct py_engine *engine)
{
	uint64_t hits;

	charge(engine);
	slots__close(&engine->slots);
	registers__release_all(&engine->registers);
	/* The kernel skips a perf event's program while its CPU is in other BPF work. */
	hits = engine->slots.closed_hits + engine->registers.closed_hits;
	engine->skipped_hits =
		since(__atomic_load_n(&shared(engine)->watch_hits, __ATOMIC_RELAXED), hits);
}

static void expect_callees(struct py_calls *calls)
{
	map__for_each(struct thread, thread, &calls->collector->threads)
		py_calls__expect_callees(calls, thread);
}

static void hand_back(struct py_engine *engine)
{
	struct py_calls *calls = engine->calls;

	if (unprobed__now(&engine->unprobed)) {
		slots__tend(&engine->slots);
		expect_callees(calls);
		engine->unprobed.until_ns = clock__now();
		attach_or_note(engine, ALL_CALLS);
		engine->unprobed.probed_ns = clock__now();
		tracer__drain(calls->tracer, clock__now());
		hits__name_running(&engine->hits, false);
	}
	expect_callees(calls);
	tracer__drain(calls->tracer, clock__now());
	registers__mark_needs(&engine->registers);
	disarm(engine);
	tracer__drain(calls->tracer, clock__now());
	hits__forget(&engine->hits);
	slots__close(&engine->slots);
	shared(engine)->is_watching = false;
	enter_phase(engine, WATCH_OFF);
	engine->excess_ns = find_obstacle(engine) ? EXCESS_NS_MAX + 1 : 0;
}

static bool must_hand_back(struct py_engine *engine)
{
	const struct slots *slots = &engine->slots;
	const struct py_calls *calls = engine->calls;

	if (slots->failure == -ENOSPC &&
	    registers__count(&engine->registers) > obstacles__code_registers(calls))
		engine->wants_probes = true; /* we hold them all ourselves */
	else if (slots->failure)
		engine->obstacle = obstacles__of_failure(slots->failure);
	engine->slots.failure = 0;
	if (slots->is_cramped)
		engine->obstacle = "a request begins at the end of a chunk of Python's stack";
	return engine->wants_probes || calls->has_new_class ||
	       stage_functions__await_blocks(&engine->calls->functions) || find_obstacle(engine);
}

/* --- Attaching, events and ticks --- */

int py_engine__attach(struct py_engine *engine, const struct py_probes *probes,
		      struct execprof_error *error)
{
	struct py_calls *calls = engine->calls;
	const bool all_calls = engine->demand->all_calls || engine->policy == WATCH_NEVER;

	if (engine->probes) { /* another interpreter, after an exec */
		py_engine__restart(engine);
		hits__free(&engine->hits);
		engine->batches = 0;
	}
	engine->probes = engine->hits.probes = probes;
	if (engine->policy == WATCH_AT_ONCE && !tracer__costs(calls->tracer)->hit_ns[HIT_WATCHED])
		return error__set(
			error,
			"--engine watch: hardware watchpoints do not work here; use --engine auto, or in a container allow perf_event_open");
	if (attach(engine, all_calls || engine->obstacle ? ALL_CALLS : BIT(PY_BATCH_LASTING),
		   error) ||
	    (engine->demand->instances && attach(engine, BIT(PY_BATCH_INSTANCES), error)))
		return -1;
	if (engine->policy != WATCH_NEVER && calls->codes.patterns->list.count)
		await_definitions(engine);
	calls->instances_ns = engine->demand->instances ? clock__now() : 0;
	if (!(engine->batches & BIT(PY_BATCH_CALLS))) {
		begin_handover(engine);
		enter_phase(engine, WATCH_ALONE);
		engine->unprobed.until_ns = UINT64_MAX;
	}
	return 0;
}

/* Without the probes on all calls, the process had no module or pipeline that could be running. */
void py_engine__seed(struct py_engine *engine)
{
	if (!unprobed__now(&engine->unprobed))
		py_calls__seed(engine->calls);
}

static void take_instance(struct py_engine *engine, struct thread *thread,
			  const struct instance_event *event)
{
	const size_t depth = thread->stack.count;
	const struct span *request = thread__request(thread);
	const uint64_t place = request ? request->py.callees_place : 0;
	const uint32_t tid = event->head.tid;

	if (engine->phase != WATCH_OFF && event->head.type == EVENT_INSTANCE_RETURN)
		hits__end_inside(&engine->hits, thread, INSTANCE_KEY(event->sp), &event->head);
	engine->has_called_modules |= thread->modules.count;
	/* A pipeline may be called sooner after it is built than probes can be attached. */
	if (event->head.type == EVENT_INSTANCE_CHANGE && event->is_rewired &&
	    engine->demand->pipelines && !engine->has_called_modules) {
		engine->building_ns = event->head.time_ns;
		engine->wants_probes = true;
	}
	if (event->head.type == EVENT_INSTANCE_CALL && !request && !thread->modules.count)
		slots__expect(&engine->slots, tid, event->stack_top,
			      py_instances__callees_place(engine->calls, event));
	py_instances__handle(engine->calls, thread, event);
	request = thread__request(thread);
	if (engine->phase != WATCH_OFF &&
	    (thread->stack.count != depth || (request && request->py.callees_place != place)))
		slots__follow(&engine->slots, tid);
}

static void take_event_of(struct py_engine *engine, struct thread *thread, const struct event *head,
			  size_t size)
{
	const bool is_hit = head->type >= EVENT_WATCH_PUSH;

	if (head->type == EVENT_PY_ARGUMENT) {
		py_arguments__handle(engine->calls, thread, (const struct argument_event *)head);
	} else if (head->type >= EVENT_INSTANCE_CALL && !is_hit) {
		take_instance(engine, thread, (const struct instance_event *)head);
	} else if (engine->phase != WATCH_OFF) {
		hits__handle(&engine->hits, thread, head, size);
		slots__follow(&engine->slots, head->tid);
	} else if (!is_hit) {
		py_calls__handle(engine->calls, head, size);
	}
}

void py_engine__handle(struct py_engine *engine, const struct event *head, size_t size)
{
	struct collector *collector = engine->calls->collector;
	struct thread *thread;

	if (head->type == EVENT_PY_ENTER && unprobed__at(&engine->unprobed, head->time_ns))
		return;
	if (head->type == EVENT_PY_GREENLET) {
		greenlets__switch(&collector->greenlets, &collector->threads, head->tid,
				  ((const struct greenlet_event *)head)->greenlet);
	} else if (head->type == EVENT_PY_DEFINITION) {
		take_definition(engine, (const struct definition_event *)head);
	} else if (head->type == EVENT_PY_CODE || head->type == EVENT_PY_CODE_FREED) {
		py_calls__handle(engine->calls, head, size);
	} else if ((thread = collector__thread(collector, head->tid))) {
		take_event_of(engine, thread, head, size);
	}
}

/* Meets the needs that have just been added, if it can. */
static void meet_needs(struct py_engine *engine)
{
	if (!engine->probes || engine->is_stopped)
		return;
	if (engine->phase != WATCH_OFF && !must_hand_back(engine))
		allocate_registers(engine);
	if (engine->phase != WATCH_OFF && must_hand_back(engine))
		hand_back(engine);
	if (engine->phase == WATCH_OFF && engine->calls->needs.has_changed)
		registers__mark_needs(&engine->registers);
}

bool py_engine__add_compiler(struct py_engine *engine, uint64_t code)
{
	const bool was_unseen = unprobed__now(&engine->unprobed);

	py_needs__add(&engine->calls->needs, (struct py_need){ code, NEED_STAGE });
	meet_needs(engine);
	return was_unseen;
}

void py_engine__add_patterns(struct py_engine *engine)
{
	if (!engine->calls->tracer)
		return;
	forget_definitions(engine);
	meet_needs(engine);
	shared(engine)->epoch++; /* their functions may have been muted */
}

/* Grants hits to the slots, notices an exec, and frees registers. */
static void check_watchpoints(struct py_engine *engine, uint64_t elapsed_ns)
{
	const struct py_runtime *py = engine->calls->codes.py;
	uint64_t busy;

	slots__tend(&engine->slots);
	if (process__has_other_image(py->process, engine->image)) {
		py_engine__restart(engine);
		return;
	}
	if (py_heap__is_ending(py))
		return;
	busy = registers__find_busy(&engine->registers, elapsed_ns);
	engine->wants_probes |= busy != 0;
	array__for_each(need, &engine->calls->needs.list) {
		if (need->code == busy && need->kind >= NEED_STAGE)
			engine->obstacle =
				"a function is called so often that watchpoints would cost more";
	}
	registers__release_freed(&engine->registers);
}

/* Whether a request from before the attach is still open. Its end takes extra reads in BPF. */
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

static bool knows_running_thread(const struct py_engine *engine)
{
	return shared(engine)->gil_holder ||
	       py_layout__is_free_threaded(engine->calls->codes.py->layout);
}

/* Returns whether it wants to be called again at once. */
static bool tend_calls(struct py_engine *engine)
{
	struct py_calls *calls = engine->calls;
	const uint64_t now_ns = clock__now(), elapsed_ns = now_ns - engine->tick_ns;
	bool hurry;

	if (!engine->probes || engine->is_stopped || !calls->codes.py->address)
		return false;
	hurry = hits__name_running(&engine->hits, true);
	if (!shared(engine)->gil_holder)
		shared(engine)->gil_holder = py_stacks__gil_holder(calls->codes.py);
	if (engine->demand->instances && !calls->instances_ns) {
		attach_or_note(engine, BIT(PY_BATCH_INSTANCES));
		calls->instances_ns = clock__now();
	}
	meet_needs(engine);
	if (hurry || elapsed_ns < TICK_NS)
		return hurry;
	engine->tick_ns = now_ns;
	py_calls__refresh(calls);
	shared(engine)->has_older_requests = has_older_request(calls->collector);
	update_excess(engine, elapsed_ns);
	if (is_handover_due(engine) && !lacks_definitions(engine) && knows_running_thread(engine))
		begin_handover(engine);
	if (engine->phase != WATCH_OFF)
		check_watchpoints(engine, elapsed_ns);
	meet_needs(engine);
	if (engine->phase != WATCH_OFF)
		advance_handover(engine, now_ns);
	return false;
}

static void compare(const struct sample *sample, void *context)
{
	struct py_engine *engine = context;

	if (!engine->calls->instances_ns)
		return;
	by_name__check_sample(engine->calls, sample);
	if (engine->phase == WATCH_ALONE)
		missed__check_sample(&engine->hits, sample);
}

uint64_t py_engine__tend(struct py_engine *engine)
{
	if (tend_calls(engine))
		return clock__now() + HURRY_NS;
	if (!engine->demand->samples || !engine->calls->codes.py->address || engine->is_stopped)
		return UINT64_MAX;
	sampler__tend(&engine->sampler, compare, engine);
	return engine->sampler.due_ns;
}

void py_engine__catch_up(struct py_engine *engine)
{
	if (engine->phase > WATCH_ARMED && !engine->is_stopped)
		hits__name_running(&engine->hits, false);
	meet_needs(engine);
}

void py_engine__report(struct py_engine *engine, struct execprof_overview *facts)
{
	facts->engine = engine->demand->samples && facts->python ? "sample" : "uprobe";
	if (!engine->probes)
		return;
	facts->engine = engine->phase == WATCH_OFF ? "uprobe" : "watch";
	facts->lost_events += engine->skipped_hits;
	if (engine->skipped_hits)
		py_calls__mark_losses(engine->calls, true);
	charge(engine);
	facts->overhead_ns += engine->armed_ns;
	py_needs__mark_rows(&engine->calls->needs);
	slots__mark_rows(&engine->slots);
}

void py_engine__explain(const struct py_engine *engine, uint64_t duration_ns, char *out,
			size_t size)
{
	double share;

	out[0] = '\0';
	if (!engine || !duration_ns || !engine->probes || engine->phase != WATCH_OFF ||
	    engine->policy == WATCH_NEVER || !find_obstacle(engine))
		return;
	share = ratio(tracer__hit_counts(engine->calls->tracer).interpreter_ns, duration_ns);
	if (engine->policy == WATCH_AT_ONCE ||
	    (is_costly(engine) && engine->interpreter_ns >= NOTED_NS_MIN))
		snprintf(
			out, size,
			"every Python call is probed, at a cost of about %.0f%% of the time traced, because %s",
			100 * MIN(1, share), find_obstacle(engine));
}

/* The kernel has removed the watchpoints, so whatever they were for may have run unseen. */
void py_engine__restart(struct py_engine *engine)
{
	sampler__clear(&engine->sampler);
	if (!engine->probes)
		return;
	if (unprobed__now(&engine->unprobed) && registers__count(&engine->registers))
		stats__mark_interpreted(&engine->calls->collector->stats, COVERAGE_LATE);
	shared(engine)->gil_holder = 0;
	forget_definitions(engine);
	map__clear(&engine->registers.too_busy, NULL);
	open_image(engine);
}

void py_engine__stop(struct py_engine *engine)
{
	if (engine->probes && engine->phase != WATCH_OFF && !engine->is_stopped) {
		slots__tend(&engine->slots);
		registers__mark_needs(&engine->registers);
		disarm(engine);
	}
	engine->is_stopped = true;
}

void py_engine__free(struct py_engine *engine)
{
	if (!engine)
		return;
	sampler__clear(&engine->sampler);
	slots__free(&engine->slots);
	hits__free(&engine->hits);
	map__clear(&engine->registers.too_busy, NULL);
	close_fd(&engine->image);
	free(engine);
}
