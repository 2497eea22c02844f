#include "pytrace/hits.h"

#include <string.h>
#include <sys/param.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "pytrace/py_arguments.h"
#include "pytrace/py_found.h"
#include "pytrace/py_instances.h"
#include "pytrace/py_steps.h"

#define INSTRUCTIONS_MAX 4096
#define THREADS_KEPT 1024
#define CHUNK_PART 8192 /* frames that are so near lie in one chunk of the stack */
#define SHOWING_NS_MAX (20 * NS_PER_MS)

struct call_site {
	uint64_t code;
	int64_t position;
};

struct watched_thread {
	uint32_t tid;
	uint64_t heard_ns;
	/* A call that has begun, and is not yet known. */
	struct pushed {
		uint64_t frame; /* 0 if there is none */
		uint64_t code;	/* 0 in a slot */
		uint64_t time_ns, cost_ns;
		struct call_site site; /* in a slot */
	} pushed;
	uint64_t left; /* a frame whose call a probe has ended, and that is yet to be popped */
};

/* A method that a pipeline has called at some site. */
struct known_call {
	struct py_need need;
	uint64_t function; /* the latest that was called there */
};

static struct watched_thread *thread_for(struct hits *hits, uint32_t tid)
{
	struct watched_thread *own = map__get_id(&hits->threads, tid);

	if (!own && (own = map__add_id(&hits->threads, tid, sizeof(*own))))
		own->tid = tid;
	hits->calls->collector->stats.lost_events += !own;
	return own;
}

static bool is_interpreters(const struct hits *hits, uint64_t ip)
{
	return binary__is_code(hits->probes->binary, ip - hits->probes->placement.bias);
}

/* Code outside the interpreter that touches a frame, such as memcpy, is reading it. */
static bool is_store(struct hits *hits, uint64_t ip)
{
	bool *answer = map__get_id(&hits->stores, ip);

	if (answer)
		return *answer;
	if (!hits->decoder) {
		hits->binary = hits->binary ?: binary__get(hits->probes->binary);
		hits->decoder = decoder__new(hits->binary);
	}
	answer = map__flag(hits->decoder && is_interpreters(hits, ip) &&
			   flow__follows_store(hits->decoder, ip - hits->probes->placement.bias));
	if (map__count(&hits->stores) < INSTRUCTIONS_MAX)
		map__put_id(&hits->stores, ip, answer);
	return *answer;
}

/* Marks the rows that a pushed call of a watched function may be of: it will never be named. */
static void lose_pushed(struct hits *hits, struct watched_thread *own)
{
	const struct pushed *pushed = &own->pushed;

	array__for_each(need, &hits->calls->needs.list) {
		if (!pushed->frame || need->code != pushed->code ||
		    !unprobed__at(hits->unprobed, pushed->time_ns))
			continue;
		need->coverage = MAX(need->coverage, COVERAGE_LATE);
		label__mark(need->label, COVERAGE_LATE);
		if (need->row || need->kind < NEED_STAGE)
			continue;
		map__for_each(struct label, label, &hits->calls->collector->stats.labels) {
			if (label->compiles)
				label__mark(label, COVERAGE_LATE);
		}
	}
	own->pushed.frame = 0;
}

/* Like lose_pushed(), and for a call in the slot too. */
static void give_up(struct hits *hits, struct watched_thread *own)
{
	if (own->pushed.frame && !own->pushed.code &&
	    unprobed__at(hits->unprobed, own->pushed.time_ns))
		slots__lose_call(hits->slots, own->tid);
	lose_pushed(hits, own);
	own->left = 0;
}

/*
 * BPF has counted only the calls whose beginnings it lost. A call that the probes count has been
 * counted as lost there, or with its span.
 */
void hits__take_gap(struct hits *hits, uint32_t tid)
{
	struct watched_thread *own = map__get_id(&hits->threads, tid);

	if (!own)
		return;
	hits->calls->collector->stats.lost_calls +=
		own->pushed.frame && unprobed__at(hits->unprobed, own->pushed.time_ns);
	give_up(hits, own);
}

/*
 * On 3.11 a watchpoint misses the end of a call that raises. The frames from `frame` on are gone,
 * or with 0 all that are on top; so those of their calls are over.
 */
static void end_overruns(struct hits *hits, struct thread *thread, uint64_t frame,
			 const struct event *head)
{
	while (hits->probes->watch_misses_raises && unprobed__at(hits->unprobed, head->time_ns) &&
	       thread__top_call(thread)) {
		const struct span *span = thread__top_call(thread);

		if (span->native || IS_INSTANCE_KEY(span->key) ||
		    (frame && span->key - frame >= CHUNK_PART) ||
		    !registers__find(hits->registers, span->py.code))
			return;
		if (!span->underway)
			label__mark(span->label, COVERAGE_OVERRUN);
		thread->cost_ns = head->cost_ns;
		collector__exit(hits->calls->collector, thread, span->key, head->time_ns);
	}
}

void hits__end_inside(struct hits *hits, struct thread *thread, uint64_t key,
		      const struct event *head)
{
	if (thread__find(thread, key) >= 0)
		end_overruns(hits, thread, 0, head);
}

static void push(struct hits *hits, struct watched_thread *own, struct thread *thread,
		 const struct watch_event *hit, uint64_t code)
{
	const struct py_event *call = &hit->call;

	if (code || own->pushed.frame != call->frame)
		lose_pushed(hits, own);
	end_overruns(hits, thread, call->frame, &call->head);
	py_arguments__take(hits->calls, thread, 0); /* the frame still has an earlier call's */
	own->pushed = (struct pushed){ call->frame,
				       code,
				       call->head.time_ns,
				       call->head.cost_ns,
				       { hit->caller_code, hit->caller_position } };
}

/*
 * Where a pipeline has called a method, another function shows that the method has been wrapped.
 * Reading the pipeline again identifies the wrapper, unless that is gone already or is opaque.
 */
static void expect_call(struct hits *hits, struct thread *thread, const struct pushed *pushed,
			uint64_t function)
{
	struct known_call *known = map__get(&hits->sites, &pushed->site, sizeof(pushed->site));

	if (known && known->function != function)
		py_calls__reread(hits->calls, thread);
	hits->calls->latest.row = NULL;
}

static void learn_call(struct hits *hits, const struct thread *thread, const struct pushed *pushed,
		       uint64_t function)
{
	const struct span *top = thread__top(thread);
	const bool is_component =
		top && top->key == pushed->frame && top->label->kind == LABEL_COMPONENT;
	const struct py_need *latest = &hits->calls->latest;
	struct known_call *known = map__get(&hits->sites, &pushed->site, sizeof(pushed->site));

	if (py_calls__is_in_instance_stage(thread) || is_component)
		return;
	if (!known && latest->row && pushed->site.code &&
	    map__count(&hits->sites) < INSTRUCTIONS_MAX)
		known = map__add(&hits->sites, &pushed->site, sizeof(pushed->site), sizeof(*known));
	if (!known)
		return;
	known->function = function;
	if (latest->row) {
		known->need = *latest;
	} else if (top && unprobed__at(hits->unprobed, pushed->time_ns)) {
		struct py_need need = known->need;

		/* Classes that inherit one request function share its sites. */
		need.row = label__row((struct label *)need.row->label, top->pipeline);
		need.since_ns = pushed->time_ns;
		if (need.row && !registers__find(hits->registers, need.code))
			need.row->coverage = MAX(need.row->coverage, COVERAGE_LATE);
		py_needs__add(&hits->calls->needs, need);
	}
}

/* Opens the spans of the call that was pushed, if `call` says whose it is. */
static void name(struct hits *hits, struct watched_thread *own, struct thread *thread,
		 const struct py_event *call)
{
	const struct pushed pushed = own->pushed;
	struct py_event entry = *call;

	if (pushed.frame != call->frame)
		return;
	if (pushed.code && (pushed.code != call->code_address || !call->code)) {
		lose_pushed(hits, own);
		return;
	}
	own->pushed.frame = 0;
	if (!entry.code)
		return;
	entry.head.type = EVENT_PY_ENTER;
	entry.head.time_ns = pushed.time_ns;
	entry.head.cost_ns = pushed.cost_ns;
	expect_call(hits, thread, &pushed, entry.function);
	py_steps__handle(hits->calls, &entry.head, sizeof(entry));
	learn_call(hits, thread, &pushed, entry.function);
}

static void pop(struct hits *hits, struct watched_thread *own, struct thread *thread,
		const struct py_event *call)
{
	/* A frame goes without having run if its arguments are wrong, or compiled code stood in. */
	if (call->position > 0 || !call->code || hits->calls->compiler->dynamo.in_use)
		name(hits, own, thread, call);
	end_overruns(hits, thread, call->frame + 1, &call->head);
	thread->cost_ns = call->head.cost_ns;
	collector__exit(hits->calls->collector, thread, call->frame, call->head.time_ns);
}

static void take_code_hit(struct hits *hits, struct watched_thread *own, struct thread *thread,
			  const struct watch_event *hit)
{
	const struct py_event *call = &hit->call;
	const struct span *request = thread__request(thread);
	const uint64_t frame = call->frame;

	if (request && request->py.callees_place == frame &&
	    slots__cover(hits->slots, own->tid, frame, call->head.time_ns))
		return; /* the slot sees it too */
	if (call->head.type == EVENT_WATCH_POP) {
		pop(hits, own, thread, call);
		own->left = 0;
		if (own->pushed.frame == frame)
			own->pushed.frame = 0;
		return;
	}
	/* Dynamo takes a reference of its own to the code of a frame that is about to run. */
	if (!is_interpreters(hits, hit->ip))
		return;
	/* From 3.12, a frame that a traceback keeps is copied as it ends, with a new reference. */
	if (hits->probes->watch_misses_raises ||
	    (frame != own->left && frame != own->pushed.frame && !thread__has_call(thread, frame)))
		push(hits, own, thread, hit, call->code_address);
}

static void take_slot_hit(struct hits *hits, struct watched_thread *own, struct thread *thread,
			  const struct watch_event *hit)
{
	const struct span *request = thread__request(thread);

	if (!request || request->py.callees_place != hit->call.frame)
		return;
	if (is_store(hits, hit->ip)) {
		/* The end of such a call may go unseen. Its row is marked for the gap. */
		if (!slots__has_moved(hits->slots, own->tid, hit->call.frame,
				      hit->call.head.time_ns))
			push(hits, own, thread, hit, 0);
		return;
	}
	if (hit->unreadable && own->pushed.frame == hit->call.frame)
		slots__lose_call(hits->slots, own->tid);
	pop(hits, own, thread, &hit->call);
}

static void take_hit(struct hits *hits, struct watched_thread *own, struct thread *thread,
		     const struct event *head, size_t size)
{
	struct watch_event hit = { 0 };

	memcpy(&hit, head, MIN(size, sizeof(hit)));
	hit.call.alias[PY_ALIAS_MAX - 1] = '\0';
	if (head->type == EVENT_WATCH_SLOT || head->type == EVENT_WATCH_STRAY)
		slots__note_hit(hits->slots, &hit);
	if (head->type == EVENT_WATCH_SLOT)
		take_slot_hit(hits, own, thread, &hit);
	else if (head->type == EVENT_WATCH_NAME)
		name(hits, own, thread, &hit.call);
	else if (head->type == EVENT_WATCH_RELEASE)
		end_overruns(hits, thread, hit.call.frame, head);
	else if (head->type != EVENT_WATCH_STRAY)
		take_code_hit(hits, own, thread, &hit);
}

static void take_step(struct hits *hits, struct watched_thread *own, struct thread *thread,
		      const struct event *head, size_t size)
{
	const uint64_t frame = ((const struct py_event *)head)->frame;
	const ptrdiff_t depth = thread__find(thread, frame);
	const struct watch_register *held =
		depth < 0 ? NULL
			  : registers__find(hits->registers, thread->stack.items[depth].py.code);

	if (depth >= 0 && head->type != EVENT_PY_ENTER)
		end_overruns(hits, thread, frame + 1, head);
	py_steps__handle(hits->calls, head, size);
	if (held && held->armed_ns < head->time_ns && thread__find(thread, frame) < 0)
		own->left = frame;
}

void hits__handle(struct hits *hits, struct thread *thread, const struct event *head, size_t size)
{
	struct watched_thread *own = thread_for(hits, head->tid);

	if (!own)
		return;
	own->heard_ns = head->time_ns;
	if (head->type >= EVENT_WATCH_PUSH)
		take_hit(hits, own, thread, head, size);
	else
		take_step(hits, own, thread, head, size);
}

bool hits__is_quiet(struct hits *hits, uint32_t tid, uint64_t read_ns)
{
	const struct watched_thread *own;

	tracer__drain(hits->calls->tracer, clock__now());
	own = map__get_id(&hits->threads, tid);
	return !own || own->heard_ns < read_ns;
}

bool hits__has_frame(const struct hits *hits, uint32_t tid, uint64_t address, uint64_t code,
		     bool if_unreadable)
{
	struct py_stack stack = { .whole = false };
	const struct py_frame *frame;
	bool found;

	py_stack__read(&stack, hits->calls->codes.py, tid);
	frame = py_stack__find(&stack, address);
	found = stack.whole ? frame && frame->code == code : if_unreadable;
	array__free(&stack.frames);
	return found;
}

/*
 * A frame is unlinked and its arguments are freed before any watchpoint tells of its end. So what
 * was read of it holds only if it is still on the stack afterwards.
 */
static void name_from_stack(struct hits *hits, struct watched_thread *own)
{
	const uint64_t read_ns = clock__now();
	struct py_stack stack = { .whole = false };
	const struct py_frame *frame;
	struct thread *thread;
	struct py_found found;
	struct pushed pushed;

	py_stack__read(&stack, hits->calls->codes.py, own->tid);
	frame = py_stack__find(&stack, own->pushed.frame);
	if (frame && (!own->pushed.code || own->pushed.code == frame->code) &&
	    py_found__read(hits->calls, frame, &found) &&
	    hits__has_frame(hits, own->tid, frame->address, frame->code, !stack.whole) &&
	    hits__is_quiet(hits, own->tid, read_ns) && own->pushed.frame == frame->address &&
	    (thread = collector__thread(hits->calls->collector, own->tid))) {
		const ptrdiff_t depth = thread__find(thread, frame->address);

		pushed = own->pushed;
		own->pushed.frame = 0;
		if (depth >= 0)
			collector__abandon(hits->calls->collector, thread, depth, pushed.time_ns);
		thread->cost_ns = pushed.cost_ns;
		found.entry.begin_ns = pushed.time_ns;
		found.entry.underway = false;
		expect_call(hits, thread, &pushed, frame->function);
		py_found__open(hits->calls, thread, &found);
		learn_call(hits, thread, &pushed, frame->function);
		slots__follow(hits->slots, own->tid);
	}
	array__free(&stack.frames);
}

void hits__name_pushed(struct hits *hits, uint32_t tid)
{
	struct watched_thread *own = map__get_id(&hits->threads, tid);

	if (own && own->pushed.frame)
		name_from_stack(hits, own);
}

bool hits__may_have_seen(const struct hits *hits, uint32_t tid, uint64_t frame)
{
	const struct watched_thread *own = map__get_id(&hits->threads, tid);

	return own && (own->pushed.frame || own->left == frame);
}

bool hits__name_running(struct hits *hits, bool only_requests)
{
	const bool has_too_many = map__count(&hits->threads) > THREADS_KEPT;
	bool is_waiting = false;

	map__for_each(struct watched_thread, own, &hits->threads) {
		const struct watch_register *held =
			registers__find(hits->registers, own->pushed.code);
		const bool is_request = held && held->wakes;

		if (has_too_many && !own->pushed.frame &&
		    !own->left) { /* threads end unannounced */
			free(map__take_id(&hits->threads, own->tid));
		} else if (own->pushed.frame && (is_request || !only_requests) &&
			   unprobed__at(hits->unprobed, own->pushed.time_ns)) {
			name_from_stack(hits, own);
			is_waiting |= own->pushed.frame && is_request &&
				      since(own->pushed.time_ns, clock__now()) < SHOWING_NS_MAX;
		}
	}
	return is_waiting;
}

/*
 * Whether the thread was preempted between the push and the start of the call, which the probes
 * will then see. Had the call come and gone, some event would have named it.
 */
static bool has_yet_to_start(struct hits *hits, const struct watched_thread *own)
{
	const uint64_t read_ns = clock__now();
	struct py_stack stack = { .whole = false };
	bool is_absent;

	py_stack__read(&stack, hits->calls->codes.py, own->tid);
	is_absent = stack.whole && !py_stack__find(&stack, own->pushed.frame);
	array__free(&stack.frames);
	return hits__is_quiet(hits, own->tid, read_ns) && is_absent;
}

void hits__forget(struct hits *hits)
{
	map__for_each(struct watched_thread, own, &hits->threads) {
		if (own->pushed.frame && tracer__gap(hits->calls->tracer, own->tid))
			hits__take_gap(hits, own->tid);
		if (own->pushed.frame && own->pushed.code && has_yet_to_start(hits, own))
			continue;
		hits__name_pushed(hits, own->tid);
		give_up(hits, own);
	}
	map__clear(&hits->threads, free);
}

void hits__free(struct hits *hits)
{
	map__clear(&hits->threads, free);
	map__clear(&hits->sites, free);
	map__clear(&hits->stores, NULL);
	decoder__free(hits->decoder);
	binary__put(hits->binary);
	hits->decoder = NULL;
	hits->binary = NULL;
}
