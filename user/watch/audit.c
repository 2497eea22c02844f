/*
 * The part of watch/watch.h that reads the threads' stacks.
 *
 * A stack changes while it is read, but each change that we follow makes an event. So after reading
 * one we handle the events so far, and believe it only if its thread has had none meanwhile.
 */
#include "watch/watch.h"

#include <sys/param.h>

#include "base/clock.h"
#include "cpython/heap.h"

#define SHOWING_NS_MAX (20 * NS_PER_MS)
#define INTERVAL_NS_MIN (100 * NS_PER_MS)
#define INTERVAL_NS_MAX (2 * NS_PER_S)
#define INTERVAL_TO_EFFORT 200

struct audit {
	struct watch *watch;
	bool whole; /* else it is only for the call that was pushed */
	bool only_requests;
	uint64_t begin_ns;
	uint64_t read_ns;	      /* when the reading of the current stack began */
	ARRAY(struct py_found) found; /* its frames that can matter, outermost first */
	bool waiting;
};

static struct thread *spans_of(const struct audit *audit, const struct watch_thread *own)
{
	return collector__thread(audit->watch->calls->collector, own->tid);
}

static struct py_found *find(const struct audit *audit, uint64_t frame)
{
	array__for_each(found, &audit->found) {
		if (found->entry.frame == frame)
			return found;
	}
	return NULL;
}

static void read_frames(struct audit *audit, const struct py_stack *stack)
{
	const struct watch_thread *own = map__get_id(&audit->watch->threads, stack->tid);
	const struct thread *thread = own ? spans_of(audit, own) : NULL;
	struct py_found found, *slot;

	audit->found.count = 0;
	array__for_each(frame, &stack->frames) {
		const bool pushed = own && own->pushed.frame == frame->address;

		if ((!pushed && !audit->whole) ||
		    !py_calls__read_frame(audit->watch->calls, frame, &found))
			continue;
		if ((pushed || found.use.rule || found.use.wrapper || found.use.compiles ||
		     (thread && thread__find(thread, frame->address) >= 0)) &&
		    (slot = array__add(&audit->found)))
			*slot = found;
	}
}

static void name_pushed(const struct audit *audit, struct watch_thread *own, struct thread *thread)
{
	struct py_found *found = own->pushed.frame ? find(audit, own->pushed.frame) : NULL;
	const ptrdiff_t depth = thread__find(thread, own->pushed.frame);

	if (!found || (own->pushed.code && own->pushed.code != found->entry.code))
		return;
	if (depth >= 0)
		collector__abandon(audit->watch->calls->collector, thread, depth,
				   own->pushed.time_ns);
	own->pushed.frame = 0;
	thread->cost_ns = own->pushed.cost_ns;
	found->entry.begin_ns = own->pushed.time_ns;
	found->entry.underway = false;
	py_calls__open_found(audit->watch->calls, thread, found);
}

/* Compiled code runs in a frame of its own. The function's waits, unlinked, at its first step. */
static bool is_stood_in_for(const struct audit *audit, const struct span *span)
{
	return audit->watch->plan.compiler &&
	       py_frame__is_waiting(audit->watch->calls->codes.py, span->key, span->code);
}

/* Its end was not seen. A frame that is being cleared is not found either, so look twice. */
static void drop_vanished(const struct audit *audit, struct watch_thread *own,
			  struct thread *thread)
{
	const uint64_t before = own->vanished;

	own->vanished = 0;
	array__for_each(span, &thread->stack) {
		if (span->native || find(audit, span->key) || is_stood_in_for(audit, span))
			continue;
		own->vanished = span->begin_ns;
		if (before == span->begin_ns)
			collector__abandon(audit->watch->calls->collector, thread,
					   span - thread->stack.items, audit->read_ns);
		return;
	}
}

/* It began before the code that its class begins in had a register. */
static void catch_request(struct watch *watch, struct thread *thread, struct py_found *found,
			  const struct span *request)
{
	struct shape *shape = watch__shape(watch, request);

	if (shape) {
		shape->missed = true;
		shape->request = ++watch->plan.requests;
		watch->plan.stale = true;
	}
	if (!shape || shape->way.code != found->entry.code ||
	    registers__find(&watch->plan.registers, found->entry.code))
		py_calls__open_found(watch->calls, thread, found);
}

static void look_for_missed(const struct audit *audit, struct watch_thread *own,
			    struct thread *thread)
{
	struct watch *watch = audit->watch;
	const struct span *request = thread__request(thread);
	const struct py_found *first = request ? find(audit, request->key) : audit->found.items;
	struct py_sighting seen;

	array__for_each(found, &audit->found) {
		if (!first || found < first || found->entry.frame == own->left)
			continue;
		py_calls__sight_found(watch->calls, thread, found, &seen);
		if (found->use.compiles && thread__find(thread, found->entry.frame) < 0) {
			py_calls__open_found(watch->calls, thread, found);
			return;
		}
		if (seen.stage.pipeline)
			catch_request(watch, thread, found, &seen.stage);
		else if (seen.stage.label && !seen.direct)
			plan__saw(&watch->plan, own->cast ? own->cast->shape : NULL, &seen, true);
		else if (seen.stage.label
				 ? own->slot.frame == found->entry.frame
				 : seen.on_pipeline && request && seen.rule->kind == RULE_CALL &&
					   found->entry.callees_place > request->callees_place)
			py_calls__open_found(watch->calls, thread, found);
		if (seen.stage.label)
			return;
	}
}

static void examine(const struct py_stack *stack, void *context)
{
	struct audit *audit = context;
	struct watch *watch = audit->watch;
	struct watch_thread *own = map__get_id(&watch->threads, stack->tid);
	struct thread *thread = NULL;

	read_frames(audit, stack);
	if (!own && audit->found.count)
		own = watch__thread(watch, stack->tid);
	if (own) {
		own->listed_ns = audit->begin_ns;
		tracer__drain(watch->calls->tracer, clock__now());
		thread = spans_of(audit, own);
	}
	if (thread && stack->whole && own->heard_ns < audit->read_ns) {
		own->audited_ns = audit->read_ns;
		name_pushed(audit, own, thread);
		slots__follow(watch, own);
		if (audit->whole)
			drop_vanished(audit, own, thread);
		if (audit->whole && watch->plan.stages && !own->pushed.frame)
			look_for_missed(audit, own, thread);
		slots__follow(watch, own);
	}
	audit->read_ns = clock__now();
}

static bool may_be_request(const struct audit *audit, const struct watch_thread *own)
{
	return own->pushed.code && plan__is_root(&audit->watch->plan, own->pushed.code);
}

static bool name_thread(void *value, void *context)
{
	struct watch_thread *own = value;
	struct audit *audit = context;
	struct py_stack stack = { .whole = false };

	audit->read_ns = clock__now();
	if (!own->pushed.frame || (audit->only_requests && !may_be_request(audit, own)))
		return true;
	py_stack__read(&stack, audit->watch->calls->codes.py, own->state);
	stack.tid = own->tid;
	examine(&stack, audit);
	array__free(&stack.frames);
	audit->waiting |= own->pushed.frame && own->pushed.code &&
			  clock__now() - own->pushed.time_ns < SHOWING_NS_MAX;
	return true;
}

static bool name_calls(struct watch *watch, bool only_requests)
{
	struct audit audit = { watch, .only_requests = only_requests, .begin_ns = clock__now() };

	if (watch->phase > WATCH_ARMED && !watch->stopped)
		map__filter(&watch->threads, name_thread, &audit);
	array__free(&audit.found);
	return audit.waiting;
}

bool audit__new_requests(struct watch *watch)
{
	return name_calls(watch, true);
}

void audit__running_calls(struct watch *watch)
{
	name_calls(watch, false);
}

static bool keep_if_alive(void *value, void *context)
{
	struct watch_thread *own = value;
	const struct audit *audit = context;
	struct watch *watch = audit->watch;
	struct thread *thread;

	if (MAX(own->listed_ns, own->heard_ns) >= audit->begin_ns ||
	    process__thread(watch->calls->codes.py->process, own->tid))
		return true;
	if (!own->ended) { /* its last events may still be on their way */
		own->ended = true;
		return true;
	}
	thread = spans_of(audit, own);
	if (thread)
		collector__abandon(watch->calls->collector, thread, 0, audit->begin_ns);
	slots__follow(watch, own);
	slots__close(watch, own);
	free(own);
	return false;
}

void audit__all(struct watch *watch)
{
	const uint64_t begin_ns = clock__now(), effort_ns = clock__effort();
	struct audit audit = { watch, .whole = true, .begin_ns = begin_ns, .read_ns = begin_ns };
	uint64_t interval_ns;

	py_stacks__for_each(watch->calls->codes.py, examine, &audit);
	if (!py_heap__is_ending(watch->calls->codes.py))
		map__filter(&watch->threads, keep_if_alive, &audit);
	array__free(&audit.found);
	interval_ns = MIN(INTERVAL_TO_EFFORT * (clock__effort() - effort_ns), INTERVAL_NS_MAX);
	watch->next_audit_ns = begin_ns + MAX(interval_ns, INTERVAL_NS_MIN);
}
