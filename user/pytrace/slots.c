#include "pytrace/slots.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "attach/watchpoints.h"
#include "base/clock.h"
#include "cpython/bytecode.h"

#define SHARE_MAX 0.25 /* of its thread's time */
#define BURST_NS (50 * NS_PER_MS)
#define REST_NS (3 * NS_PER_S)
#define IDLE_HITS_MAX 256
#define PAGE_BYTES 4096
#define CHUNK_BYTES 16384
#define CALLEE_BYTES_MAX 2048

/* What slots have missed of one class of pipeline. */
struct gap {
	struct map names;   /* a set of those that its code may have called by then */
	enum coverage mark; /* for all of its rows that go by the slot */
};

struct slot {
	uint32_t tid;
	pid_t kernel_tid;

	/* The thread's innermost request, or else its last. */
	uint64_t request_key; /* 0 between requests */
	uint64_t request_ns;
	const struct label *pipeline;

	uint64_t frame; /* 0 unless it is armed */
	int watchpoint;
	uint64_t armed_ns;
	bool is_cramped;
	bool is_late; /* it was armed after its request began, and has not been hit since */
	/* What a look at the thread showed, after that. */
	uint64_t looked_ns;
	uint64_t caller_at; /* the instruction of the request's own code; 0 if that had not begun */

	uint64_t granted; /* hits, in all */
	uint64_t heard;	  /* those that have been handled; after the last, it was off */
	uint64_t tended_ns;
	uint64_t rest_until_ns;
	unsigned int idle_hits; /* since the last request */
	bool is_hot;		/* it was closed for running out of hits */
	bool was_hit;		/* since it was tended */
};

static const struct py_runtime *runtime_of(const struct slots *slots)
{
	return slots->calls->codes.py;
}

static struct span *request_of(const struct slots *slots, uint32_t tid)
{
	const struct thread *thread = collector__find_thread(slots->calls->collector, tid);

	return thread ? thread__request(thread) : NULL;
}

static uint64_t hits_in(const struct slots *slots, double ns)
{
	return (uint64_t)(ns /
			  (double)costs__of_hit(tracer__costs(slots->calls->tracer), HIT_WATCHED));
}

static struct gap *gap_of(struct slots *slots, const struct slot *slot)
{
	const uintptr_t id = (uintptr_t)slot->pipeline;

	return id ? map__get_id(&slots->gaps, id)
			       ?: map__add_id(&slots->gaps, id, sizeof(struct gap))
		  : NULL;
}

static void mark_all(struct slots *slots, const struct slot *slot, enum coverage coverage)
{
	struct gap *gap = gap_of(slots, slot);

	if (gap)
		gap->mark = MAX(gap->mark, coverage);
}

/* No hit will come that could tell what a late slot has missed. */
static void settle(struct slots *slots, struct slot *slot)
{
	if (slot->is_late)
		mark_all(slots, slot, COVERAGE_LATE);
	slot->is_late = false;
}

static void disarm(struct slots *slots, struct slot *slot)
{
	if (!slot->frame)
		return;
	slots->closed_hits += watchpoint__close(slot->watchpoint);
	slots->armed--;
	slot->frame = 0;
}

/* A frame that does not fit in its caller's chunk of the stack goes to a new one, unseen. */
static bool is_cramped(const struct py_runtime *py, uint64_t stack_base, uint64_t place)
{
	const uint64_t page = (stack_base - 1) - (stack_base - 1) % PAGE_BYTES;

	for (uint64_t chunk = page; page - chunk < CHUNK_BYTES; chunk -= PAGE_BYTES) {
		if (py__field(py, chunk, py->layout->chunk_size) == CHUNK_BYTES)
			return place - chunk > CHUNK_BYTES - CALLEE_BYTES_MAX;
	}
	return false;
}

/* A running thread's stack can be read with frames missing, so it looks twice. */
static void look_at_caller(const struct py_runtime *py, struct slot *slot)
{
	struct py_stack stack = { .whole = false };

	slot->caller_at = 0;
	for (int look = 0; look < 2 && !slot->caller_at; look++) {
		py_stack__read(&stack, py, slot->tid);
		array__for_each(frame, &stack.frames) {
			if (frame->address < slot->frame &&
			    frame->address + py_code__frame_size(py, frame->code) == slot->frame)
				slot->caller_at = py__field(py, frame->address,
							    py->layout->probe.frame_instruction);
		}
	}
	/* With no stack to go by, the first hit has the say. */
	slot->looked_ns = slot->caller_at || stack.whole ? clock__now() : UINT64_MAX;
	array__free(&stack.frames);
}

static void arm(struct slots *slots, struct slot *slot, uint64_t stack_base, uint64_t place)
{
	const struct py_runtime *py = runtime_of(slots);
	const uint64_t hits = hits_in(slots, BURST_NS) + 1;
	int watchpoint = -ESRCH;

	if (!place || place == slot->frame || clock__now() < slot->rest_until_ns)
		return;
	settle(slots, slot);
	disarm(slots, slot);
	tracer__py(slots->calls->tracer)->is_watching = true;
	slot->kernel_tid = process__thread(py->process, slot->tid);
	if (slot->kernel_tid)
		watchpoint = watchpoint__open(
			tracer__program(slots->calls->tracer, TRACER_WATCH_SLOT), py->process,
			slot->kernel_tid, place + py->layout->probe.frame_namespace, hits);
	slot->armed_ns = slot->tended_ns = clock__now();
	slot->is_hot = false;
	if (watchpoint < 0) {
		slots->failure = watchpoint == -ESRCH ? slots->failure : watchpoint;
		return;
	}
	slots->armed++;
	slot->frame = place;
	slot->watchpoint = watchpoint;
	slot->granted = hits;
	slot->heard = 0;
	slot->idle_hits = 0;
	look_at_caller(py, slot);
	slot->is_cramped = is_cramped(py, stack_base, place);
	slots->is_cramped |= slot->is_cramped;
}

static struct slot *slot_for(struct slots *slots, uint32_t tid)
{
	struct slot *slot = map__get_id(&slots->threads, tid);

	if (!slot && (slot = map__add_id(&slots->threads, tid, sizeof(*slot))))
		slot->tid = tid;
	if (!slot)
		slots->failure = -ENOMEM;
	return slot;
}

void slots__expect(struct slots *slots, uint32_t tid, uint64_t stack_base, uint64_t place)
{
	struct slot *slot = slots->are_wanted && place ? slot_for(slots, tid) : NULL;

	if (slot && !slot->request_key)
		arm(slots, slot, stack_base, place);
}

/* Notes what the open request misses for want of a slot. */
static void check(struct slots *slots, struct slot *slot, const struct span *request)
{
	if (slot->frame && slot->frame == request->py.callees_place && !slot->is_cramped)
		slot->is_late = request->begin_ns < slot->armed_ns &&
				request->begin_ns < slots->unprobed->until_ns &&
				slot->armed_ns > slots->unprobed->from_ns;
	else if (unprobed__now(slots->unprobed) || unprobed__at(slots->unprobed, request->begin_ns))
		mark_all(slots, slot, slot->is_hot ? COVERAGE_SAMPLED : COVERAGE_LATE);
}

void slots__follow(struct slots *slots, uint32_t tid)
{
	const struct span *request = request_of(slots, tid);
	struct slot *slot = request ? slot_for(slots, tid) : map__get_id(&slots->threads, tid);
	uint64_t armed_ns;
	bool is_new;

	if (!slot)
		return;
	is_new = !request || request->key != slot->request_key ||
		 request->begin_ns != slot->request_ns;
	if (is_new && slot->request_key) {
		settle(slots, slot);
		slot->request_key = slot->idle_hits = 0;
	}
	if (!request)
		return;
	slot->request_key = request->key;
	slot->request_ns = request->begin_ns;
	slot->pipeline = request->pipeline;
	armed_ns = slot->armed_ns;
	if (slots->are_wanted)
		arm(slots, slot, request->py.stack_base, request->py.callees_place);
	if (is_new || slot->armed_ns != armed_ns)
		check(slots, slot, request);
}

void slots__check(struct slots *slots)
{
	map__for_each(struct slot, slot, &slots->threads) {
		const struct span *request = request_of(slots, slot->tid);

		if (request)
			check(slots, slot, request);
	}
}

/* A hit that came before our look may be followed by a whole other request, so it has the say. */
static int32_t late_until(const struct slots *slots, const struct slot *slot,
			  const struct watch_event *hit)
{
	const uint64_t first = hit->caller_code + runtime_of(slots)->layout->probe.code_bytecode;

	if (hit->call.head.time_ns < slot->looked_ns)
		return hit->caller_position;
	if (slot->caller_at < first)
		return -1;
	return (int32_t)MIN((slot->caller_at - first) / 2, (uint64_t)hit->caller_position);
}

void slots__note_hit(struct slots *slots, const struct watch_event *hit)
{
	struct slot *slot = map__get_id(&slots->threads, hit->call.head.tid);
	struct gap *gap;

	if (!slot)
		return;
	slot->was_hit = true;
	slot->heard += hit->call.head.time_ns > slot->armed_ns;
	if (!slot->request_key && ++slot->idle_hits > IDLE_HITS_MAX)
		disarm(slots, slot);
	if (!slot->is_late || hit->call.head.type != EVENT_WATCH_SLOT ||
	    hit->call.frame != slot->frame || hit->call.head.time_ns < slot->armed_ns)
		return;
	slot->is_late = false;
	gap = gap_of(slots, slot);
	if (gap && !py_bytecode__names(runtime_of(slots), hit->caller_code,
				       late_until(slots, slot, hit), &gap->names))
		mark_all(slots, slot, COVERAGE_LATE);
}

bool slots__cover(const struct slots *slots, uint32_t tid, uint64_t frame, uint64_t time_ns)
{
	const struct slot *slot = map__get_id(&slots->threads, tid);

	return slot && slot->frame == frame && slot->armed_ns < time_ns &&
	       slot->heard < slot->granted;
}

bool slots__has_moved(const struct slots *slots, uint32_t tid, uint64_t frame, uint64_t time_ns)
{
	const struct slot *slot = map__get_id(&slots->threads, tid);

	return slot && (slot->frame != frame || time_ns <= slot->armed_ns);
}

void slots__lose_call(struct slots *slots, uint32_t tid)
{
	const struct slot *slot = map__get_id(&slots->threads, tid);

	if (slot)
		mark_all(slots, slot, COVERAGE_LATE);
}

/* Returns whether the slot is still on. */
static bool grant_hits(const struct slots *slots, struct slot *slot, uint64_t now_ns)
{
	const uint64_t before = slot->granted, hits = watchpoint__hits(slot->watchpoint);
	const uint64_t earned = hits_in(slots, SHARE_MAX * (double)(now_ns - slot->tended_ns));
	const uint64_t most = hits + hits_in(slots, BURST_NS);

	if (hits >= before)
		return false;
	slot->granted = MAX(before, MIN(before + earned, most));
	slot->was_hit = slot->granted < most;
	slot->tended_ns = now_ns;
	/* A slot that has just run out of hits comes back on some kernels, and not on others. */
	return slot->granted == before ||
	       (!watchpoint__allow(slot->watchpoint, slot->granted - before) &&
		watchpoint__hits(slot->watchpoint) < before);
}

static void rest(struct slots *slots, struct slot *slot, uint64_t now_ns)
{
	struct collector *collector = slots->calls->collector;
	struct thread *thread = collector__find_thread(collector, slot->tid);
	const ptrdiff_t depth = thread ? thread__find(thread, slot->frame) : -1;

	disarm(slots, slot);
	slot->is_hot = true;
	slot->rest_until_ns = now_ns + REST_NS;
	if (!unprobed__now(slots->unprobed))
		return;
	mark_all(slots, slot, COVERAGE_SAMPLED); /* the request may have ended since it ran out */
	if (depth >= 0)
		collector__abandon(collector, thread, depth, now_ns);
}

void slots__tend(struct slots *slots)
{
	map__for_each(struct slot, slot, &slots->threads) {
		const uint64_t now_ns = clock__now();

		if (slot->frame && slot->was_hit && !grant_hits(slots, slot, now_ns))
			rest(slots, slot, now_ns);
		if (slot->request_key) {
			slots__follow(slots, slot->tid);
		} else if (since(slot->tended_ns, now_ns) > NS_PER_S) {
			slot->tended_ns = now_ns;
			if (!process__has_thread(runtime_of(slots)->process, slot->kernel_tid)) {
				disarm(slots, slot);
				free(map__take_id(&slots->threads, slot->tid));
			}
		}
	}
}

/* Whether code that has loaded these names can have called the row's function. */
static bool may_have_called(const struct slots *slots, const struct map *names, const char *row)
{
	const char *name = strrchr(row, '.') ? strrchr(row, '.') + 1 : row;

	array__for_each(preset, &slots->calls->codes.presets->list) {
		array__for_each(rule, &(*preset)->rules) {
			if (rule->row && !strcmp(rule->row, row) &&
			    map__has_text(names, rule->function))
				return true;
		}
	}
	/* A special method is called without its name. */
	return map__has_text(names, name) || (!strncmp(name, "__", 2) && map__count(names));
}

/*
 * Whether the row has a watchpoint on its code too, or is marked for want of one. A method that the
 * pipeline calls itself does not count: at first only the slot may have seen it.
 */
static bool has_need(const struct slots *slots, const struct row *row)
{
	if (map__get_id(&slots->calls->functions.direct_rows, (uintptr_t)row))
		return false;
	array__for_each(need, &slots->calls->needs.list) {
		if (need->row == row && need->kind > NEED_SPARE)
			return true;
	}
	return false;
}

static void mark_label(const struct slots *slots, const struct label *label)
{
	for (struct row *row = label->rows; row && label->is_direct; row = row->next) {
		const struct gap *gap = map__get_id(&slots->gaps, (uintptr_t)row->pipeline);

		if (!gap || has_need(slots, row))
			continue;
		row->coverage = MAX(row->coverage, gap->mark);
		if (may_have_called(slots, &gap->names, label->name))
			row->coverage = MAX(row->coverage, COVERAGE_LATE);
	}
}

void slots__mark_rows(struct slots *slots)
{
	map__for_each(struct label, label, &slots->calls->collector->stats.labels)
		mark_label(slots, label);
}

void slots__close(struct slots *slots)
{
	map__for_each(struct slot, slot, &slots->threads) {
		settle(slots, slot);
		disarm(slots, slot);
	}
	map__clear(&slots->threads, free);
	slots->are_wanted = false;
}

static void free_gap(void *gap)
{
	map__clear(&((struct gap *)gap)->names, NULL);
	free(gap);
}

void slots__free(struct slots *slots)
{
	slots__close(slots);
	map__clear(&slots->gaps, free_gap);
}
