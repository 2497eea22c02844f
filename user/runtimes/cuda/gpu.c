/* The part of runtimes/cuda/gpu.h that learns from CUDA's calls. */
#include "runtimes/cuda/gpu.h"

#include <sys/param.h>

#include "base/clock.h"

#define NOBODY 0
#define SEVERAL_THREADS UINT32_MAX

#define UNEXPLAINED_NS (20 * NS_PER_MS)

/* For guesses and estimates alone. */
#define GRAPH_WEIGHT 1000 /* in kernels */
#define SLOWEST_COPY_NS_A_BYTE 1
#define LIKELY_DELAY_NS_MAX (3 * NS_PER_MS)

static bool has_seen_work(const struct gpu *gpu)
{
	return gpu->groups.open.size;
}

void gpu__lose_sight(struct gpu *gpu, enum gpu_gap gap, uint64_t from_ns, uint64_t until_ns)
{
	/* Unseen launches have ended by the time that they return. */
	if (gpu->unwatched || (gpu->blocking && gap == GPU_GAP_UNATTACHED))
		return;
	if (from_ns > gpu->blind_until_ns)
		gpu->blind_from_ns = from_ns;
	gpu->blind_until_ns = MAX(gpu->blind_until_ns, until_ns);
	streams__add_unseen(&gpu->streams, gap == GPU_GAP_LOST && gpu->streams.several);
}

/* Passes on what the streams now know to be done. */
static void take_stock(struct gpu *gpu, uint64_t now_ns)
{
	gpu->done = streams__done(&gpu->streams);
	gpu->likely_done = streams__likely_done(&gpu->streams);
	gpu->done_ns = MAX(gpu->done_ns, now_ns);
	gpu->stretch.end_weight = gpu->weight;
	timeline__estimate(&gpu->timeline, gpu->likely_done, gpu->done_ns, &gpu->stretch);
	timeline__bound(&gpu->timeline, gpu->done, gpu->done_ns);
	if (gpu__is_likely_idle(gpu)) {
		groups__close(&gpu->groups, since(gpu->stretch.begin_ns, gpu->stretch.end_ns));
		queue__empty(&gpu->queue);
	}
	if (gpu__is_idle(gpu))
		gpu->owner = NOBODY;
}

void gpu__restart(struct gpu *gpu, uint64_t now_ns)
{
	streams__free(&gpu->streams);
	gpu->streams = (struct streams){ .all = gpu->streams.all };
	gpu->devices[0] = gpu->devices[1] = 0;
	take_stock(gpu, now_ns);
}

static void begin_work(struct gpu *gpu, struct gpu_call *call, const struct row *row,
		       uint64_t row_ns)
{
	if (!streams__begin(&gpu->streams, call->stream, &call->work, &call->ticket)) {
		gpu->streams.several = true;
		gpu__lose_sight(gpu, GPU_GAP_LOST, call->begin_ns, call->begin_ns);
	}
	if (!call->work.operation)
		return;
	if (!has_seen_work(gpu))
		gpu->stretch = (struct stretch){ MAX(row_ns, gpu->done_ns), 0, gpu->weight, 0 };
	groups__join(&gpu->groups, row, gpu_verb__launches(call->verb));
	gpu->owner = gpu->owner == NOBODY || gpu->owner == call->tid ? call->tid : SEVERAL_THREADS;
	gpu->active_ns = MAX(gpu->active_ns, call->begin_ns);
	gpu->weight += call->verb == GPU_LAUNCH_GRAPH ? GRAPH_WEIGHT : 1;
	if (gpu_verb__copies(call->verb)) {
		gpu->copies_bytes += MIN(call->bytes, UINT32_MAX);
	} else {
		gpu->last_kernel = call->work.operation;
		gpu->copies_bytes = 0;
	}
}

void gpu__begin_call(struct gpu *gpu, struct gpu_call *call, const struct row *row, uint64_t row_ns)
{
	struct streams *streams = &gpu->streams;

	call->work.operation = 0;
	call->found_idle = gpu__is_idle(gpu);
	if (gpu->unwatched)
		return;
	switch (call->verb) {
	case GPU_SYNC_DEVICE:
		streams__draw_all(streams, &call->ticket);
		break;
	case GPU_SYNC_STREAM:
	case GPU_QUERY_STREAM:
		streams__draw(streams, call->stream, &call->ticket);
		break;
	case GPU_SYNC_EVENT:
	case GPU_QUERY_EVENT:
		streams__draw_event(streams, call->subject, &call->ticket);
		break;
	case GPU_RECORD_EVENT:
		streams__forget_event(streams, call->subject);
		streams__draw(streams, call->stream, &call->ticket);
		break;
	case GPU_AWAIT_EVENT: /* an unknown one may stand for another process's work */
		if (!streams__draw_event(streams, call->subject, &call->ticket) &&
		    !call->found_idle)
			gpu->owner = SEVERAL_THREADS;
		break;
	case GPU_DESTROY_EVENT:
		streams__forget_event(streams, call->subject);
		break;
	case GPU_DESTROY_STREAM:
		streams__destroy(streams, call->stream);
		break;
	default:
		if (gpu_verb__enqueues(call->verb))
			begin_work(gpu, call, row, row_ns);
	}
}

static bool is_by_event(const struct gpu_call *call)
{
	return call->verb == GPU_SYNC_EVENT || call->verb == GPU_QUERY_EVENT;
}

/* Some of the work that the call covers was still running at `until_ns`. */
static void learn_lower_bound(struct gpu *gpu, const struct gpu_call *call, uint64_t until_ns,
			      bool certain)
{
	const bool by_event = is_by_event(call);
	struct evidence evidence = {
		.tid = gpu->owner == NOBODY ? call->tid : gpu->owner,
		.operation = gpu->streams.all.last,
		.since_ns = gpu->blind_until_ns,
		.until_ns = until_ns,
		.likely = !certain || gpu->owner == NOBODY, /* unseen work may be anybody's */
	};
	struct ticket now;

	if (until_ns < call->begin_ns || call->ticket.capture)
		return;
	/* Another thread may have recorded the event again meanwhile. */
	if (by_event && streams__draw_event(&gpu->streams, call->subject, &now) && !now.capture)
		evidence.operation = now.latest;
	else if (by_event)
		return;
	if (evidence.operation <= gpu->done)
		return;
	timeline__raise(&gpu->timeline, &evidence);
	if (gpu->last_kernel <= gpu->likely_done || gpu->last_kernel > evidence.operation)
		return;
	evidence.operation = gpu->last_kernel;
	evidence.until_ns = since(gpu->copies_bytes * SLOWEST_COPY_NS_A_BYTE, until_ns);
	evidence.likely = true;
	timeline__raise(&gpu->timeline, &evidence);
}

/* A wait that copies do not explain shows that launches do not block, whatever the process says. */
static void check_blocking(struct gpu *gpu, uint64_t wait_ns)
{
	if (gpu->runs_ahead || gpu->last_kernel <= gpu->done ||
	    wait_ns <= GPU_TOLERANCE_NS + gpu->copies_bytes * SLOWEST_COPY_NS_A_BYTE)
		return;
	gpu->runs_ahead = true;
	if (gpu->says_blocking) {
		gpu->likely_done = gpu->done;
		timeline__forget_estimates(&gpu->timeline);
	}
}

static void learn_from_wait(struct gpu *gpu, const struct gpu_call *call, bool certain)
{
	const uint64_t until_ns = since(GPU_TOLERANCE_NS + call->delay_ns, call->end_ns);

	check_blocking(gpu, since(call->begin_ns, until_ns));
	learn_lower_bound(gpu, call, until_ns, certain);
	/* Only the last time without a processor made it late, and that is seldom long. */
	if (call->delay_ns > LIKELY_DELAY_NS_MAX)
		learn_lower_bound(gpu, call,
				  since(GPU_TOLERANCE_NS + LIKELY_DELAY_NS_MAX, call->end_ns),
				  false);
	if (until_ns >= call->begin_ns)
		gpu->stretch.end_ns = call->end_ns;
	/* The very first call may be the one that starts CUDA. */
	gpu->unexplained_waits += gpu__is_idle(gpu) && call->found_idle && gpu->weight &&
				  gpu->active_ns < call->begin_ns &&
				  until_ns > call->begin_ns + UNEXPLAINED_NS;
}

static void redeem(struct gpu *gpu, const struct gpu_call *call)
{
	/* An event that is not known may have been recorded before any work that went unseen. */
	streams__redeem(&gpu->streams, &call->ticket, call->ticket.count || !is_by_event(call));
	take_stock(gpu, call->end_ns);
}

/* For a call that may have waited for its own work: surely so, or likely so. */
static void learn_from_work(struct gpu *gpu, const struct gpu_call *call, bool surely, bool likely)
{
	if (call->work.operation && surely) {
		redeem(gpu, call);
	} else if (call->work.operation && likely) {
		streams__leave_behind(&gpu->streams, call->stream);
		take_stock(gpu, call->end_ns);
	}
}

static void end_work(struct gpu *gpu, const struct gpu_call *call)
{
	const bool failed = call->outcome == GPU_FAILED;
	uint64_t room_ns;

	streams__end(&gpu->streams, &call->work, failed);
	gpu->active_ns = MAX(gpu->active_ns, call->end_ns);
	gpu->stretch.end_ns = call->end_ns;
	if (failed) {
		take_stock(gpu, 0);
		return;
	}
	room_ns = queue__accept(&gpu->queue, call);
	timeline__advance_queue(&gpu->timeline, call->work.operation,
				streams__is_single(&gpu->streams) ? room_ns : 0);
}

/* Each device has default streams of its own, and a sync of one device says nothing of another. */
static void use_device(struct gpu *gpu, const struct gpu_call *call)
{
	const uint64_t chosen =
		call->device_by_number ? (uint32_t)call->subject + 1 : call->subject;
	uint64_t *known = &gpu->devices[call->device_by_number];

	if (*known && chosen && chosen != *known && !gpu->several_devices) {
		gpu->several_devices = true;
		gpu__lose_sight(gpu, GPU_GAP_UNATTACHED, call->begin_ns, UINT64_MAX);
	}
	*known = chosen ?: *known;
}

/* For a call that has succeeded, while none goes unseen. */
static void learn(struct gpu *gpu, const struct gpu_call *call)
{
	if (gpu_verb__syncs(call->verb) || (gpu_verb__copies(call->verb) && call->work.operation))
		learn_from_wait(gpu, call, gpu_verb__syncs(call->verb));
	switch (call->verb) {
	case GPU_LAUNCH:
	case GPU_LAUNCH_GRAPH:
		learn_from_work(gpu, call, gpu->blocking, gpu__likely_blocks(gpu));
		break;
	case GPU_COPY: /* to the device, it may return while the last of it is still on its way */
		learn_from_work(gpu, call, call->direction == GPU_TO_HOST,
				call->direction == GPU_TO_DEVICE);
		break;
	case GPU_SYNC_DEVICE ... GPU_QUERY_EVENT:
		redeem(gpu, call);
		break;
	case GPU_RECORD_EVENT:
		streams__record(&gpu->streams, call->subject, &call->ticket);
		break;
	case GPU_AWAIT_EVENT:
		streams__await(&gpu->streams, call->stream, &call->ticket);
		break;
	case GPU_BEGIN_CAPTURE:
		streams__begin_capture(&gpu->streams, call->stream);
		break;
	default:
		break;
	}
}

static struct device_usage usage_of(const struct gpu *gpu, const struct gpu_call *call)
{
	const enum gpu_verb verb = call->verb;
	const bool ran = call->outcome == GPU_SUCCEEDED &&
			 (call->work.operation || gpu->unwatched || !gpu_verb__enqueues(verb));
	const bool blocks = gpu__likely_blocks(gpu);
	struct device_usage usage = { .launches = ran && gpu_verb__launches(verb) };

	if (gpu_verb__syncs(verb) || gpu_verb__copies(verb) || (blocks && usage.launches) ||
	    queue__blocked(&gpu->queue, call))
		usage.wait_ns = since(call->begin_ns, call->end_ns);
	/* Freeing memory waits for the device. */
	if (gpu_verb__stalls(verb) ? verb != GPU_FREE || call->found_idle
				   : call->found_idle && !gpu_verb__copies(verb) && !blocks)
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
	const struct device_usage usage = usage_of(gpu, call);
	const bool sighted = call->begin_ns > gpu->blind_until_ns;

	gpu->used |= call->outcome == GPU_SUCCEEDED;
	if (gpu->unwatched)
		return usage;
	if (call->work.operation)
		end_work(gpu, call);
	if (call->verb == GPU_END_CAPTURE) /* it ends even if it fails */
		streams__end_capture(&gpu->streams, call->stream);
	else if (call->verb == GPU_USE_DEVICE && call->outcome != GPU_FAILED)
		use_device(gpu, call);
	else if (sighted && call->outcome == GPU_SUCCEEDED)
		learn(gpu, call);
	else if (sighted && call->outcome == GPU_NOT_READY)
		learn_lower_bound(gpu, call, call->begin_ns, true);
	return usage;
}

void gpu__free(struct gpu *gpu)
{
	timeline__free(&gpu->timeline);
	streams__free(&gpu->streams);
	groups__free(&gpu->groups);
}
