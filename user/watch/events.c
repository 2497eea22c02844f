/* The part of watch/watch.h that turns hits into the starts and ends of calls. */
#include "watch/watch.h"

#include <string.h>
#include <sys/param.h>

#include "x86/flow.h"

#define INSTRUCTIONS_MAX 4096
#define DEPTH_MAX 8192 /* from a request's frame to its slot, within one chunk of the stack */

struct watch_thread *watch__thread(struct watch *watch, uint32_t tid)
{
	struct watch_thread *own = map__get_id(&watch->threads, tid);

	if (own)
		return own;
	own = map__add_id(&watch->threads, tid, sizeof(*own));
	if (own) {
		own->tid = tid;
		return own;
	}
	watch->calls->collector->ledger.lost_events++;
	return NULL;
}

struct shape *watch__shape(struct watch *watch, const struct span *request)
{
	const struct pipeline *pipeline =
		request ? pipelines__get(&watch->plan.stages->pipelines, request->subject) : NULL;

	return pipeline ? plan__shape(&watch->plan, pipeline, request->pipeline->name) : NULL;
}

/* What the class's code suggests holds until a call shows that the innermost frame is deeper. */
static void find_slot(struct watch *watch, struct span *request, struct shape *shape)
{
	const uint64_t depth = request->callees_place ? request->callees_place - request->key : 0;

	if (depth > DEPTH_MAX)
		watch__give_up(watch, "a request begins at the end of a chunk of Python's stack");
	else if (request->code != shape->way.code)
		watch__give_up(watch, "%s is called through a decorator that hides its name",
			       shape->label->name);
	if (depth > DEPTH_MAX || request->code != shape->way.code)
		return;
	shape->way.depth = MAX(shape->way.depth, depth);
	request->callees_place = request->key + shape->way.depth;
}

void watch__observe(struct thread *thread, const struct py_sighting *seen, void *context)
{
	struct watch *watch = context;
	struct span *request = thread__request(thread);
	struct shape *shape;

	if ((watch->obstacle[0] && watch->phase == WATCH_OFF) ||
	    !(seen->stage.label || seen->direct || seen->on_pipeline))
		return;
	watch->near_calls++;
	shape = watch__shape(watch, request);
	if (seen->on_pipeline && seen->rule->kind == RULE_CALL) {
		if (shape)
			find_slot(watch, request, shape);
	} else if (seen->stage.label) {
		plan__saw(&watch->plan, shape, seen, false);
	}
}

/* Code outside the interpreter that touches a frame, such as memcpy, is reading it. */
static bool is_store(struct watch *watch, uint64_t ip)
{
	bool *answer = map__get_id(&watch->stores, ip);

	if (answer)
		return *answer;
	answer = map__flag(binary__is_code(watch->binary, ip - watch->bias) &&
			   flow__follows_store(watch->decoder, ip - watch->bias));
	if (map__count(&watch->stores) < INSTRUCTIONS_MAX)
		map__put_id(&watch->stores, ip, answer);
	return *answer;
}

/* Whether a watchpoint may have missed the end of a call that has a register. */
static bool misses_ends(const struct watch *watch)
{
	return watch->probes->watch_misses_raises && watch->phase > WATCH_ARMED;
}

void watch__lose_pushed(struct watch *watch, struct watch_thread *own)
{
	if (own->pushed.frame && own->pushed.code && watch->phase > WATCH_ARMED) {
		if (plan__is_root(&watch->plan, own->pushed.code))
			ledger__mark_interpreted(&watch->calls->collector->ledger, COVERAGE_LATE);
		else
			plan__lose_call(&watch->plan, own->pushed.code);
	}
	own->pushed.frame = 0;
}

/* The frames from `frame` on are gone. Ends the calls among them whose end could go unseen. */
static void end_overruns(struct watch *watch, struct thread *thread, uint64_t frame,
			 const struct event *head)
{
	while (misses_ends(watch) && thread->stack.count) {
		struct span *span = &thread->stack.items[thread->stack.count - 1];

		if (span->native || span->key - frame >= DEPTH_MAX ||
		    !registers__find(&watch->plan.registers, span->code))
			return;
		if (!span->underway)
			label__mark(span->label, COVERAGE_OVERRUN);
		thread->cost_ns = head->cost_ns;
		collector__unwind(watch->calls->collector, thread, thread->stack.count - 1,
				  head->time_ns);
	}
}

static void push(struct watch *watch, struct watch_thread *own, struct thread *thread,
		 const struct py_event *call, uint64_t code)
{
	if (code || own->pushed.frame != call->frame)
		watch__lose_pushed(watch, own);
	end_overruns(watch, thread, call->frame, &call->head);
	own->pushed = (struct pushed){ call->frame, code, call->head.time_ns, call->head.cost_ns };
}

struct lost_request {
	uint64_t function;
	struct shape *shape;
};

static bool find_shape(void *value, void *context)
{
	struct lost_request *lost = context;
	struct shape *shape = value;

	if (shape->way.function == lost->function)
		lost->shape = shape;
	return true;
}

/* Opens the spans of the call that was pushed, if `call` says whose it is. */
static void name(struct watch *watch, struct watch_thread *own, const struct py_event *call)
{
	const struct pushed pushed = own->pushed;
	struct lost_request lost = { call->function, NULL };
	struct py_event entry = *call;

	if (pushed.frame != call->frame)
		return;
	if (pushed.code && (pushed.code != call->code_address || !call->code)) {
		watch__lose_pushed(watch, own);
		return;
	}
	own->pushed.frame = 0;
	entry.head.type = EVENT_PY_ENTER;
	entry.head.time_ns = pushed.time_ns;
	entry.head.cost_ns = pushed.cost_ns;
	if (entry.code)
		py_calls__handle(watch->calls, &entry.head, sizeof(entry));
	/* A request came and went without a hit in between, and took its arguments along. */
	if (call->function && !call->self)
		map__filter(&watch->plan.shapes, find_shape, &lost);
	if (lost.shape && watch->phase != WATCH_ARMED)
		stages__mark_late(watch->plan.stages);
}

static void pop(struct watch *watch, struct watch_thread *own, struct thread *thread,
		const struct py_event *call)
{
	/* A frame goes without having run if its arguments are wrong, or compiled code stood in. */
	if (call->position > 0 || !call->code || watch->plan.compiler)
		name(watch, own, call);
	end_overruns(watch, thread, call->frame + 1, &call->head);
	thread->cost_ns = call->head.cost_ns;
	collector__exit(watch->calls->collector, thread, call->frame, call->head.time_ns);
}

static void take_code_hit(struct watch *watch, struct watch_thread *own, struct thread *thread,
			  const struct watch_event *hit)
{
	const struct py_event *call = &hit->call;
	const struct span *request = thread__request(thread);
	const uint64_t frame = call->frame;

	if (request && request->callees_place == frame && own->slot.frame == frame &&
	    own->slot.armed_ns < call->head.time_ns)
		return; /* the slot sees it too */
	if (call->head.type == EVENT_WATCH_POP) {
		pop(watch, own, thread, call);
		own->left = 0;
		if (own->pushed.frame == frame)
			own->pushed.frame = 0;
		return;
	}
	/* Dynamo takes a reference of its own to the code of a frame that is about to run. */
	if (!binary__is_code(watch->binary, hit->ip - watch->bias))
		return;
	/* From 3.12, a frame that a traceback keeps is copied as it ends, with a new reference. */
	if (watch->probes->watch_misses_raises ||
	    (frame != own->left && frame != own->pushed.frame && thread__find(thread, frame) < 0))
		push(watch, own, thread, call, call->code_address);
}

static void take_slot_hit(struct watch *watch, struct watch_thread *own, struct thread *thread,
			  const struct watch_event *hit)
{
	const struct span *request = thread__request(thread);

	if (!request || request->callees_place != hit->call.frame)
		return;
	if (is_store(watch, hit->ip)) {
		push(watch, own, thread, &hit->call, 0);
		return;
	}
	if (hit->unreadable && own->pushed.frame == hit->call.frame)
		watch->calls->collector->ledger.lost_events++;
	pop(watch, own, thread, &hit->call);
}

static void take_hit(struct watch *watch, struct watch_thread *own, struct thread *thread,
		     const struct event *head, size_t size)
{
	struct watch_event hit = { 0 };

	memcpy(&hit, head, MIN(size, sizeof(hit)));
	hit.call.alias[PY_ALIAS_MAX - 1] = '\0';
	if (hit.thread_state)
		own->state = hit.thread_state;
	if (head->type == EVENT_WATCH_SLOT || head->type == EVENT_WATCH_STRAY)
		slots__note_hit(watch, own, &hit);
	if (head->type == EVENT_WATCH_SLOT)
		take_slot_hit(watch, own, thread, &hit);
	else if (head->type == EVENT_WATCH_NAME)
		name(watch, own, &hit.call);
	else if (head->type == EVENT_WATCH_RELEASE)
		end_overruns(watch, thread, hit.call.frame, head);
	else if (head->type != EVENT_WATCH_STRAY)
		take_code_hit(watch, own, thread, &hit);
}

static void take_step(struct watch *watch, struct watch_thread *own, struct thread *thread,
		      const struct event *head, size_t size)
{
	const uint64_t frame = ((const struct py_event *)head)->frame;
	const ptrdiff_t depth = thread__find(thread, frame);
	const struct watch_register *held =
		depth < 0
			? NULL
			: registers__find(&watch->plan.registers, thread->stack.items[depth].code);

	if (depth >= 0 && head->type != EVENT_PY_ENTER)
		end_overruns(watch, thread, frame + 1, head);
	py_calls__handle(watch->calls, head, size);
	if (held && held->since_ns < head->time_ns && thread__find(thread, frame) < 0)
		own->left = frame;
}

void watch__handle(struct watch *watch, const struct event *head, size_t size)
{
	const bool is_hit = head->type >= EVENT_WATCH_PUSH;
	struct watch_thread *own;
	struct thread *thread;

	if (head->type == EVENT_PY_ENTER && watch__is_deaf(watch, head->time_ns))
		return;
	if (watch->phase == WATCH_OFF || head->type == EVENT_PY_CODE ||
	    head->type == EVENT_PY_CODE_FREED) {
		if (!is_hit)
			py_calls__handle(watch->calls, head, size);
		return;
	}
	own = watch__thread(watch, head->tid);
	thread = collector__thread(watch->calls->collector, head->tid);
	if (!own || !thread)
		return;
	own->heard_ns = head->time_ns;
	if (head->after_gap)
		own->pushed.frame = own->left = 0;
	if (is_hit)
		take_hit(watch, own, thread, head, size);
	else
		take_step(watch, own, thread, head, size);
	slots__follow(watch, own);
}
