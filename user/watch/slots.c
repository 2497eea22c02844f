/*
 * The part of watch/watch.h that looks after slots.
 *
 * Only we can arm a slot, and only once its request has begun, unless the thread's last request had
 * the same. What the pipeline calls until then is missed. Its frame tells how far its code has
 * come, and so which rows that can have touched.
 *
 * A slot may be hot: the pipeline may call something in a tight loop, and between requests the slot
 * is ordinary stack. So it is granted hits at a fixed rate, and the kernel stops it when they run
 * out.
 */
#include "watch/watch.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "cpython/bytecode.h"

#define SHARE_MAX 0.25 /* of its thread's time */
#define BURST_NS (50 * NS_PER_MS)
#define REST_NS (3 * NS_PER_S)
#define IDLE_HITS_MAX 256

#define PAGE_BYTES 4096
#define CHUNK_BYTES 16384
#define CALLEE_BYTES_MAX 2048

static uint64_t hits_in(const struct watch *watch, double ns)
{
	return (uint64_t)(ns /
			  (double)costs__of_hit(tracer__costs(watch->calls->tracer), HIT_WATCHED));
}

static void mark_all(const struct watch_thread *own, enum coverage coverage)
{
	if (own->latest)
		own->latest->blind_mark = MAX(own->latest->blind_mark, coverage);
}

void slots__settle(struct watch_thread *own)
{
	if (own->slot.blind)
		mark_all(own, COVERAGE_LATE);
	own->slot.blind = false;
}

void slots__close(struct watch *watch, struct watch_thread *own)
{
	if (own->slot.frame)
		watch->slot_hits += watchpoint__close(own->slot.watchpoint);
	own->slot.frame = 0;
}

/* A frame that does not fit in its caller's chunk of the stack goes to a new one, unseen. */
static bool is_cramped(const struct py_runtime *py, uint64_t request, uint64_t slot)
{
	const uint64_t page = request - request % PAGE_BYTES;

	for (uint64_t chunk = page; page - chunk < CHUNK_BYTES; chunk -= PAGE_BYTES) {
		if (py__field(py, chunk, py->layout->chunk_size) == CHUNK_BYTES)
			return slot + CALLEE_BYTES_MAX > chunk + CHUNK_BYTES;
	}
	return false;
}

/* Returns whether the request is running and the function that calls its stages is not. */
static bool find_caller(const struct py_runtime *py, struct watch_thread *own, uint64_t request)
{
	struct py_stack stack = { .whole = false };
	bool in_request = false;

	py_stack__read(&stack, py, own->state);
	array__for_each(frame, &stack.frames) {
		in_request |= frame->address == request;
		if (frame->address + py_code__frame_size(py, frame->code) == own->slot.frame)
			own->slot.caller_at =
				py__field(py, frame->address, py->layout->probe.frame_instruction);
	}
	array__free(&stack.frames);
	return in_request && !own->slot.caller_at;
}

/* Just after arming. A running thread's stack can be read with frames missing, so look twice. */
static void look_at_caller(const struct py_runtime *py, struct watch_thread *own, uint64_t request)
{
	own->slot.early = true;
	for (int look = 0; look < 2 && own->slot.early; look++)
		own->slot.early = find_caller(py, own, request);
	own->slot.looked_ns = clock__now();
}

static void arm(struct watch *watch, struct watch_thread *own, const struct span *request)
{
	const struct py_runtime *py = watch->calls->codes.py;
	const uint64_t frame = request->callees_place, hits = hits_in(watch, BURST_NS) + 1;
	const pid_t tid = process__thread(py->process, own->tid);
	int watchpoint = -ESRCH;

	slots__close(watch, own);
	if (tid)
		watchpoint = watchpoint__open(
			tracer__program(watch->calls->tracer, TRACER_WATCH_SLOT), py->process, tid,
			frame + py->layout->probe.frame_namespace, hits);
	own->slot = (struct slot){ .armed_ns = clock__now(), .tended_ns = clock__now() };
	if (watchpoint >= 0) {
		own->slot.frame = frame;
		own->slot.watchpoint = watchpoint;
		own->slot.granted = hits;
		if (own->state)
			look_at_caller(py, own, request->key);
	} else {
		own->slot.rest_until_ns = own->slot.armed_ns + REST_NS;
	}
	if (watchpoint < 0 && watchpoint != -ESRCH)
		watch__give_up_for(watch, watchpoint);
	if (is_cramped(py, request->key, frame)) {
		watch__give_up(watch, "a request begins at the end of a chunk of Python's stack");
		own->slot.cramped = true;
	}
}

static void end_request(struct watch *watch, struct watch_thread *own, const struct thread *thread)
{
	slots__settle(own);
	if (own->cast && thread__find(thread, own->request_key) < 0)
		plan__end_request(&watch->plan, own->cast,
				  own->request_underway ? 0 : own->request_ns);
	own->slot.idle_hits = 0;
	own->request_key = own->request_ns = 0;
	own->cast = NULL;
}

static void begin_request(struct watch *watch, struct watch_thread *own, const struct span *request)
{
	const struct pipeline *pipeline =
		pipelines__get(&watch->plan.stages->pipelines, request->subject);
	struct shape *shape = watch__shape(watch, request);

	own->latest = shape;
	own->request_key = request->key;
	own->request_ns = request->begin_ns;
	own->request_underway = request->underway;
	own->cast = shape ? plan__cast(&watch->plan, pipeline, shape) : NULL;
	if (own->cast)
		plan__begin_request(&watch->plan, own->cast, request->begin_ns);
	else
		watch__give_up(watch, "there are too many kinds of pipeline");
}

void slots__check(struct watch *watch, struct watch_thread *own)
{
	const struct thread *thread = collector__thread(watch->calls->collector, own->tid);
	const struct span *request = thread ? thread__request(thread) : NULL;
	struct slot *slot = &own->slot;

	if (request && slot->frame == request->callees_place && !slot->cramped)
		slot->blind =
			request->begin_ns < slot->armed_ns && watch__is_deaf(watch, slot->armed_ns);
	else if (request && watch__is_deaf(watch, clock__now()))
		mark_all(own, slot->hot ? COVERAGE_SAMPLED : COVERAGE_LATE);
}

void slots__follow(struct watch *watch, struct watch_thread *own)
{
	const struct thread *thread = collector__thread(watch->calls->collector, own->tid);
	const struct span *request = thread ? thread__request(thread) : NULL;
	const bool changed = !request || request->key != own->request_key ||
			     request->begin_ns != own->request_ns;
	struct slot *slot = &own->slot;
	bool moved;

	if (thread && changed && own->request_key)
		end_request(watch, own, thread);
	if (!request)
		return;
	moved = watch->phase != WATCH_OFF && !watch->obstacle[0] && !watch->stopped &&
		request->callees_place != slot->frame && clock__now() >= slot->rest_until_ns;
	if (moved) /* first, for the target is not waiting */
		arm(watch, own, request);
	if (changed)
		begin_request(watch, own, request);
	if (changed || moved)
		slots__check(watch, own);
}

/* A hit that came before our look may be followed by a whole other request, so it has the say. */
static int32_t blind_until(const struct watch *watch, const struct slot *slot,
			   const struct watch_event *hit)
{
	const uint64_t first =
		hit->caller_code + watch->calls->codes.py->layout->probe.code_bytecode;

	if (hit->call.head.time_ns < slot->looked_ns)
		return hit->caller_position;
	if (slot->early)
		return -1;
	return (int32_t)MIN((slot->caller_at - first) / 2, (uint64_t)hit->caller_position);
}

void slots__note_hit(struct watch *watch, struct watch_thread *own, const struct watch_event *hit)
{
	struct slot *slot = &own->slot;

	slot->was_hit = true;
	if (!own->request_key && !own->pushed.frame && ++slot->idle_hits > IDLE_HITS_MAX)
		slots__close(watch, own);
	if (!slot->blind || hit->call.head.type != EVENT_WATCH_SLOT ||
	    hit->call.frame != slot->frame || hit->call.head.time_ns < slot->armed_ns)
		return;
	slot->blind = false;
	if (own->cast &&
	    !py_bytecode__names(watch->calls->codes.py, hit->caller_code,
				blind_until(watch, slot, hit), &own->cast->shape->blind_names))
		mark_all(own, COVERAGE_LATE);
}

/* Returns whether the slot is still on. */
static bool grant_hits(const struct watch *watch, struct slot *slot, uint64_t now_ns)
{
	const uint64_t before = slot->granted, hits = watchpoint__hits(slot->watchpoint);
	const uint64_t earned = hits_in(watch, SHARE_MAX * (double)(now_ns - slot->tended_ns));
	const uint64_t most = hits + hits_in(watch, BURST_NS);

	if (hits >= before)
		return false;
	slot->granted = MAX(before, MIN(before + earned, most));
	slot->was_hit = slot->granted < most;
	slot->tended_ns = now_ns;
	/* One that has run out in this instant comes back on some kernels, and not on others. */
	return slot->granted == before ||
	       (!watchpoint__allow(slot->watchpoint, slot->granted - before) &&
		watchpoint__hits(slot->watchpoint) < before);
}

static void rest(struct watch *watch, struct watch_thread *own, uint64_t now_ns)
{
	struct thread *thread = collector__thread(watch->calls->collector, own->tid);
	const uint64_t frame = own->slot.frame;
	ptrdiff_t depth;

	slots__close(watch, own);
	own->slot.hot = true;
	own->slot.rest_until_ns = now_ns + REST_NS;
	if (!thread || !watch__is_deaf(watch, now_ns))
		return;
	mark_all(own, COVERAGE_SAMPLED); /* the request may have ended since it ran out */
	depth = thread__find(thread, frame);
	if (depth >= 0)
		collector__abandon(watch->calls->collector, thread, depth, now_ns);
	if (own->pushed.frame == frame)
		own->pushed.frame = 0;
}

static bool tend_slot(void *value, void *context)
{
	struct watch_thread *own = value;
	struct watch *watch = context;
	const uint64_t now_ns = clock__now();

	if (own->slot.frame && own->slot.was_hit && !grant_hits(watch, &own->slot, now_ns))
		rest(watch, own, now_ns);
	if (own->request_key)
		slots__follow(watch, own);
	return true;
}

void slots__tend(struct watch *watch)
{
	map__filter(&watch->threads, tend_slot, watch);
}
