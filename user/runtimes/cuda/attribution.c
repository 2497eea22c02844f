#include "runtimes/cuda/attribution.h"

#include "runtimes/cuda/results.h"
#include "runtimes/cuda/sites.h"

/* The extra of a span that is not CUDA's. A span without one has zeros. */
struct cuda_span {
	struct gpu_entry entry;
	uint64_t inner_calls; /* the recursive ones, which are settled with it */
};

static struct cuda_span *add_span(struct attribution *attribution, struct span *span)
{
	struct cuda_span *own = extras__get(&span->extras, attribution, sizeof(*own));

	attribution->gpu.out_of_memory |= !own;
	return own;
}

struct cuda_thread *attribution__thread(struct attribution *attribution, struct thread *thread)
{
	struct cuda_thread *own = extras__get(&thread->extras, attribution, sizeof(*own));

	attribution->gpu.out_of_memory |= !own;
	return own;
}

/* The row around the top span, or NULL. */
static const struct row *stage_of(const struct thread *thread)
{
	return thread->stack.count > 1 ? thread->stack.items[thread->stack.count - 2].row : NULL;
}

static void enter_stage(struct attribution *attribution, uint32_t tid, struct span *span)
{
	const struct gpu_entry entry = gpu__enter(&attribution->gpu, tid, span->begin_ns);
	struct cuda_span *own;

	if (!entry.mark && !entry.weight) /* as in any process that does not use CUDA */
		return;
	own = add_span(attribution, span);
	if (own)
		own->entry = entry;
	else
		gpu__forget(&attribution->gpu, entry);
}

static void enter(void *context, struct thread *thread)
{
	struct attribution *attribution = context;
	struct cuda_thread *own = attribution__thread(attribution, thread);
	struct span *span = thread__top(thread);
	const struct row *stage = stage_of(thread);

	if (!own)
		return;
	if (span->label->kind == LABEL_DEVICE) {
		own->in_call = true;
		gpu__begin_call(&attribution->gpu, &own->call, stage,
				stage ? own->stage_ns : own->call.begin_ns);
		return;
	}
	own->stage_ns = span->begin_ns;
	if (!span->cut)
		enter_stage(attribution, thread->tid, span);
}

static void leave(void *context, struct thread *thread, uint64_t now_ns)
{
	struct attribution *attribution = context;
	struct cuda_thread *own = attribution__thread(attribution, thread);
	const struct span *span = thread__top(thread);
	struct device_usage usage;

	if (!own)
		return;
	if (span->label->kind != LABEL_DEVICE) {
		own->stage_ns = now_ns;
		return;
	}
	own->in_call = false;
	own->call.end_ns = now_ns;
	usage = gpu__end_call(&attribution->gpu, &own->call);
	if (span->underway)
		return;
	thread__add_device_call(thread, &usage, now_ns);
	if (!span->cut &&
	    !sites__add(&attribution->sites,
			(struct sync_site_key){ own->caller, span->label, stage_of(thread) },
			&own->call, usage.wait_ns))
		attribution->collector->stats.lost_events++;
}

/* A recursive call is settled with the outermost one that can be, as part of it. */
static void settle(void *context, const struct thread *thread, struct span *span,
		   struct span *outer, uint64_t now_ns)
{
	struct attribution *attribution = context;
	struct cuda_span *own = extras__find(span->extras, attribution) ?: &(struct cuda_span){ 0 };
	const struct gpu_visit visit = { own->entry, thread->tid, span->begin_ns, now_ns,
					 own->inner_calls + 1 };
	struct settled *settled;

	if (span->label->kind == LABEL_DEVICE)
		return;
	settled = map__get_id(&attribution->settled, (uintptr_t)span->row);
	if (!settled)
		settled =
			map__add_id(&attribution->settled, (uintptr_t)span->row, sizeof(*settled));
	if (!settled) {
		attribution->gpu.out_of_memory = true;
	} else if (!outer || outer->cut) {
		gpu__settle(&attribution->gpu, &visit, settled);
		own->entry.mark = NULL;
	} else if ((own = add_span(attribution, outer))) {
		own->inner_calls += visit.calls;
	}
}

static void release(void *context, struct span *span)
{
	struct attribution *attribution = context;
	const struct cuda_span *own = extras__find(span->extras, attribution);

	if (own)
		gpu__forget(&attribution->gpu, own->entry);
}

static void reset(void *context)
{
	struct attribution *attribution = context;

	timeline__give_up(&attribution->gpu.timeline);
	groups__free(&attribution->gpu.groups);
	map__clear(&attribution->sites, free);
	map__for_each(struct settled, settled, &attribution->settled)
		*settled = (struct settled){ 0 };
}

static const struct settled *settled_of(const struct attribution *attribution,
					const struct row *row)
{
	static const struct settled no_calls;

	return map__get_id(&attribution->settled, (uintptr_t)row) ?: &no_calls;
}

static void begin_snapshot(void *context)
{
	struct attribution *attribution = context;

	callers__name(&attribution->callers);
	timeline__preview(&attribution->gpu.timeline);
}

static void rank_row(void *context, const struct row *row, uint64_t *rank_ns)
{
	const struct attribution *attribution = context;

	if (gpu__is_followed(&attribution->gpu) && row->label->kind != LABEL_DEVICE)
		*rank_ns = settled__rank(settled_of(attribution, row));
}

static void fill_row(void *context, struct builder *builder, const struct row *row,
		     const struct device_usage *usage, struct snapshot_row *copy)
{
	const struct attribution *attribution = context;

	results__copy_usage(usage, &copy->row);
	if (!row__has_spans(row))
		copy->lacks_gpu_work = attribution->gpu.used;
	else if (row->label->kind != LABEL_DEVICE)
		results__copy_settled(&attribution->gpu, settled_of(attribution, row), builder, row,
				      &copy->row);
}

static void end_snapshot(void *context, struct builder *builder)
{
	const struct attribution *attribution = context;

	sites__copy(&attribution->sites, builder);
	results__finish(&attribution->gpu, builder);
}

void attribution__init(struct attribution *attribution, struct collector *collector,
		       const struct py_runtime *py)
{
	static const struct observer_ops ops = {
		enter,		leave,	  settle,   release,	  reset,
		begin_snapshot, rank_row, fill_row, end_snapshot,
	};

	attribution->observer = (struct observer){ &ops, attribution };
	attribution->collector = collector;
	attribution->callers.py = py;
	collector__observe(collector, &attribution->observer);
}

bool attribution__has_call_from(const struct attribution *attribution, uint64_t time_ns)
{
	map__for_each(const struct thread, thread, &attribution->collector->threads) {
		const struct cuda_thread *own = extras__find(thread->extras, attribution);

		if (own && own->in_call && own->call.begin_ns <= time_ns)
			return true;
	}
	return false;
}

void attribution__doubt(struct attribution *attribution, uint64_t since_ns)
{
	map__for_each(struct settled, settled, &attribution->settled)
		settled__doubt(settled, since_ns);
}

void attribution__free(struct attribution *attribution)
{
	gpu__free(&attribution->gpu);
	callers__free(&attribution->callers);
	map__clear(&attribution->settled, free);
	map__clear(&attribution->sites, free);
}
