#include "pytrace/py_steps.h"

#include <string.h>
#include <sys/param.h>

#include "cpython/lines.h"

static void answer(struct py_calls *calls, struct py_code_use *use, uint32_t serial,
		   enum py_verdict verdict)
{
	if (use->verdict < verdict) {
		use->verdict = verdict;
		tracer__set_py_verdict(calls->tracer, serial, verdict);
	}
}

static void enter(struct py_calls *calls, struct thread *thread, struct py_code_use *use,
		  const struct py_event *event)
{
	const ptrdiff_t depth = thread__find(thread, event->frame);
	struct py_call seen = {
		.entry = {
			.frame = event->frame,
			.place = event->place,
			.callees_place = event->callees_place,
			.function = { event->function, event->code_address, event->innermost },
			.begin_ns = event->head.time_ns,
			.self = { event->self, event->self_type, event->self_type_version },
		},
	};

	/*
	 * The interpreter runs RESUME again after it has quickened or instrumented the code, or
	 * made the thread a copy of it. And during a hand-over both engines report.
	 */
	if (thread->entered_frame == event->frame && thread->entered_code == event->code_address &&
	    depth >= 0)
		return;
	if (depth >= 0 && thread->stack.items[depth].py.awaits_entry) {
		thread->stack.items[depth].py.awaits_entry = false;
		return;
	}
	/* The frame's memory is being used again, so the call that had it is over. */
	if (depth >= 0)
		collector__abandon(calls->collector, thread, depth, event->head.time_ns);
	if (use->resumable)
		collector__discard(calls->collector, event->frame);
	memcpy(seen.entry.alias, event->alias, PY_ALIAS_MAX);
	answer(calls, use, event->code,
	       py_calls__open(calls, thread, use, &seen) ? PY_REPORT_AT_ONCE : PY_REPORT);
}

/* Any step shows that a generator runs: throw() and close() skip its RESUME. */
static void wake_generator(struct py_calls *calls, struct thread *thread,
			   const struct py_code_use *use, const struct py_event *event)
{
	const struct span older = {
		.label = use->label,
		.key = event->frame,
		.begin_ns = event->head.time_ns,
		.underway = true,
	};
	bool awaited = use->awaits;

	if (thread__find(thread, event->frame) >= 0)
		return;
	if (use->async_generator)
		awaited = event->head.type == EVENT_PY_RESUME &&
			  py_code__has_awaited(calls->codes.py, use->async_generator,
					       event->position);
	if (!collector__resume(calls->collector, thread, event->frame, awaited,
			       event->head.time_ns) &&
	    event->head.type == EVENT_PY_RESUME && use->label)
		collector__enter(calls->collector, thread, &older);
}

static void take_step(struct py_calls *calls, const struct py_event *event)
{
	struct py_code_use *use = py_codes__find(&calls->codes, event->code);
	const enum event_type step = event->head.type;
	struct thread *thread;

	if (!use) { /* sent before the verdict arrived, or after another took its slot */
		tracer__set_py_verdict(calls->tracer, event->code, PY_MUTE);
		return;
	}
	thread = collector__thread(calls->collector, event->head.tid);
	if (!thread || (step == EVENT_PY_CLOSE && thread__find(thread, event->frame) >= 0))
		return;
	thread->cost_ns = event->head.cost_ns;
	if (step == EVENT_PY_ENTER)
		enter(calls, thread, use, event);
	else if (use->resumable)
		wake_generator(calls, thread, use, event);

	if (step == EVENT_PY_SUSPEND)
		collector__suspend(calls->collector, thread, event->frame, event->head.time_ns);
	else if (step == EVENT_PY_RETURN || step == EVENT_PY_CLOSE ||
		 (step == EVENT_PY_RAISE && !py_handlers__cover(&use->handlers, event->position)))
		collector__exit(calls->collector, thread, event->frame, event->head.time_ns);
	thread->entered_frame = step == EVENT_PY_ENTER ? event->frame : 0;
	thread->entered_code = event->code_address;
}

/* The rows that a preset gives, as opposed to a pattern. */
static bool is_presets(const struct label *label)
{
	return label->kind == LABEL_MODULE || (label->interpreted && !label->origins.count);
}

static bool is_pythons(const struct label *label)
{
	return label->kind == LABEL_MODULE || label->interpreted;
}

static void mark_if_lost(struct py_calls *calls, const struct py_code_use *use)
{
	if (!use || !tracer__has_lost(calls->tracer, LOSS_OF_CODE(use->serial)))
		return;
	label__mark(use->label, COVERAGE_LOSSY);
	calls->has_lost_stages |=
		use->rule || use->wrapper || use->stands_in || use->compiles || use->callee_name;
}

void py_steps__mark_losses(struct py_calls *calls, bool of_any)
{
	map__for_each(struct py_code_use, use, &calls->codes.by_serial)
		mark_if_lost(calls, use);
	if (of_any)
		stats__mark_lossy(&calls->collector->stats, is_pythons);
	else if (calls->has_lost_stages || tracer__has_lost(calls->tracer, LOSS_OF_INSTANCE))
		stats__mark_lossy(&calls->collector->stats, is_presets);
}

void py_steps__handle(struct py_calls *calls, const struct event *head, size_t size)
{
	const struct py_code_event *introduction = (const struct py_code_event *)head;
	struct py_event event = { 0 };

	if (head->type == EVENT_PY_CODE) {
		if (!py_codes__learn(&calls->codes, introduction))
			tracer__set_py_verdict(calls->tracer, introduction->serial, PY_MUTE);
		return;
	}
	memcpy(&event, head, MIN(size, sizeof(event)));
	event.alias[PY_ALIAS_MAX - 1] = '\0';
	if (head->type != EVENT_PY_CODE_FREED) {
		take_step(calls, &event);
		return;
	}
	mark_if_lost(calls, py_codes__find(&calls->codes, event.code));
	py_codes__forget(&calls->codes, event.code);
}
