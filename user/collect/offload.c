#include "collect/offload.h"

#include "base/clock.h"

#define SLOW_NS 100000

static const struct row *stage_of(const struct thread *thread)
{
	return thread->stack.count > 1 ? thread->stack.items[thread->stack.count - 2].row : NULL;
}

void offload__enter(struct collector *collector, struct thread *thread)
{
	struct span *span = thread__top(thread);
	const struct row *stage = stage_of(thread);

	if (span->label->kind == LABEL_CUDA) {
		thread->cuda.open = true;
		gpu__begin_call(&collector->gpu, &thread->cuda.call, stage,
				stage ? thread->cuda.stage_ns : thread->cuda.call.begin_ns);
		return;
	}
	thread->cuda.stage_ns = span->begin_ns;
	if (!span->cut)
		span->gpu_entry = gpu__enter(&collector->gpu, thread->tid, span->begin_ns);
}

/* A sync is listed even if it did not wait: it still keeps the host from running ahead. */
static bool is_sync_site(const struct gpu_call *call)
{
	if (!gpu_call__may_block(call->verb, call->direction))
		return false;
	if (call->verb == GPU_COPY_ASYNC ? call->direction != GPU_TO_HOST
					 : gpu_verb__stalls(call->verb))
		return since(call->begin_ns, call->end_ns) > SLOW_NS;
	return true;
}

void offload__leave(struct collector *collector, struct thread *thread, uint64_t now_ns)
{
	struct span *span = thread__top(thread);
	struct gpu_call *call = &thread->cuda.call;
	struct gpu_usage usage;

	if (span->label->kind != LABEL_CUDA) {
		thread->cuda.stage_ns = now_ns;
		return;
	}
	thread->cuda.open = false;
	call->end_ns = now_ns;
	usage = gpu__end_call(&collector->gpu, call);
	if (span->underway)
		return;
	array__for_each(user, &thread->stack)
		gpu_usage__add(&user->cuda, &usage, 1);
	if (span->cut)
		return;
	thread->counts.wait_ns += usage.wait_ns;
	if (thread->stack.count > 1) {
		span[-1].own_cuda_ns += since(span->begin_ns, now_ns);
		span[-1].own_wait_ns += usage.wait_ns;
	}
	if (is_sync_site(call) &&
	    !sites__add(
		    &collector->sites,
		    (struct sync_site_key){ thread->cuda.caller, span->label, stage_of(thread) },
		    usage.wait_ns))
		collector->stats.lost_events++;
}

/* A recursive call is settled with the outermost one that can be, as part of it. */
void offload__settle(struct collector *collector, const struct thread *thread, struct span *span,
		     struct span *outer, uint64_t now_ns)
{
	const struct gpu_visit visit = {
		span->gpu_entry, thread->tid, span->begin_ns, now_ns, span->inner_calls + 1,
	};

	if (span->label->kind == LABEL_CUDA)
		return;
	if (!span->row->settled)
		span->row->settled = calloc(1, sizeof(*span->row->settled));
	if (!span->row->settled) {
		collector->gpu.out_of_memory = true;
	} else if (!outer || outer->cut) {
		gpu__settle(&collector->gpu, &visit, span->row->settled);
		span->gpu_entry.mark = NULL;
	} else {
		outer->inner_calls += visit.calls;
	}
}
