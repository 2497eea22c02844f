#include "python/py_calls.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "cpython/functions.h"
#include "cpython/lines.h"
#include "torch/module.h"

static struct span span_of(const struct py_entry *entry, struct label *label)
{
	return (struct span){
		.label = label,
		.pipeline = label ? label->whole_of : NULL,
		.key = entry->frame,
		.begin_ns = entry->begin_ns,
		.underway = entry->underway,
		.code = entry->code,
		.awaits_entry = entry->found && !entry->underway,
	};
}

/* Fills in the rest of a sighting that has its entry. */
static void sight(struct py_calls *calls, const struct thread *thread,
		  const struct py_code_use *use, struct py_sighting *seen)
{
	const struct span *request = thread__request(thread);
	const struct py_entry *entry = &seen->entry;

	seen->rule = use->rule;
	if (use->wrapper && !seen->rule)
		seen->rule = presets__rule(calls->codes.presets, entry->alias);
	seen->direct = request && request->callees_place == entry->place;
	seen->stage = span_of(entry, NULL);
	seen->on_pipeline = seen->rule && stages__name(calls->stages, thread, seen->rule,
						       &entry->self, &seen->stage);
}

static struct label *callee_label(const struct py_calls *calls, const struct thread *thread,
				  const struct py_code_use *use, const struct py_sighting *seen)
{
	const struct py_runtime *py = calls->codes.py;
	const char *name =
		use->wrapper && seen->entry.alias[0] ? seen->entry.alias : use->callee_name;
	char type[PIPELINE_NAME_MAX], call[PIPELINE_NAME_MAX + sizeof(".__call__")];
	const char *dot = name ? strrchr(name, '.') : NULL;
	const bool is_call = seen->rule && seen->rule->kind == RULE_CALL && !seen->rule->is_named;
	struct label *label;

	if (!name)
		return NULL;
	/* Every torch module is called through one function, whose name says nothing. */
	if (is_call && py_type__name(py, seen->entry.self.type, type, sizeof(type))) {
		snprintf(call, sizeof(call), "%s.__call__", type);
		name = stages__name_callee(calls->stages, thread, &seen->entry.self) ?: call;
	}
	label = ledger__label(&calls->collector->ledger, LABEL_CALLEE, name);
	if (label)
		label->interpreted = true;
	if (calls->stages->late)
		label__mark(label, COVERAGE_LATE);
	/* From 3.13, a call of a class that has become frequent puts another frame in between. */
	if (py->layout->probe.minor >= 13 && dot && !strcmp(dot, ".__init__"))
		label__mark(label, COVERAGE_PARTIAL);
	return label;
}

/* What a user would call the code that runs: neither a decorator's nor a framework's way in. */
static uint64_t own_code(const struct py_calls *calls, const struct py_sighting *seen,
			 bool is_stage)
{
	const struct py_runtime *py = calls->codes.py;
	const struct receiver *self = &seen->entry.self;
	const uint64_t type = seen->stage.subject_type ?: self->type;
	uint64_t function = is_stage ? self->wrapper : 0, layers[PY_LAYERS_MAX];
	size_t count;

	if (is_stage && seen->rule && seen->rule->kind == RULE_CALL)
		function = py_object__lookup(py, type, MODULE_FORWARD)
				   ?: py_object__lookup(py, type,
							seen->rule->is_named ? seen->rule->function
									     : MODULE_CALL);
	count = py_functions__layers(py, function, layers);
	return count ? py__field(py, layers[count - 1], py->layout->probe.function_code)
		     : seen->entry.code;
}

static void open_span(struct py_calls *calls, struct thread *thread, const struct span *span,
		      const struct py_sighting *seen, bool is_stage)
{
	const struct py_runtime *py = calls->codes.py;
	struct row *row = collector__enter(calls->collector, thread, span);
	char file[PY_NAME_MAX];
	uint64_t code;

	if (!row || row->located)
		return;
	row->located = true;
	code = span->label->compiles ? seen->entry.self.object : own_code(calls, seen, is_stage);
	if (py__type_of(py, code) == py->code_type && py_code__file(py, code, file, sizeof(file))) {
		row->file = strdup(file);
		row->line = py__int(py, code, py->layout->probe.code_first_line);
	}
}

static void open_compile(struct py_calls *calls, struct thread *thread,
			 const struct py_sighting *seen)
{
	const struct span span =
		span_of(&seen->entry, compiler__label(calls->compiler, seen->entry.self.object));

	if (span.label)
		open_span(calls, thread, &span, seen, false);
}

/* Returns whether user space should be woken for such calls. */
static bool open_spans(struct py_calls *calls, struct thread *thread, const struct py_code_use *use,
		       struct py_sighting *seen)
{
	struct span own = span_of(&seen->entry, use->label), *request;
	bool calls_pipeline;

	sight(calls, thread, use, seen);
	calls_pipeline = seen->on_pipeline && seen->rule->kind == RULE_CALL;
	if (use->compiles)
		open_compile(calls, thread, seen);
	else if (seen->stage.label)
		open_span(calls, thread, &seen->stage, seen, true);
	else if (seen->direct && !calls_pipeline && !own.label)
		own.label = callee_label(calls, thread, use, seen);
	if (own.label && own.label != seen->stage.label) /* a pattern may name a stage's function */
		open_span(calls, thread, &own, seen, !use->label);

	request = thread__request(thread);
	if (request && calls_pipeline && use->rule)
		request->callees_place = seen->entry.callees_place;
	if (calls->observe)
		calls->observe(thread, seen, calls->observer);
	return seen->on_pipeline && seen->rule->wakes && !use->wrapper;
}

bool py_calls__read_frame(struct py_calls *calls, const struct py_frame *frame,
			  struct py_found *found)
{
	const struct py_runtime *py = calls->codes.py;
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint64_t alias = py__field(py, frame->function, layout->function_name);
	const uint32_t flags = py_code__flags(py, frame->code);
	const bool wrapper = alias && alias != py__field(py, frame->code, layout->code_name);
	struct py_entry *entry = &found->entry;
	struct py_function_name name;

	name.module[0] = '\0';
	if (!(flags & PY_CO_OPTIMIZED) || !py_code__qualname(py, frame->code, &name))
		return false;
	if ((calls->codes.patterns->list.count || !strcmp(name.qualname, DYNAMO_COMPILER)) &&
	    !py_code__module(py, frame->globals, &name))
		return false;
	snprintf(found->qualname, sizeof(found->qualname), "%.*s", PY_QUALNAME_MAX - 1,
		 name.qualname);
	*entry = (struct py_entry){
		.frame = frame->address,
		.place = py_layout__has_data_stack(py->layout) ? frame->address : frame->previous,
		.code = frame->code,
		.begin_ns = clock__now(),
		.underway = true,
		.found = true,
	};
	if (!py_codes__classify(&calls->codes, &name, flags, wrapper, &found->use))
		return true;
	entry->callees_place = frame->address + py_code__frame_size(py, frame->code);
	entry->self = receiver__read(py, py_frame__self(py, frame));
	entry->self.wrapper = wrapper ? frame->function : 0;
	if (!wrapper || !py_str__read(py, alias, entry->alias, sizeof(entry->alias)))
		entry->alias[0] = '\0';
	return true;
}

void py_calls__sight_found(struct py_calls *calls, const struct thread *thread,
			   const struct py_found *found, struct py_sighting *sighting)
{
	sighting->entry = found->entry;
	sight(calls, thread, &found->use, sighting);
}

void py_calls__open_found(struct py_calls *calls, struct thread *thread, struct py_found *found)
{
	struct py_sighting seen = { .entry = found->entry };

	found->use.callee_name = found->use.resumable ? NULL : found->qualname;
	open_spans(calls, thread, &found->use, &seen);
}

static void seed_stack(const struct py_stack *stack, void *context)
{
	struct py_calls *calls = context;
	struct thread *thread = collector__thread(calls->collector, stack->tid);
	struct py_found found;

	array__for_each(frame, &stack->frames) {
		if (!thread || !py_calls__read_frame(calls, frame, &found))
			continue;
		py_calls__open_found(calls, thread, &found);
		if (!py_layout__has_data_stack(calls->codes.py->layout) &&
		    thread__find(thread, frame->address) >= 0)
			tracer__expect_return(calls->tracer,
					      frame->previous ? frame->previous : frame->tid,
					      frame->address);
	}
	if (thread)
		py_calls__expect_callees(calls, thread);
}

void py_calls__expect_callees(struct py_calls *calls, const struct thread *thread)
{
	array__for_each(span, &thread->stack) {
		if (span->request)
			tracer__expect_callees(calls->tracer, span->callees_place);
	}
}

void py_calls__seed(struct py_calls *calls)
{
	py_stacks__for_each(calls->codes.py, seed_stack, calls);
}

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
	struct py_sighting seen = {
		.entry = {
			.frame = event->frame,
			.place = event->place,
			.callees_place = event->callees_place,
			.code = event->code_address,
			.begin_ns = event->head.time_ns,
			.self = { event->self, event->self_type, event->self_type_version, event->function },
		},
	};

	/*
	 * The interpreter runs RESUME again after it has quickened or instrumented the code, and
	 * during a hand-over both engines report.
	 */
	if (calls->previous.head.type == EVENT_PY_ENTER && calls->previous.frame == event->frame &&
	    calls->previous.code == event->code && depth >= 0)
		return;
	if (depth >= 0 && thread->stack.items[depth].awaits_entry) {
		thread->stack.items[depth].awaits_entry = false;
		return;
	}
	/* The frame's memory is being used again, so the call that had it is over. */
	if (depth >= 0)
		collector__abandon(calls->collector, thread, depth, event->head.time_ns);
	if (use->resumable)
		collector__discard(calls->collector, event->frame);
	memcpy(seen.entry.alias, event->alias, PY_ALIAS_MAX);
	answer(calls, use, event->code,
	       open_spans(calls, thread, use, &seen) ? PY_REPORT_AT_ONCE : PY_REPORT);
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

	if (thread__find(thread, event->frame) < 0 &&
	    !collector__resume(calls->collector, thread, event->frame, event->head.time_ns) &&
	    event->head.type == EVENT_PY_RESUME)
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
	calls->previous = *event;
}

void py_calls__handle(struct py_calls *calls, const struct event *head, size_t size)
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
	if (head->type == EVENT_PY_CODE_FREED)
		py_codes__forget(&calls->codes, event.code);
	else
		take_step(calls, &event);
}
