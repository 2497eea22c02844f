#include "pytrace/missed.h"

#include "base/clock.h"
#include "pytrace/py_found.h"

/* A request that was called by name, and was under way at the attach, ends without any event. */
static void drop_if_ended(struct hits *hits, const struct sample *sample)
{
	const uint32_t tid = sample->stack->tid;
	struct collector *collector = hits->calls->collector;
	struct thread *thread = collector__find_thread(collector, tid);
	const struct span *request = thread ? thread__request(thread) : NULL;
	uint64_t key;

	if (!request || !request->py.caller || py_stack__find(sample->stack, request->key) ||
	    hits__has_frame(hits, tid, request->key, request->py.code, true))
		return;
	key = request->key;
	tracer__drain(hits->calls->tracer, clock__now());
	thread = collector__find_thread(collector, tid);
	request = thread ? thread__request(thread) : NULL;
	if (request && request->py.caller && request->key == key)
		collector__abandon(collector, thread, request - thread->stack.items, clock__now());
	slots__follow(hits->slots, tid);
}

/* If the frame is of a stage that runs unseen, marks its row and gives that the time. */
static void take_if_missed(struct hits *hits, const struct sample *sample,
			   const struct py_frame *frame)
{
	struct py_calls *calls = hits->calls;
	const struct thread *thread;
	struct py_call seen;
	struct py_found found;
	struct py_need need;

	hits__name_pushed(hits, frame->tid); /* that may be this call, or one around it */
	if (!py_found__read(calls, frame, &found) ||
	    !hits__is_quiet(hits, frame->tid, sample->read_ns))
		return;
	thread = collector__thread(calls->collector, frame->tid);
	if (!thread || hits__may_have_seen(hits, frame->tid, frame->address))
		return;
	py_found__classify(calls, thread, &found, &seen);
	if (!seen.stage.label)
		return;
	need = py_calls__need_of(calls, thread, &seen);
	if (!need.row || registers__find(hits->registers, need.code))
		return;
	/* A sample may be torn, so before a row is marked for it, the stack is read with care. */
	if (need.row->coverage == COVERAGE_EXACT && !py_needs__find(&calls->needs, need.code)) {
		if (!hits__has_frame(hits, frame->tid, frame->address, frame->code, false) ||
		    !hits__is_quiet(hits, frame->tid, sample->read_ns))
			return;
		need.row->coverage = COVERAGE_LATE;
	}
	if (!seen.direct && seen.call.rule->kind != RULE_COMPONENT_METHOD)
		py_needs__add(&calls->needs, need);
	if (need.kind == NEED_METHOD)
		need.row->counts.sampled_ns += sample->ns;
}

void missed__check_sample(struct hits *hits, const struct sample *sample)
{
	const struct py_stack *stack = sample->stack;
	struct dynamo *dynamo = &hits->calls->compiler->dynamo;
	const struct thread *thread;

	if (!unprobed__at(hits->unprobed, sample->read_ns))
		return;
	drop_if_ended(hits, sample);
	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct rule *rule = sample->rules[i];
		const struct py_frame *frame = &stack->frames.items[i];

		dynamo->seen |= frame->code == dynamo->compiler;
		/* The probes on instances see those calls, and their frames are many. */
		if (!rule || rule->kind == RULE_RECONFIGURE || rule__calls_instance(rule))
			continue;
		thread = collector__find_thread(hits->calls->collector, stack->tid);
		if (!(thread && thread__find(thread, frame->address) >= 0))
			take_if_missed(hits, sample, frame);
	}
}
