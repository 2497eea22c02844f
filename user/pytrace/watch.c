#include "pytrace/watch_parts.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cpython/heap.h"
#include "pytrace/py_instances.h"

#define TEND_NS (10 * NS_PER_MS)
#define MENTIONED_NS_MIN (200 * NS_PER_MS) /* that the probes have cost, for a note */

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

static int attach(struct watch *watch, unsigned int batches, struct execprof_error *error)
{
	batches &= ~watch->batches;
	watch->batches |= batches;
	return py_probes__attach(watch->probes, watch->calls->tracer, batches, error);
}

void watch__attach_or_note(struct watch *watch, unsigned int batches)
{
	struct stats *stats = &watch->calls->collector->stats;
	struct execprof_error error;

	if (!attach(watch, batches, &error) || process__has_ended(watch->calls->codes.py->process))
		return;
	stats__note(stats, "%s", error.message);
	stats__mark_interpreted(stats, COVERAGE_PARTIAL);
}

void watch__detach(struct watch *watch, enum py_batch batch)
{
	if (watch->batches & BIT(batch))
		tracer__detach(watch->calls->tracer, batch);
	watch->batches &= ~BIT(batch);
}

/* A watchpoint slows the processor's copying by merely being armed. */
void watch__charge(struct watch *watch)
{
	struct process_usage usage;

	if (!process__usage(watch->calls->codes.py->process, &usage))
		return;
	if (watch->slots.armed || registers__count(&watch->registers))
		watch->armed_ns +=
			costs__armed_ns(tracer__costs(watch->calls->tracer), &watch->usage, &usage);
	watch->usage = usage;
}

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
		definitions__await(watch);
	calls->instances_ns = watch->demand->instances ? clock__now() : 0;
	if (!(watch->batches & BIT(PY_BATCH_CALLS)))
		handover__skip(watch);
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

	if (head->type >= EVENT_INSTANCE_CALL && !is_hit) {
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
		definitions__take(watch, (const struct definition_event *)head);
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
	if (watch->phase != WATCH_OFF && !handover__must_undo(watch))
		grants__deal(watch);
	if (watch->phase != WATCH_OFF && handover__must_undo(watch))
		handover__undo(watch);
	if (watch->phase == WATCH_OFF && watch->calls->needs.has_changed)
		grants__judge(watch);
}

static void mind_process(struct watch *watch, uint64_t elapsed_ns)
{
	const struct py_runtime *py = watch->calls->codes.py;

	slots__tend(&watch->slots);
	if (process__has_other_image(py->process, watch->image))
		watch__restart(watch);
	else if (!py_heap__is_ending(py))
		grants__mind(watch, elapsed_ns);
}

static bool find_older_request(void *value, void *found)
{
	array__for_each(span, &((const struct thread *)value)->stack)
		*(bool *)found |= span->py.caller != 0;
	return true;
}

/* Each read of the target's memory counts, so the probes make some only while there is one. */
static void mind_older_requests(const struct watch *watch)
{
	bool found = false;

	map__filter(&watch->calls->collector->threads, find_older_request, &found);
	watch__shared(watch)->has_older_requests = found;
}

bool watch__tend(struct watch *watch)
{
	struct py_calls *calls = watch->calls;
	const uint64_t now_ns = clock__now(), elapsed_ns = now_ns - watch->tended_ns;
	bool hurry;

	if (!watch->probes || watch->is_stopped || !calls->codes.py->address)
		return false;
	hurry = hits__name_running(&watch->hits, true);
	if (!watch__shared(watch)->gil_holder)
		watch__shared(watch)->gil_holder = py_stacks__gil_holder(calls->codes.py);
	if (watch->demand->instances && !calls->instances_ns) {
		watch__attach_or_note(watch, BIT(PY_BATCH_INSTANCES));
		calls->instances_ns = clock__now();
	}
	watch__meet_needs(watch);
	if (hurry || elapsed_ns < TEND_NS)
		return hurry;
	watch->tended_ns = now_ns;
	py_calls__refresh(calls);
	mind_older_requests(watch);
	handover__weigh(watch, elapsed_ns);
	if (handover__is_due(watch) && !watch__lacks_definitions(watch) &&
	    watch__shared(watch)->gil_holder)
		handover__begin(watch);
	if (watch->phase != WATCH_OFF)
		mind_process(watch, elapsed_ns);
	watch__meet_needs(watch);
	if (watch->phase != WATCH_OFF)
		handover__advance(watch, now_ns);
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
	watch__charge(watch);
	facts->overhead_ns += watch->armed_ns;
	py_needs__mark_rows(&watch->calls->needs);
	slots__mark_rows(&watch->slots);
}

const char *watch__obstacle(const struct watch *watch)
{
	if (!watch->probes || watch->phase != WATCH_OFF || watch->policy == WATCH_NEVER ||
	    !(handover__is_costly(watch) || watch->policy == WATCH_AT_ONCE))
		return NULL;
	if (watch->policy != WATCH_AT_ONCE && watch->interpreter_ns < MENTIONED_NS_MIN)
		return NULL;
	return handover__obstacle(watch);
}

/* The kernel has removed the watchpoints, so whatever they were for may have run unseen. */
void watch__restart(struct watch *watch)
{
	if (!watch->probes)
		return;
	if (unprobed__now(&watch->unprobed) && registers__count(&watch->registers))
		stats__mark_interpreted(&watch->calls->collector->stats, COVERAGE_LATE);
	watch__shared(watch)->gil_holder = 0;
	watch__forget_definitions(watch);
	map__clear(&watch->shunned, NULL);
	handover__open_image(watch);
}

void watch__stop(struct watch *watch)
{
	if (watch->probes && watch->phase != WATCH_OFF && !watch->is_stopped) {
		slots__tend(&watch->slots);
		grants__judge(watch);
		handover__disarm(watch);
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
