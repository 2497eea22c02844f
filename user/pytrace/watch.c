#include "pytrace/watch.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cpython/heap.h"
#include "python/py_instances.h"
#include "pytrace/obstacles.h"
#include "x86/insn.h"

#define TEND_NS (10 * NS_PER_MS)
#define OVERLAP_NS (20 * NS_PER_MS)   /* for a frame that was pushed unseen to reach its RESUME */
#define SETTLING_NS (500 * NS_PER_MS) /* for probes to be gone, on any kernel */
#define BUILDING_NS NS_PER_S	      /* after one definition or module, in which more are likely */
#define FREE_SHARE 0.005	      /* of the time, which probes may cost for nothing */
#define DEBT_NS_MAX (40 * NS_PER_MS)  /* and beyond that, before they are worth replacing */
#define MENTIONED_NS_MIN (200 * NS_PER_MS) /* that they have cost, for a note */
#define RAISES_DEBT_NS_MAX (5 * NS_PER_MS)
#define CODE_SHARE_MAX 0.10 /* of the time, for the hits on one code object */

#define BIT(batch) (1U << (batch))
#define ALL_CALLS (BIT(PY_BATCH_LASTING) | BIT(PY_BATCH_RAISES) | BIT(PY_BATCH_CALLS))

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
	unsigned int batches; /* those that are attached */
	bool is_stopped;

	enum watch_phase phase;
	uint64_t phase_ns;
	struct unprobed unprobed;
	uint64_t probed_ns; /* since when all calls have been probed, or until the hand-over were */
	const char *obstacle; /* one that is for good; or NULL */
	bool wants_probes;    /* for now */
	bool has_definitions; /* all of those that the patterns name */
	uint64_t building_ns; /* when one was last made, or a module for the first pipeline */
	bool has_called_modules;
	int image; /* see process__open_image() */

	struct registers registers;
	struct slots slots;
	struct hits hits;
	struct map shunned; /* a set of code objects that are called too often to watch */

	/* What the probes have cost beyond what they are worth, as of these readings. */
	uint64_t debt_ns;
	uint64_t tended_ns, interpreter_ns, frame_calls;

	struct process_usage usage; /* when armed_ns was last brought up to date */
	uint64_t armed_ns;
	uint64_t skipped_hits;
};

struct watch *watch__new(struct py_calls *calls, const struct py_demand *demand,
			 enum watch_policy policy)
{
	struct watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct watch){ calls, demand, .policy = policy, .image = -1 };
	watch->registers.py = calls->codes.py;
	watch->slots = (struct slots){ calls, &watch->unprobed };
	watch->hits =
		(struct hits){ calls, NULL, &watch->registers, &watch->slots, &watch->unprobed };
	return watch;
}

static struct py_shared *shared(const struct watch *watch)
{
	return tracer__py(watch->calls->tracer);
}

static int attach(struct watch *watch, unsigned int batches, struct execprof_error *error)
{
	batches &= ~watch->batches;
	watch->batches |= batches;
	return py_probes__attach(watch->probes, watch->calls->tracer, batches, error);
}

static void attach_or_note(struct watch *watch, unsigned int batches)
{
	struct ledger *ledger = &watch->calls->collector->ledger;
	struct execprof_error error;

	if (!attach(watch, batches, &error) || process__has_ended(watch->calls->codes.py->process))
		return;
	ledger__note(ledger, "%s", error.message);
	ledger__mark_interpreted(ledger, COVERAGE_PARTIAL);
}

static void detach(struct watch *watch, enum py_batch batch)
{
	if (watch->batches & BIT(batch))
		tracer__detach(watch->calls->tracer, batch);
	watch->batches &= ~BIT(batch);
}

/* A watchpoint slows the processor's copying by merely being armed. */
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

static void enter_phase(struct watch *watch, enum watch_phase phase)
{
	watch->phase = phase;
	watch->phase_ns = clock__now();
}

/* --- Meeting the needs --- */

static bool is_request(const struct py_need *need)
{
	return need->row && need->row->label->kind == LABEL_METHOD && need->kind == NEED_STAGE;
}

/* Returns 0, also for one that can do without, or a negative errno. */
static int grant(struct watch *watch, const struct py_need *need)
{
	const struct py_runtime *py = watch->calls->codes.py;

	if (registers__find(&watch->registers, need->code) ||
	    !py__is_alive(py, need->code, py->code_type))
		return 0;
	if (!need->is_watchable || map__get_id(&watch->shunned, need->code) ||
	    !obstacles__allow_watchpoints(watch->calls) ||
	    registers__count(&watch->registers) >= obstacles__code_registers(watch->calls))
		return need->kind >= NEED_STAGE ? -E2BIG : 0;
	if (!shared(watch)->gil_holder)
		return -EAGAIN;
	charge(watch);
	shared(watch)->is_watching = true;
	return registers__assign(&watch->registers, need->code, is_request(need),
				 unprobed__now(&watch->unprobed) ? UINT64_MAX : watch->probed_ns);
}

/* Marks the need for the calls that can have been missed so far. */
static void judge(const struct watch *watch, struct py_need *need)
{
	const struct watch_register *held = registers__find(&watch->registers, need->code);
	uint64_t covered_ns = held ? held->covered_ns : UINT64_MAX;
	const bool is_module = need->row && need->row->label->kind == LABEL_MODULE;

	if (!unprobed__now(&watch->unprobed))
		covered_ns = MIN(covered_ns, watch->probed_ns);
	if (covered_ns == UINT64_MAX && need->kind >= NEED_STAGE)
		return; /* the probes are on their way */
	if (covered_ns == UINT64_MAX && need->kind != NEED_SPARE)
		need->coverage =
			MAX(need->coverage, is_module ? COVERAGE_PARTIAL : COVERAGE_SAMPLED);
	else if (need->since_ns && need->since_ns < covered_ns && need->kind != NEED_SPARE)
		need->coverage = MAX(need->coverage, COVERAGE_LATE);
	need->since_ns = 0;
}

static void judge_all(struct watch *watch)
{
	array__for_each(need, &watch->calls->needs.list)
		judge(watch, need);
}

/* Returns whether all that can be armed is. */
static bool deal_registers(struct watch *watch)
{
	struct py_needs *needs = &watch->calls->needs;
	int status = 0;

	if (!needs->has_changed)
		return true;
	for (int kind = NEED_NAMED; kind >= NEED_SPARE; kind--) {
		array__for_each(need, &needs->list) {
			if (!status && (int)need->kind == kind)
				status = grant(watch, need);
		}
	}
	/* While threads are starting, there is no telling whether they inherit a watchpoint. */
	if (status && (status != -EAGAIN || watch->phase > WATCH_ARMED))
		watch->wants_probes = true;
	if (status && status != -EAGAIN && status != -E2BIG)
		watch->obstacle = obstacles__of_failure(status);
	needs->has_changed = status;
	if (!status)
		judge_all(watch);
	return !status;
}

static bool is_not_of(struct py_need *need, void *code)
{
	return need->code != *(const uint64_t *)code;
}

static void mind_registers(struct watch *watch, uint64_t elapsed_ns)
{
	struct py_needs *needs = &watch->calls->needs;
	uint64_t code = registers__find_busy(&watch->registers, elapsed_ns, CODE_SHARE_MAX);

	array__for_each(need, &needs->list) {
		if (need->code == code && need->kind >= NEED_STAGE)
			watch->obstacle =
				"a function is called so often that watchpoints would cost more";
	}
	if (code) {
		map__put_id(&watch->shunned, code, watch);
		watch->wants_probes = true;
	}
	while ((code = registers__find_freed(&watch->registers))) {
		registers__release(&watch->registers, code);
		py_needs__filter(needs, is_not_of, &code);
	}
}

/* --- New definitions of the user's functions --- */

static void await_names(struct watch *watch)
{
	const struct patterns *patterns = watch->calls->codes.patterns;

	for (size_t i = 0; i < AWAITED_NAMES; i++) {
		const char *name = i < patterns->list.count ? patterns->list.items[i].name : NULL;
		struct awaited_name awaited = { .start = UINT64_MAX }; /* which is no name */

		if (name) {
			const size_t length = MIN(strcspn(name, "."), sizeof(awaited.start));

			awaited.start = 0;
			memcpy(&awaited.start, name, length);
			memset(&awaited.mask, 0xff, MIN(length + 1, sizeof(awaited.mask)));
		}
		shared(watch)->awaited[i] = awaited;
	}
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
			label__mark(pattern__label(pattern, &watch->calls->collector->ledger,
						   pattern->label ?: pattern->name),
				    COVERAGE_LATE);
	}
}

/* --- From phase to phase --- */

static const char *obstacle_of(const struct watch *watch)
{
	return watch->obstacle ?: obstacles__find(watch->calls, watch->probes);
}

static bool is_costly(const struct watch *watch)
{
	return watch->debt_ns > DEBT_NS_MAX;
}

static bool would_hand_over(const struct watch *watch)
{
	const bool has_pipelines = map__count(&watch->calls->functions.requests);

	if (watch->phase != WATCH_OFF || watch->policy == WATCH_NEVER || obstacle_of(watch) ||
	    (watch->demand->awaits_pipeline && !has_pipelines) ||
	    since(watch->building_ns, clock__now()) < BUILDING_NS)
		return false;
	return is_costly(watch) ||
	       (watch->policy == WATCH_AT_ONCE && (has_pipelines || !watch->demand->pipelines));
}

bool watch__lacks_definitions(const struct watch *watch)
{
	return watch->probes && watch->calls->codes.patterns->list.count &&
	       !watch->has_definitions && would_hand_over(watch);
}

void watch__expect_definitions(struct watch *watch, bool will_come)
{
	watch->has_definitions = will_come;
	if (will_come)
		await_names(watch);
	else
		watch->obstacle = "the heap is too large to find all definitions of the functions";
}

static bool follow_thread(void *value, void *slots)
{
	slots__follow(slots, ((const struct thread *)value)->tid);
	return true;
}

static void open_image(struct watch *watch)
{
	if (watch->image >= 0)
		close(watch->image);
	watch->image = process__open_image(watch->calls->codes.py->process);
}

static void arm(struct watch *watch)
{
	open_image(watch);
	charge(watch);
	enter_phase(watch, WATCH_ARMED);
	watch->wants_probes = watch->calls->has_new_class = false;
	watch->calls->needs.has_changed = watch->slots.are_wanted = true;
	map__filter(&watch->calls->collector->threads, follow_thread, &watch->slots);
}

static bool is_covered(const struct watch *watch, const struct thread *thread,
		       const struct span *span)
{
	return span->native || IS_INSTANCE_KEY(span->key) || span->caller ||
	       slots__cover(&watch->slots, thread->tid, span->key, UINT64_MAX) ||
	       registers__find(&watch->registers, span->code);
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

static void advance(struct watch *watch, uint64_t now_ns)
{
	struct py_calls *calls = watch->calls;
	struct drain drain = { watch, true };

	if (!deal_registers(watch) && watch->phase == WATCH_ARMED)
		watch->phase_ns = now_ns;
	if (now_ns < watch->phase_ns + OVERLAP_NS)
		return;
	if (watch->phase == WATCH_ARMED) {
		/* The first request shows where its slot is. */
		if (!is_costly(watch) && map__count(&calls->functions.requests) &&
		    !calls->stages->first_request_ns)
			return;
		enter_phase(watch, WATCH_DRAINING);
		watch->unprobed = (struct unprobed){ watch->phase_ns, UINT64_MAX };
		slots__check(&watch->slots);
		judge_all(watch);
	} else if (watch->phase == WATCH_DRAINING) {
		map__filter(&calls->collector->threads, find_uncovered, &drain);
		if (!drain.is_done)
			return;
		detach(watch, PY_BATCH_CALLS);
		enter_phase(watch, WATCH_ALONE);
	} else if (now_ns < watch->phase_ns + SETTLING_NS) {
		watch->debt_ns = 0;
	} else if (watch->debt_ns > RAISES_DEBT_NS_MAX && !calls->codes.patterns->list.count) {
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

static bool expect_callees(void *thread, void *calls)
{
	py_calls__expect_callees(calls, thread);
	return true;
}

static void hand_back(struct watch *watch)
{
	struct py_calls *calls = watch->calls;

	if (unprobed__now(&watch->unprobed)) {
		slots__tend(&watch->slots);
		map__filter(&calls->collector->threads, expect_callees, calls);
		watch->unprobed.until_ns = clock__now();
		attach_or_note(watch, ALL_CALLS);
		watch->probed_ns = clock__now();
		tracer__drain(calls->tracer, clock__now());
		hits__name_running(&watch->hits, false);
	}
	map__filter(&calls->collector->threads, expect_callees, calls);
	tracer__drain(calls->tracer, clock__now());
	judge_all(watch);
	disarm(watch);
	tracer__drain(calls->tracer, clock__now());
	hits__forget(&watch->hits);
	slots__close(&watch->slots);
	shared(watch)->is_watching = false;
	enter_phase(watch, WATCH_OFF);
	watch->debt_ns = obstacle_of(watch) ? DEBT_NS_MAX + 1 : 0;
}

/* What a watchpoint would cost for the calls that have rows is no reason to hand over. */
static void weigh(struct watch *watch, uint64_t elapsed_ns)
{
	const struct py_calls *calls = watch->calls;
	const uint64_t interpreter_ns = tracer__tally(calls->tracer).interpreter_ns;
	uint64_t worth_ns = (uint64_t)(FREE_SHARE * (double)elapsed_ns);

	if (watch->phase == WATCH_OFF)
		worth_ns += 2 * (calls->frame_calls - watch->frame_calls) *
			    costs__of_hit(tracer__costs(calls->tracer), HIT_WATCHED);
	if (!is_costly(watch) || watch->phase == WATCH_ALONE)
		watch->debt_ns =
			since(worth_ns, watch->debt_ns + interpreter_ns - watch->interpreter_ns);
	watch->interpreter_ns = interpreter_ns;
	watch->frame_calls = calls->frame_calls;
}

static bool needs_probes(struct watch *watch)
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
	return watch->wants_probes || calls->has_new_class || obstacle_of(watch);
}

/* --- The interface --- */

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
	watch->registers.tracer = calls->tracer;
	if (watch->policy == WATCH_AT_ONCE && !tracer__costs(calls->tracer)->hit_ns[HIT_WATCHED])
		return error__set(
			error,
			"--engine watch: hardware watchpoints do not work here; use --engine auto, or in a container allow perf_event_open");
	if (attach(watch, all_calls || watch->obstacle ? ALL_CALLS : BIT(PY_BATCH_LASTING),
		   error) ||
	    (watch->demand->instances && attach(watch, BIT(PY_BATCH_INSTANCES), error)))
		return -1;
	if (watch->policy != WATCH_NEVER && calls->codes.patterns->list.count)
		await_names(watch);
	calls->instances_ns = watch->demand->instances ? clock__now() : 0;
	if (!(watch->batches & BIT(PY_BATCH_CALLS))) {
		arm(watch);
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
	const uint64_t place = request ? request->callees_place : 0;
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
	    (thread->stack.count != depth || (request && request->callees_place != place)))
		slots__follow(&watch->slots, tid);
}

void watch__handle(struct watch *watch, const struct event *head, size_t size)
{
	struct collector *collector = watch->calls->collector;
	const bool is_hit = head->type >= EVENT_WATCH_PUSH;
	struct thread *thread;

	if (head->type == EVENT_PY_GREENLET) {
		greenlets__switch(&collector->greenlets, &collector->threads, head->tid,
				  ((const struct greenlet_event *)head)->greenlet);
	} else if (head->type == EVENT_PY_DEFINITION) {
		take_definition(watch, (const struct definition_event *)head);
	} else if (head->type == EVENT_PY_CODE || head->type == EVENT_PY_CODE_FREED) {
		py_calls__handle(watch->calls, head, size);
	} else if ((head->type == EVENT_PY_ENTER &&
		    unprobed__at(&watch->unprobed, head->time_ns)) ||
		   !(thread = collector__thread(collector, head->tid))) {
		return;
	} else if (head->type >= EVENT_INSTANCE_CALL && !is_hit) {
		take_instance(watch, thread, (const struct instance_event *)head);
	} else if (watch->phase != WATCH_OFF) {
		hits__handle(&watch->hits, thread, head, size);
		slots__follow(&watch->slots, head->tid);
	} else if (!is_hit) {
		py_calls__handle(watch->calls, head, size);
	}
}

void watch__meet_needs(struct watch *watch)
{
	if (!watch->probes || watch->is_stopped)
		return;
	if (watch->phase != WATCH_OFF && !needs_probes(watch))
		deal_registers(watch);
	if (watch->phase != WATCH_OFF && needs_probes(watch))
		hand_back(watch);
	if (watch->phase == WATCH_OFF && watch->calls->needs.has_changed)
		judge_all(watch);
}

static void mind_process(struct watch *watch, uint64_t elapsed_ns)
{
	const struct py_runtime *py = watch->calls->codes.py;

	slots__tend(&watch->slots);
	if (process__has_other_image(py->process, watch->image))
		watch__restart(watch);
	else if (!py_heap__is_ending(py))
		mind_registers(watch, elapsed_ns);
}

bool watch__tend(struct watch *watch)
{
	struct py_calls *calls = watch->calls;
	const uint64_t now_ns = clock__now(), elapsed_ns = now_ns - watch->tended_ns;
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
	if (hurry || elapsed_ns < TEND_NS)
		return hurry;
	watch->tended_ns = now_ns;
	py_calls__refresh(calls);
	weigh(watch, elapsed_ns);
	if (would_hand_over(watch) && !watch__lacks_definitions(watch) && shared(watch)->gil_holder)
		arm(watch);
	if (watch->phase != WATCH_OFF)
		mind_process(watch, elapsed_ns);
	watch__meet_needs(watch);
	if (watch->phase != WATCH_OFF)
		advance(watch, now_ns);
	return false;
}

void watch__compare(struct watch *watch, const struct sample *sample)
{
	if (watch->calls->instances_ns && watch->phase == WATCH_ALONE)
		hits__compare(&watch->hits, sample);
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
	if (watch->policy != WATCH_AT_ONCE && watch->interpreter_ns < MENTIONED_NS_MIN)
		return NULL;
	return obstacle_of(watch);
}

/* The kernel has removed the watchpoints, so whatever they were for may have run unseen. */
void watch__restart(struct watch *watch)
{
	if (!watch->probes)
		return;
	if (unprobed__now(&watch->unprobed) && registers__count(&watch->registers))
		ledger__mark_interpreted(&watch->calls->collector->ledger, COVERAGE_LATE);
	shared(watch)->gil_holder = 0;
	watch__forget_definitions(watch);
	map__clear(&watch->shunned, NULL);
	open_image(watch);
}

void watch__stop(struct watch *watch)
{
	if (watch->probes && watch->phase != WATCH_OFF && !watch->is_stopped) {
		slots__tend(&watch->slots);
		judge_all(watch);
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
	map__clear(&watch->shunned, NULL);
	if (watch->image >= 0)
		close(watch->image);
	free(watch);
}
