#include "trace/py_calls.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "cpython/stacks.h"

struct code {
	struct label *label;	 /* from a pattern */
	const struct rule *rule; /* from the preset, by its own name */
	bool wrapper;		 /* the preset may want it by the name of what it wraps */
	bool resumable;
	bool wakes;
	struct py_handlers handlers;
};

/* Two modules may each have a `run`. The second one's row says which it is. */
static struct label *label_by_name(struct ledger *ledger, const struct py_function_name *name)
{
	struct label *label = ledger__label(ledger, LABEL_METHOD, name->qualname);
	char full[sizeof(*name)];

	if (!label || !label->origins.count || label__has_origin(label, name->module))
		return label;
	snprintf(full, sizeof(full), "%s:%s", name->module, name->qualname);
	return ledger__label(ledger, LABEL_METHOD, full);
}

static void offer_as_near_match(struct pattern *pattern, const struct py_function_name *name,
				bool in_scope)
{
	const int distance = suggest__distance(pattern->name, name->qualname);
	char text[sizeof(*name)];

	if (distance < 0 || (!in_scope && distance > 1))
		return;
	snprintf(text, sizeof(text), "%s:%s", name->module, name->qualname);
	if (in_scope || suggest__distance(pattern->scope, name->module) >= 0 ||
	    !strcmp(name->module, "__main__"))
		suggestions__offer(&pattern->near, 2 * distance + !in_scope, text);
	else if (!distance && !strpbrk(pattern->name, "*?["))
		suggestions__offer(&pattern->near, 10, text);
}

struct label *py_calls__label(struct py_calls *calls, const struct py_function_name *name)
{
	struct ledger *ledger = &calls->collector->ledger;
	struct label *label = NULL;

	array__for_each(pattern, &calls->patterns->list) {
		const bool in_scope = glob__matches(pattern->scope, name->module);

		pattern->scope_seen |= in_scope;
		if (!in_scope || !glob__matches(pattern->name, name->qualname)) {
			if (!pattern->matched)
				offer_as_near_match(pattern, name, in_scope);
			continue;
		}
		pattern->matched = true;
		if (label)
			continue;
		label = pattern->label ? ledger__label(ledger, LABEL_METHOD, pattern->label)
				       : label_by_name(ledger, name);
		label__add_origin(label, name->module);
		if (calls->late)
			label__mark(label, COVERAGE_LATE);
	}
	return label;
}

/* Returns whether calls of this code can matter. */
static bool classify(struct py_calls *calls, const struct py_function_name *name, uint32_t flags,
		     bool wrapper, struct code *code)
{
	const char *dot = strrchr(name->qualname, '.');

	*code = (struct code){
		.label = py_calls__label(calls, name),
		.resumable = flags & PY_CO_RESUMABLE,
	};
	if (calls->stages && !code->resumable) {
		code->rule = preset__rule(calls->stages->pipelines.preset,
					  dot ? dot + 1 : name->qualname);
		code->wrapper = wrapper;
	}
	return code->label || code->rule || code->wrapper;
}

/* Returns whether user space should be woken for such calls. `call` has no label yet. */
static bool open_spans(struct py_calls *calls, struct thread *thread, const struct code *code,
		       const char *alias, const struct receiver *self, struct span call)
{
	const struct rule *rule = code->rule;
	struct span stage = call;
	bool wakes = false;

	if (code->wrapper && !rule)
		rule = preset__rule(calls->stages->pipelines.preset, alias);
	if (rule)
		wakes = stages__name(calls->stages, thread, rule, self, &stage) && rule->wakes &&
			!code->wrapper;
	if (stage.label)
		collector__enter(calls->collector, thread, &stage);
	call.label = code->label;
	if (call.label && call.label != stage.label) /* a pattern may name a stage's function */
		collector__enter(calls->collector, thread, &call);
	return wakes;
}

static void seed_frame(const struct py_frame *frame, void *context)
{
	struct py_calls *calls = context;
	const struct py_runtime *py = calls->py;
	const uint32_t flags = py_code__flags(py, frame->code);
	struct py_function_name name;
	char alias[PY_ALIAS_MAX];
	struct receiver self;
	struct thread *thread;
	struct code code;

	if (!py_str__read(py, py__field(py, frame->function, py->layout->probe.function_name),
			  alias, sizeof(alias)))
		alias[0] = '\0';
	if (!(flags & PY_CO_OPTIMIZED) || !py_code__qualname(py, frame->code, &name) ||
	    !py_code__module(py, frame->globals, &name) ||
	    !classify(calls, &name, flags, true, &code))
		return;
	self = receiver__read(py, py_frame__self(py, frame));
	self.wrapper = frame->function;
	thread = collector__thread(calls->collector, frame->tid);
	if (thread)
		open_spans(calls, thread, &code, alias, &self,
			   (struct span){
				   .key = frame->address,
				   .begin_ns = clock__now(),
				   .underway = true,
			   });
}

void py_calls__seed(struct py_calls *calls)
{
	py_stacks__for_each(calls->py, seed_frame, calls);
}

/* What BPF could not copy is read from the process, which has had a moment to free it. */
static bool complete_name(const struct py_calls *calls, const struct py_code_event *event,
			  struct py_function_name *name)
{
	snprintf(name->qualname, sizeof(name->qualname), "%.*s", PY_QUALNAME_MAX, event->qualname);
	snprintf(name->module, sizeof(name->module), "%.*s", PY_MODULE_MAX, event->module);
	if (!name->qualname[0] && !py_code__qualname(calls->py, event->address, name))
		return false;
	array__for_each(pattern, &calls->patterns->list) {
		if (!name->module[0] && glob__matches(pattern->name, name->qualname))
			return py_code__module(calls->py, event->globals, name);
	}
	return true;
}

static bool complete_handlers(const struct py_calls *calls, const struct py_code_event *event,
			      struct py_handlers *handlers)
{
	if (!event->has_handlers)
		return py_code__handlers(calls->py, event->address, handlers);
	handlers->size = MIN(event->handlers_size, PY_HANDLERS_MAX);
	handlers->bytes = malloc(handlers->size + 1);
	if (handlers->bytes)
		memcpy(handlers->bytes, event->handlers, handlers->size);
	return handlers->bytes;
}

static void free_code(void *value)
{
	struct code *code = value;

	if (code)
		free(code->handlers.bytes);
	free(code);
}

static void learn_code(struct py_calls *calls, const struct py_code_event *event)
{
	struct code *code = calloc(1, sizeof(*code));
	struct py_function_name name;
	bool known = code && complete_name(calls, event, &name);

	if (known && classify(calls, &name, event->flags, event->wrapper, code)) {
		known = complete_handlers(calls, event, &code->handlers);
		if (known && map__put_id(&calls->codes, event->serial, code))
			return;
	}
	calls->collector->ledger.lost_events += !known;
	tracer__set_py_verdict(calls->tracer, event->serial, PY_MUTE);
	free_code(code);
}

static void enter(struct py_calls *calls, struct thread *thread, struct code *code,
		  const struct py_event *event)
{
	const struct receiver self = { event->self, event->self_type, event->self_type_version,
				       event->function };
	const struct span call = { .key = event->frame, .begin_ns = event->head.time_ns };
	const ptrdiff_t depth = thread__find(thread, event->frame);

	/* The interpreter runs RESUME again after it has quickened or instrumented the code. */
	if (calls->previous.head.type == EVENT_PY_ENTER && calls->previous.frame == event->frame &&
	    calls->previous.code == event->code)
		return;
	/* The frame's memory is being used again, so the call that had it is over. */
	if (depth >= 0)
		collector__abandon(calls->collector, thread, depth, event->head.time_ns);
	if (code->resumable)
		collector__discard(calls->collector, event->frame);
	if (open_spans(calls, thread, code, event->alias, &self, call) && !code->wakes) {
		code->wakes = true;
		tracer__set_py_verdict(calls->tracer, event->code, PY_REPORT_AT_ONCE);
	}
}

/* Any step shows that a generator runs: throw() and close() skip its RESUME. */
static void wake_generator(struct py_calls *calls, struct thread *thread, const struct code *code,
			   const struct py_event *event)
{
	const struct span older = {
		.label = code->label,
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
	struct code *code = map__get_id(&calls->codes, event->code);
	const enum event_type step = event->head.type;
	struct thread *thread;

	if (!code) { /* sent before the verdict arrived, or after another took its slot */
		tracer__set_py_verdict(calls->tracer, event->code, PY_MUTE);
		return;
	}
	thread = collector__thread(calls->collector, event->head.tid);
	if (!thread)
		return;
	if (step == EVENT_PY_ENTER)
		enter(calls, thread, code, event);
	else if (code->resumable)
		wake_generator(calls, thread, code, event);

	if (step == EVENT_PY_SUSPEND)
		collector__suspend(calls->collector, thread, event->frame, event->head.time_ns);
	else if (step == EVENT_PY_RETURN ||
		 (step == EVENT_PY_RAISE && !py_handlers__cover(&code->handlers, event->position)))
		collector__exit(calls->collector, thread, event->frame, event->head.time_ns);
	calls->previous = *event;
}

void py_calls__handle(struct py_calls *calls, const struct event *head, size_t size)
{
	struct py_event event = { 0 };

	if (head->type == EVENT_PY_CODE) {
		learn_code(calls, (const struct py_code_event *)head);
		return;
	}
	memcpy(&event, head, MIN(size, sizeof(event)));
	event.alias[PY_ALIAS_MAX - 1] = '\0';
	if (head->after_gap)
		calls->previous.frame = 0;
	if (head->type == EVENT_PY_CODE_FREED)
		free_code(map__take_id(&calls->codes, event.code));
	else
		take_step(calls, &event);
}

void py_calls__clear(struct py_calls *calls)
{
	map__clear(&calls->codes, free_code);
}
