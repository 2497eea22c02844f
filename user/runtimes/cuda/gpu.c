#include "runtimes/cuda/gpu.h"

#include <sys/param.h>

#include "base/clock.h"

#define NOBODY 0
#define SEVERAL_THREADS UINT32_MAX

#define UNEXPLAINED_NS (20 * NS_PER_MS)
#define SLOWEST_NS_A_BYTE 1
#define PROMPT_NS 25000 /* the most that a call usually takes, besides any wait */
#define LATE_TURNS 2	/* only a thread's last waits for a processor make its sync late */

#define for_each_list(list, gpu)                                                                   \
	for (struct marks * (list) = (gpu)->marks; (list) < (gpu)->marks + GPU_SPAN_KINDS; (list)++)

static bool is_idle(const struct gpu *gpu)
{
	return gpu->done == streams__last(&gpu->streams);
}

/* --- Passing on what is known --- */

static void estimate_marks(struct gpu *gpu)
{
	if (gpu->devices == GPU_SEVERAL_DEVICES)
		return;
	for_each_list(marks, gpu) marks__estimate(marks, &gpu->estimator, &gpu->breakdown);
}

static void estimate_up_to(struct gpu *gpu, uint64_t operation, uint64_t done_ns)
{
	estimator__was_done(&gpu->estimator, operation, done_ns);
	estimate_marks(gpu);
}

static void take_stock(struct gpu *gpu, uint64_t now_ns)
{
	const uint64_t likely_done = streams__likely_done(&gpu->streams);

	gpu->done = streams__done(&gpu->streams);
	gpu->done_ns = MAX(gpu->done_ns, now_ns);
	estimate_up_to(gpu, likely_done, gpu->done_ns);
	for_each_list(marks, gpu) marks__bound(marks, gpu->done, gpu->done_ns);
	if (likely_done == streams__last(&gpu->streams)) {
		groups__close(&gpu->groups);
		queue__empty(&gpu->estimator.queue);
	}
	if (is_idle(gpu))
		gpu->owner = NOBODY;
}

static bool lacks_room(const struct gpu *gpu)
{
	return estimator__is_full(&gpu->estimator) || marks__are_full(&gpu->marks[GPU_STAGE]) ||
	       marks__are_full(&gpu->marks[GPU_MODULE]);
}

/* No queue holds more than so many operations. Failing that, the GPU is taken to have kept up. */
static void make_room(struct gpu *gpu, uint64_t now_ns)
{
	const uint64_t last = streams__last(&gpu->streams);

	if (!lacks_room(gpu))
		return;
	estimator__read_queue(&gpu->estimator);
	estimate_marks(gpu);
	if (lacks_room(gpu))
		estimate_up_to(gpu, since(QUEUE_DEPTH_MAX, last), now_ns);
	if (lacks_room(gpu))
		estimate_up_to(gpu, last, now_ns);
}

static void add_operation(struct gpu *gpu, uint64_t now_ns)
{
	gpu->out_of_memory |=
		!estimator__add(&gpu->estimator, streams__last(&gpu->streams), now_ns);
}

void gpu__lose_sight(struct gpu *gpu, enum gpu_gap gap, uint64_t from_ns, uint64_t until_ns)
{
	/* Unseen launches have ended by the time that they return. */
	if (gpu->unwatched || (gpu->blocking && gap == GPU_GAP_UNATTACHED))
		return;
	if (from_ns > gpu->blind_until_ns)
		gpu->blind_from_ns = from_ns;
	gpu->blind_until_ns = MAX(gpu->blind_until_ns, until_ns);
	gpu->joined_late |= gap == GPU_GAP_UNATTACHED;
	make_room(gpu, MAX(from_ns, gpu->active_ns));
	streams__add_unseen(&gpu->streams, gap == GPU_GAP_LOST);
	add_operation(gpu, from_ns);
}

void gpu__restart(struct gpu *gpu, uint64_t now_ns)
{
	streams__restart(&gpu->streams);
	gpu->chosen[0] = gpu->chosen[1] = gpu->first_tid = 0;
	take_stock(gpu, now_ns);
}

/* --- Devices --- */

void gpu__distrust_syncs(struct gpu *gpu, uint64_t now_ns)
{
	if (gpu->devices == GPU_SEVERAL_DEVICES)
		return;
	gpu->devices = GPU_SEVERAL_DEVICES;
	gpu__lose_sight(gpu, GPU_GAP_UNATTACHED, now_ns, UINT64_MAX);
}

static void suspect_devices(struct gpu *gpu)
{
	if (gpu->joined_late)
		gpu->devices = MAX(gpu->devices, GPU_DEVICES_UNSURE);
}

static void use_device(struct gpu *gpu, const struct gpu_call *call)
{
	const uint64_t chosen =
		call->device_by_number ? (uint32_t)call->subject + 1 : call->subject;
	uint64_t *known = &gpu->chosen[call->device_by_number];

	if (*known && chosen && chosen != *known)
		gpu__distrust_syncs(gpu, call->begin_ns);
	else if (!*known && chosen && gpu->first_tid)
		suspect_devices(gpu);
	*known = chosen ?: *known;
}

static void note_thread(struct gpu *gpu, uint32_t tid)
{
	gpu->first_tid = gpu->first_tid ?: tid;
	if (tid != gpu->first_tid)
		suspect_devices(gpu);
}

/* --- The entry of a call --- */

static void begin_work(struct gpu *gpu, struct gpu_call *call, uint64_t row_ns)
{
	make_room(gpu, call->begin_ns);
	if (!streams__begin(&gpu->streams, call->stream, &call->work, &call->fence))
		gpu__lose_sight(gpu, GPU_GAP_LOST, call->begin_ns, call->begin_ns);
	if (!call->work.operation)
		return;
	add_operation(gpu, call->begin_ns);
	groups__join(&gpu->groups, call->row, gpu_verb__launches(call->verb),
		     MAX(row_ns, gpu->done_ns));
	gpu->owner = gpu->owner == NOBODY || gpu->owner == call->tid ? call->tid : SEVERAL_THREADS;
	gpu->active_ns = MAX(gpu->active_ns, call->begin_ns);
	if (gpu_verb__copies(call->verb)) {
		gpu->copies_bytes += MIN(call->bytes, UINT32_MAX);
	} else {
		gpu->last_kernel = call->work.operation;
		gpu->copies_bytes = 0;
	}
}

void gpu__begin_call(struct gpu *gpu, struct gpu_call *call, uint64_t row_ns)
{
	struct streams *streams = &gpu->streams;

	call->work.operation = 0;
	call->found_idle = is_idle(gpu);
	if (gpu->unwatched)
		return;
	switch (call->verb) {
	case GPU_SYNC_DEVICE:
		use_device(gpu, call); /* one form of it names a context */
		streams__fence_device(streams, &call->fence);
		break;
	case GPU_SYNC_STREAM:
	case GPU_QUERY_STREAM:
		streams__fence(streams, call->stream, &call->fence);
		break;
	case GPU_SYNC_EVENT:
	case GPU_QUERY_EVENT:
		streams__fence_event(streams, call->subject, &call->fence);
		break;
	case GPU_RECORD_EVENT:
		streams__forget_event(streams, call->subject);
		streams__fence(streams, call->stream, &call->fence);
		break;
	case GPU_RECORD_DEVICE:
		streams__forget_event(streams, call->subject);
		streams__fence_device(streams, &call->fence);
		break;
	case GPU_AWAIT_EVENT: /* an unknown one may stand for another process's work */
		if (!streams__fence_event(streams, call->subject, &call->fence) &&
		    !call->found_idle)
			gpu->owner = SEVERAL_THREADS;
		break;
	case GPU_DESTROY_EVENT:
		streams__forget_event(streams, call->subject);
		break;
	case GPU_DESTROY_STREAM:
		streams__destroy(streams, call->stream);
		break;
	default: /* an empty fill does nothing, and takes no place in the queue */
		if (gpu_verb__enqueues(call->verb) && (call->verb != GPU_FILL || call->bytes))
			begin_work(gpu, call, row_ns);
	}
	if (call->work.operation || gpu_verb__syncs(call->verb))
		note_thread(gpu, call->tid);
}

/* --- The exit of a call --- */

static bool is_by_event(const struct gpu_call *call)
{
	return call->verb == GPU_SYNC_EVENT || call->verb == GPU_QUERY_EVENT;
}

/* Rule 3: some of the work that the call covers was still running at `until_ns`. */
static void raise_lower_bounds(struct gpu *gpu, const struct gpu_call *call, uint64_t until_ns)
{
	struct evidence evidence = { gpu->owner, streams__last(&gpu->streams), gpu->blind_until_ns,
				     until_ns };
	struct fence now;

	if (until_ns < call->begin_ns || call->fence.capture)
		return;
	/* Another thread may have recorded the event again meanwhile. */
	if (is_by_event(call)) {
		if (!streams__fence_event(&gpu->streams, call->subject, &now) || now.capture)
			return;
		evidence.operation = now.latest;
	}
	if (evidence.operation <= gpu->done)
		return;
	for_each_list(marks, gpu) marks__raise(marks, &evidence);
}

/* The estimator's form of rule 3, which goes by what is usual and not by what is possible. */
static void estimate_from_wait(struct gpu *gpu, const struct gpu_call *call)
{
	const uint64_t operation =
		call->work.operation ?: streams__awaited(&gpu->streams, &call->fence);
	const uint64_t late_ns = call->delay_ns * LATE_TURNS / MAX(call->turns, LATE_TURNS);

	if (call->outcome == GPU_NOT_READY)
		estimator__was_running(&gpu->estimator, operation, call->begin_ns);
	else if (call->end_ns > call->begin_ns + call->delay_ns + PROMPT_NS)
		estimator__was_running(&gpu->estimator, operation,
				       call->end_ns - PROMPT_NS - late_ns);
}

static void learn_from_wait(struct gpu *gpu, const struct gpu_call *call)
{
	const uint64_t until_ns = since(GPU_TOLERANCE_NS + call->delay_ns, call->end_ns);
	const uint64_t wait_ns = since(call->begin_ns, until_ns);

	/* A wait that copies do not explain shows that launches do not block. */
	if (gpu->last_kernel > gpu->done &&
	    wait_ns > GPU_TOLERANCE_NS + gpu->copies_bytes * SLOWEST_NS_A_BYTE)
		gpu->runs_ahead = true;
	if (gpu_verb__syncs(call->verb))
		raise_lower_bounds(gpu, call, until_ns);
	estimate_from_wait(gpu, call);
	if (wait_ns)
		groups__extend(&gpu->groups, call->end_ns);
	/* The very first call may be the one that starts CUDA. */
	if (wait_ns > UNEXPLAINED_NS && is_idle(gpu) && call->found_idle && gpu->active_ns &&
	    gpu->active_ns < call->begin_ns) {
		gpu->unexplained_waits++;
		if (gpu->devices == GPU_DEVICES_UNSURE)
			gpu__distrust_syncs(gpu, call->begin_ns);
	}
}

static void pass_fence(struct gpu *gpu, const struct gpu_call *call)
{
	/* An event that is not known may have been recorded before any work that went unseen. */
	streams__pass(&gpu->streams, &call->fence, call->fence.count || !is_by_event(call),
		      call->end_ns);
	take_stock(gpu, call->end_ns);
}

/* For a call that has succeeded, while none goes unseen. */
static void learn(struct gpu *gpu, const struct gpu_call *call)
{
	if (gpu_verb__enqueues(call->verb) && !call->work.operation)
		return;
	if (gpu_verb__syncs(call->verb) || gpu_verb__copies(call->verb))
		learn_from_wait(gpu, call);
	switch (call->verb) {
	case GPU_LAUNCH:
	case GPU_LAUNCH_GRAPH:
		if (gpu->blocking) {
			estimate_from_wait(gpu, call);
			pass_fence(gpu, call);
		}
		break;
	case GPU_COPY:
		if (call->direction == GPU_TO_HOST) {
			pass_fence(gpu, call);
		} else if (call->direction == GPU_TO_DEVICE) {
			/* It may return while the last of its bytes are still on their way. */
			streams__set_aside(&gpu->streams, call->stream);
			take_stock(gpu, call->end_ns);
		}
		break;
	case GPU_SYNC_DEVICE ... GPU_QUERY_EVENT:
		pass_fence(gpu, call);
		break;
	case GPU_RECORD_EVENT:
	case GPU_RECORD_DEVICE:
		streams__record(&gpu->streams, call->subject, &call->fence);
		break;
	case GPU_AWAIT_EVENT:
		streams__await(&gpu->streams, call->stream, &call->fence);
		break;
	case GPU_BEGIN_CAPTURE:
		streams__begin_capture(&gpu->streams, call->stream);
		break;
	default:
		break;
	}
}

/* Returns whether a full queue held the call up. */
static bool end_work(struct gpu *gpu, const struct gpu_call *call)
{
	const bool failed = call->outcome == GPU_FAILED;
	/* A kernel's first launch may spend seconds on loading it, and enqueues it last. */
	const bool runs_in_call = gpu->blocking || gpu_verb__copies(call->verb);
	struct kernel *kernel = NULL;

	streams__end(&gpu->streams, &call->work, failed, call->end_ns + GPU_TOLERANCE_NS,
		     call->verb == GPU_FILL ? MIN(call->bytes, UINT32_MAX) * SLOWEST_NS_A_BYTE : 0);
	gpu->active_ns = MAX(gpu->active_ns, call->end_ns);
	groups__extend(&gpu->groups, call->end_ns);
	if (failed) {
		take_stock(gpu, 0);
		return false;
	}
	if (gpu_verb__launches(call->verb))
		kernel = kernels__count(&gpu->kernels, call);
	estimator__accept(&gpu->estimator, call, runs_in_call ? call->begin_ns : call->end_ns,
			  kernel);
	return !gpu__likely_blocks(gpu) && estimator__check_queue(&gpu->estimator, call);
}

/* Whether the call's time is a wait, although it enqueues nothing and syncs nothing. */
static bool was_held_up(const struct gpu *gpu, const struct gpu_call *call)
{
	return !gpu_verb__enqueues(call->verb) &&
	       call->end_ns > call->begin_ns + call->delay_ns + PROMPT_NS &&
	       (gpu_verb__stalls(call->verb) || queue__is_full(&gpu->estimator.queue));
}

static struct device_usage usage_of(const struct gpu *gpu, const struct gpu_call *call,
				    bool blocked)
{
	const enum gpu_verb verb = call->verb;
	const bool ran = call->outcome == GPU_SUCCEEDED &&
			 (call->work.operation || gpu->unwatched || !gpu_verb__enqueues(verb));
	struct device_usage usage = { .launches = ran && gpu_verb__launches(verb) };

	if (blocked || gpu_verb__syncs(verb) || gpu_verb__copies(verb) ||
	    (usage.launches && gpu__likely_blocks(gpu)) || was_held_up(gpu, call))
		usage.wait_ns = since(call->begin_ns, call->end_ns);
	/* Freeing memory waits for the device, as a sync does. */
	if (verb == GPU_FREE || gpu_verb__syncs(verb) ? call->found_idle : gpu_verb__stalls(verb))
		usage.stall_ns = usage.wait_ns;
	if (ran && gpu_verb__copies(verb))
		usage.copied[call->direction] = call->bytes;
	if (ran && verb == GPU_ALLOCATE) {
		usage.allocations = 1;
		usage.allocated = call->bytes;
	}
	return usage;
}

struct device_usage gpu__end_call(struct gpu *gpu, struct gpu_call *call)
{
	const bool sighted = call->begin_ns > gpu->blind_until_ns;
	const struct device_usage usage =
		usage_of(gpu, call, call->work.operation && end_work(gpu, call));

	gpu->used |= call->outcome == GPU_SUCCEEDED;
	if (gpu->unwatched)
		return usage;
	if (call->verb == GPU_END_CAPTURE) { /* it ends even if it fails */
		streams__end_capture(&gpu->streams, call->stream);
	} else if (call->verb == GPU_USE_DEVICE && call->outcome != GPU_FAILED) {
		use_device(gpu, call);
	} else if (sighted && call->outcome == GPU_SUCCEEDED) {
		learn(gpu, call);
	} else if (sighted && call->outcome == GPU_NOT_READY) {
		raise_lower_bounds(gpu, call, call->begin_ns);
		estimate_from_wait(gpu, call);
	}
	return usage;
}

/* --- Spans --- */

static struct finish finish_at(const struct gpu *gpu, uint32_t tid, uint64_t now_ns)
{
	return (struct finish){
		.time_ns = now_ns,
		.low_ns = now_ns,
		.high_ns = is_idle(gpu) ? MAX(now_ns, gpu->done_ns) : FINISH_UNBOUNDED,
		.operations = streams__last(&gpu->streams),
		.tid = tid,
		.crowded = streams__have_open_call(&gpu->streams) || gpu->active_ns > now_ns ||
			   gpu->blind_until_ns >= now_ns,
		.behind_unseen = streams__have_unseen(&gpu->streams),
	};
}

static bool is_exact_at(const struct gpu *gpu, uint64_t now_ns)
{
	return is_idle(gpu) && gpu->done_ns <= now_ns;
}

static struct mark *add_mark(struct gpu *gpu, enum gpu_span_kind kind, const struct finish *finish)
{
	const bool trusted = gpu->devices != GPU_SEVERAL_DEVICES;
	struct mark *mark;

	if (trusted)
		make_room(gpu, finish->time_ns);
	mark = marks__add(&gpu->marks[kind], finish,
			  trusted && gpu->estimator.solved >= finish->operations);
	gpu->out_of_memory |= !mark;
	return mark;
}

struct gpu_entry gpu__enter(struct gpu *gpu, enum gpu_span_kind kind, uint32_t tid, uint64_t now_ns)
{
	struct gpu_entry entry = { NULL, streams__last(&gpu->streams), kind };

	if (!is_exact_at(gpu, now_ns)) {
		const struct finish finish = finish_at(gpu, tid, now_ns);

		entry.mark = add_mark(gpu, kind, &finish);
	}
	return entry;
}

void gpu__forget(struct gpu *gpu, struct gpu_entry entry)
{
	marks__drop(&gpu->marks[entry.kind], entry.mark);
}

/* The GPU seemed idle at the span's entry. That may since have turned out to be a blind time. */
static struct finish finish_when_idle(const struct gpu *gpu, const struct gpu_span *span)
{
	const uint64_t ns = span->begin_ns;
	const bool blind = ns >= gpu->blind_from_ns && ns < gpu->blind_until_ns;

	return (struct finish){
		.time_ns = ns,
		.low_ns = ns,
		.high_ns = blind ? FINISH_UNBOUNDED - 1 : ns, /* no bound will come */
		.tid = span->tid,
		.crowded = true,
		.behind_unseen = blind,
	};
}

void gpu__settle(struct gpu *gpu, const struct gpu_span *span, struct settled *row)
{
	const uint64_t host_ns = since(span->begin_ns, span->end_ns);
	const enum gpu_span_kind kind = span->entry.kind;
	struct mark *entry = span->entry.mark, *exit;
	struct finish begin, end;

	row->ended_ns = span->end_ns;
	row->enqueued |= streams__last(&gpu->streams) > span->entry.operations;
	if (!entry && is_exact_at(gpu, span->end_ns) && span->begin_ns >= gpu->blind_until_ns) {
		settled__add_exact(row, host_ns, span->calls);
		return;
	}
	begin = entry ? entry->finish : finish_when_idle(gpu, span);
	end = finish_at(gpu, span->tid, span->end_ns);
	/* A process that has CUDA loaded need never use it, and then no sync would ever come. */
	if (!gpu->used && finish__is_quiet(&begin, &end)) {
		settled_bounds__add(&row->bounds, &begin, &end, span->calls);
		row->estimate.calls += span->calls;
		row->estimate.time.ns += (double)host_ns;
		gpu__forget(gpu, span->entry);
		return;
	}
	entry = entry ?: add_mark(gpu, kind, &begin);
	exit = entry ? add_mark(gpu, kind, &end) : NULL;
	if (!exit) {
		marks__drop(&gpu->marks[kind], entry);
		return;
	}
	exit->entry = entry;
	exit->row = row;
	exit->calls = span->calls;
	exit->place = span->place;
	marks__pair(&gpu->marks[kind], exit, &gpu->breakdown);
}

void gpu__preview(struct gpu *gpu)
{
	estimator__read_queue(&gpu->estimator);
	estimate_marks(gpu);
	for_each_list(marks, gpu) marks__preview(marks);
}

void gpu__reset(struct gpu *gpu)
{
	for_each_list(marks, gpu) marks__give_up(marks);
	kernels__reset(&gpu->kernels);
	breakdown__free(&gpu->breakdown);
	groups__free(&gpu->groups);
}

void gpu__free(struct gpu *gpu)
{
	for_each_list(marks, gpu) marks__free(marks);
	streams__free(&gpu->streams);
	estimator__free(&gpu->estimator);
	kernels__free(&gpu->kernels);
	breakdown__free(&gpu->breakdown);
	groups__free(&gpu->groups);
}
