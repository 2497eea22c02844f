#include "pytrace/engine.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "pytrace/by_name.h"
#include "pytrace/handover.h"
#include "pytrace/missed.h"
#include "pytrace/py_arguments.h"
#include "pytrace/py_found.h"
#include "pytrace/py_instances.h"
#include "pytrace/py_steps.h"

#define HURRY_NS 50000
#define TICK_NS (10 * NS_PER_MS)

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

struct py_engine {
	struct py_calls *calls;
	const struct py_demand *demand;
	bool can_probe;
	struct sampler sampler;
	struct handover handover;

	bool has_definitions; /* the needs include every definition of the patterns' functions */
	bool has_called_modules;
	uint64_t tick_ns;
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
	*engine = (struct py_engine){ calls, demand, kind->can_probe };
	engine->sampler =
		(struct sampler){ calls->collector, calls->codes.py, calls->codes.presets };
	handover__init(&engine->handover, calls, demand, kind->policy);
	return engine;
}

bool py_engine__can_probe(const struct py_engine *engine)
{
	return engine->can_probe;
}

/* --- New definitions of the patterns' functions, which have no watchpoint yet --- */

static void await_definitions(struct py_engine *engine)
{
	const struct patterns *patterns = engine->calls->codes.patterns;

	for (size_t i = 0; i < AWAITED_NAMES; i++)
		shared(engine)->awaited[i] = name_prefix__of(
			i < patterns->list.count ? patterns->list.items[i].name : NULL);
	handover__add_batch(&engine->handover, PY_BATCH_BINDINGS);
}

static void forget_definitions(struct py_engine *engine)
{
	engine->has_definitions = false;
	engine->handover.wants_probes = true;
}

static void take_definition(struct py_engine *engine, const struct definition_event *event)
{
	const struct patterns *patterns = engine->calls->codes.patterns;
	char module[PY_MODULE_MAX];

	snprintf(module, sizeof(module), "%.*s", PY_MODULE_MAX - 1, event->module);
	for (size_t i = 0; i < MIN(patterns->list.count, AWAITED_NAMES); i++) {
		const struct pattern *pattern = &patterns->list.items[i];

		if (!(event->awaited & 1U << i) ||
		    (module[0] && !pattern__names_module(pattern, module)))
			continue;
		forget_definitions(engine);
		engine->handover.building_ns = event->head.time_ns;
		if (unprobed__at(&engine->handover.unprobed, event->head.time_ns))
			label__mark(pattern__label(pattern, &engine->calls->collector->stats,
						   pattern->label ?: pattern->name),
				    COVERAGE_LATE);
	}
}

/* Whether only a search for all definitions of the user's functions holds up the hand-over. */
static bool lacks_definitions(const struct py_engine *engine)
{
	return engine->handover.probes && engine->calls->codes.patterns->list.count &&
	       !engine->has_definitions && handover__is_due(&engine->handover);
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
		engine->handover.obstacle =
			"the heap is too large to find all definitions of the functions";
}

/* --- Attaching, events and ticks --- */

int py_engine__attach(struct py_engine *engine, const struct py_probes *probes,
		      struct execprof_error *error)
{
	struct py_calls *calls = engine->calls;

	if (engine->handover.probes) /* another interpreter, after an exec */
		py_engine__restart(engine);
	if (handover__attach(&engine->handover, probes, error))
		return -1;
	if (engine->handover.policy != WATCH_NEVER && calls->codes.patterns->list.count)
		await_definitions(engine);
	calls->instances_ns = engine->demand->instances ? clock__now() : 0;
	return 0;
}

/* Without the probes on all calls, the process had no module or pipeline that could be running. */
void py_engine__seed(struct py_engine *engine)
{
	if (!unprobed__now(&engine->handover.unprobed))
		py_found__seed(engine->calls);
}

static void take_instance(struct py_engine *engine, struct thread *thread,
			  const struct instance_event *event)
{
	const size_t depth = thread->stack.count;
	const struct span *request = thread__request(thread);
	const uint64_t place = request ? request->py.callees_place : 0;
	const uint32_t tid = event->head.tid;

	if (engine->handover.phase != WATCH_OFF && event->head.type == EVENT_INSTANCE_RETURN)
		hits__end_inside(&engine->handover.hits, thread, INSTANCE_KEY(event->sp),
				 &event->head);
	engine->has_called_modules |= thread->modules.count;
	/* A pipeline may be called sooner after it is built than probes can be attached. */
	if (event->head.type == EVENT_INSTANCE_CHANGE && event->is_rewired &&
	    engine->demand->pipelines && !engine->has_called_modules) {
		engine->handover.building_ns = event->head.time_ns;
		engine->handover.wants_probes = true;
	}
	if (event->head.type == EVENT_INSTANCE_CALL && !request && !thread->modules.count)
		slots__expect(&engine->handover.slots, tid, event->stack_top,
			      py_instances__callees_place(engine->calls, event));
	py_instances__handle(engine->calls, thread, event);
	request = thread__request(thread);
	if (engine->handover.phase != WATCH_OFF &&
	    (thread->stack.count != depth || (request && request->py.callees_place != place)))
		slots__follow(&engine->handover.slots, tid);
}

static void take_event_of(struct py_engine *engine, struct thread *thread, const struct event *head,
			  size_t size)
{
	const bool is_hit = head->type >= EVENT_WATCH_PUSH;

	if (head->type == EVENT_PY_ARGUMENT) {
		py_arguments__handle(engine->calls, thread, (const struct argument_event *)head);
	} else if (head->type >= EVENT_INSTANCE_CALL && !is_hit) {
		take_instance(engine, thread, (const struct instance_event *)head);
	} else if (engine->handover.phase != WATCH_OFF) {
		hits__handle(&engine->handover.hits, thread, head, size);
		slots__follow(&engine->handover.slots, head->tid);
	} else if (!is_hit) {
		py_steps__handle(engine->calls, head, size);
	}
}

void py_engine__handle(struct py_engine *engine, const struct event *head, size_t size)
{
	struct collector *collector = engine->calls->collector;
	struct thread *thread;

	if (head->type == EVENT_PY_ENTER && unprobed__at(&engine->handover.unprobed, head->time_ns))
		return;
	if (head->type == EVENT_PY_GREENLET) {
		greenlets__switch(&collector->greenlets, &collector->threads, head->tid,
				  ((const struct greenlet_event *)head)->greenlet);
	} else if (head->type == EVENT_PY_DEFINITION) {
		take_definition(engine, (const struct definition_event *)head);
	} else if (head->type == EVENT_PY_CODE || head->type == EVENT_PY_CODE_FREED) {
		py_steps__handle(engine->calls, head, size);
	} else if ((thread = collector__thread(collector, head->tid))) {
		take_event_of(engine, thread, head, size);
	}
}

void py_engine__take_gap(struct py_engine *engine, uint32_t tid)
{
	hits__take_gap(&engine->handover.hits, tid);
}

bool py_engine__add_compiler(struct py_engine *engine, uint64_t code)
{
	const bool was_unseen = unprobed__now(&engine->handover.unprobed);

	py_needs__add(&engine->calls->needs, (struct py_need){ code, NEED_STAGE });
	handover__meet_needs(&engine->handover);
	return was_unseen;
}

void py_engine__add_patterns(struct py_engine *engine)
{
	if (!engine->calls->tracer)
		return;
	forget_definitions(engine);
	handover__meet_needs(&engine->handover);
	shared(engine)->epoch++; /* their functions may have been muted */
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

	if (!engine->handover.probes || engine->handover.is_stopped || !calls->codes.py->address)
		return false;
	hurry = hits__name_running(&engine->handover.hits, true);
	if (!shared(engine)->gil_holder)
		shared(engine)->gil_holder = py_stacks__gil_holder(calls->codes.py);
	if (engine->demand->instances && !calls->instances_ns) {
		handover__add_batch(&engine->handover, PY_BATCH_INSTANCES);
		calls->instances_ns = clock__now();
	}
	handover__meet_needs(&engine->handover);
	if (hurry || elapsed_ns < TICK_NS)
		return hurry;
	engine->tick_ns = now_ns;
	py_calls__refresh(calls);
	shared(engine)->has_older_requests = has_older_request(calls->collector);
	handover__update_cost(&engine->handover, elapsed_ns);
	if (handover__is_due(&engine->handover) && !lacks_definitions(engine) &&
	    knows_running_thread(engine))
		handover__begin(&engine->handover);
	if (handover__has_lost_watchpoints(&engine->handover))
		py_engine__restart(engine);
	handover__advance(&engine->handover, now_ns, elapsed_ns);
	return false;
}

static void compare(const struct sample *sample, void *context)
{
	struct py_engine *engine = context;

	if (!engine->calls->instances_ns)
		return;
	by_name__check_sample(engine->calls, sample);
	if (engine->handover.phase == WATCH_ALONE)
		missed__check_sample(&engine->handover.hits, sample);
}

uint64_t py_engine__tend(struct py_engine *engine)
{
	if (tend_calls(engine))
		return clock__now() + HURRY_NS;
	if (!engine->demand->samples || !engine->calls->codes.py->address ||
	    engine->handover.is_stopped)
		return UINT64_MAX;
	sampler__tend(&engine->sampler, engine->demand->slowdown, compare, engine);
	return engine->sampler.due_ns;
}

void py_engine__catch_up(struct py_engine *engine)
{
	if (engine->handover.phase > WATCH_ARMED && !engine->handover.is_stopped)
		hits__name_running(&engine->handover.hits, false);
	handover__meet_needs(&engine->handover);
}

void py_engine__report(struct py_engine *engine, struct execprof_overview *facts)
{
	facts->engine = engine->demand->samples && facts->python ? "sample" : "uprobe";
	if (engine->handover.probes)
		handover__report(&engine->handover, facts);
}

void py_engine__explain(const struct py_engine *engine, uint64_t duration_ns, char *out,
			size_t size)
{
	out[0] = '\0';
	if (engine)
		handover__explain(&engine->handover, duration_ns, out, size);
}

void py_engine__restart(struct py_engine *engine)
{
	sampler__clear(&engine->sampler);
	if (!engine->handover.probes)
		return;
	shared(engine)->gil_holder = 0;
	forget_definitions(engine);
	handover__restart(&engine->handover);
}

void py_engine__stop(struct py_engine *engine)
{
	handover__stop(&engine->handover);
}

void py_engine__free(struct py_engine *engine)
{
	if (!engine)
		return;
	sampler__clear(&engine->sampler);
	handover__free(&engine->handover);
	free(engine);
}
