#include "runtimes/cuda/attribution.h"

#include "collect/modules.h"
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
	const struct gpu_entry entry =
		gpu__enter(&attribution->gpu, GPU_STAGE, tid, span->begin_ns);
	struct cuda_span *own;

	if (!entry.mark && !entry.operations) /* as in any process that does not use CUDA */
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
		own->call.row = stage;
		gpu__begin_call(&attribution->gpu, &own->call,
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

/* NULL when out of memory. */
static struct settled *settled_for(struct attribution *attribution, struct row *row)
{
	struct settled *settled = extras__get(&row->extras, attribution, sizeof(*settled));

	attribution->gpu.out_of_memory |= !settled;
	return settled;
}

/* A recursive call is settled with the outermost one that can be, as part of it. */
static void settle(void *context, const struct thread *thread, struct span *span,
		   struct span *outer, uint64_t now_ns)
{
	struct attribution *attribution = context;
	struct gpu *gpu = &attribution->gpu;
	struct cuda_span *own;
	struct settled *settled;
	struct gpu_span ended;

	if (span->label->kind == LABEL_DEVICE && !thread->stack.count)
		breakdown__leave_out(&gpu->breakdown, since(span->begin_ns, now_ns));
	if (span->label->kind == LABEL_DEVICE || !(settled = settled_for(attribution, span->row)))
		return;
	own = extras__find(span->extras, attribution) ?: &(struct cuda_span){ 0 };
	ended = (struct gpu_span){ own->entry, thread->tid,	     span->begin_ns,
				   now_ns,     own->inner_calls + 1, { span->row } };
	if (outer && !outer->cut) {
		own = add_span(attribution, outer);
		if (own)
			own->inner_calls += ended.calls;
		return;
	}
	if (gpu->used) {
		breakdown__prune(&gpu->breakdown, attribution->collector);
		ended.place =
			breakdown__place(&gpu->breakdown, attribution->collector, thread, span);
	}
	gpu__settle(gpu, &ended, settled);
	own->entry.mark = NULL;
}

/* The thread's extra that has one for each depth of its modules. NULL when out of memory. */
static struct cuda_span *modules_of(struct attribution *attribution, struct thread *thread)
{
	struct cuda_span *own =
		extras__get(&thread->extras, &attribution->gpu, MODULES_DEPTH_MAX * sizeof(*own));

	attribution->gpu.out_of_memory |= !own;
	return own;
}

static void enter_module(void *context, struct thread *thread)
{
	struct attribution *attribution = context;
	struct cuda_span *own = modules_of(attribution, thread);

	if (own)
		own[thread->modules.count - 1] =
			(struct cuda_span){ gpu__enter(&attribution->gpu, GPU_MODULE, thread->tid,
						       modules__top(thread)->begin_ns) };
}

static void count_module(void *context, struct thread *thread, const struct module_call *outer,
			 uint64_t now_ns)
{
	struct attribution *attribution = context;
	const size_t depth = thread->modules.count;
	const struct module_call *call = &thread->modules.items[depth];
	struct cuda_span *own = modules_of(attribution, thread);
	struct settled *settled = settled_for(attribution, call->row);

	if (!own || !settled)
		return;
	if (outer) {
		own[outer - thread->modules.items].inner_calls += own[depth].inner_calls + 1;
		return;
	}
	gpu__settle(&attribution->gpu,
		    &(struct gpu_span){ own[depth].entry,
					thread->tid,
					call->begin_ns,
					now_ns,
					own[depth].inner_calls + 1,
					{ call->row, depth ? call[-1].row : NULL } },
		    settled);
	own[depth].entry.mark = NULL;
}

static void release_module(void *context, struct thread *thread)
{
	struct attribution *attribution = context;
	struct cuda_span *own = modules_of(attribution, thread);

	if (!own)
		return;
	gpu__forget(&attribution->gpu, own[thread->modules.count].entry);
	own[thread->modules.count].entry.mark = NULL;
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

	gpu__reset(&attribution->gpu);
	map__clear(&attribution->sites, free);
}

static const struct settled *settled_of(const struct attribution *attribution,
					const struct row *row)
{
	static const struct settled no_calls;

	return extras__find(row->extras, attribution) ?: &no_calls;
}

static void begin_snapshot(void *context)
{
	struct attribution *attribution = context;

	callers__name(&attribution->callers);
	gpu__preview(&attribution->gpu);
}

static void rank_row(void *context, const struct row *row, uint64_t *rank_ns)
{
	const struct attribution *attribution = context;

	if (gpu__is_followed(&attribution->gpu) && row->label->kind != LABEL_DEVICE)
		*rank_ns = results__rank(&attribution->gpu, settled_of(attribution, row), row);
}

static void fill_row(void *context, struct builder *builder, const struct row *row,
		     const struct device_usage *usage, struct snapshot_row *copy)
{
	const struct attribution *attribution = context;

	results__copy_usage(usage, &copy->row);
	copy->lacks_gpu_work = !row__has_spans(row) && attribution->gpu.used;
	if (row->label->kind == LABEL_DEVICE)
		return;
	results__copy_settled(&attribution->gpu, settled_of(attribution, row), builder, row,
			      &copy->row);
	if (row->label->kind == LABEL_MODULE)
		breakdown__fill_module(&attribution->gpu.breakdown, builder, row, copy);
}

static void fill_branch(void *context, struct builder *builder, const struct node *node,
			struct branch *branch)
{
	const struct attribution *attribution = context;

	breakdown__fill_branch(&attribution->gpu.breakdown, builder, node, branch);
}

static void end_snapshot(void *context, struct builder *builder)
{
	const struct attribution *attribution = context;
	const struct gpu *gpu = &attribution->gpu;

	sites__copy(&attribution->sites, builder);
	breakdown__finish(&gpu->breakdown, attribution->collector, builder,
			  gpu__is_followed(gpu) && gpu->devices != GPU_SEVERAL_DEVICES);
	results__finish(gpu, builder);
}

void attribution__init(struct attribution *attribution, struct collector *collector,
		       const struct py_runtime *py)
{
	static const struct observer_ops ops = {
		.enter = enter,
		.leave = leave,
		.count = settle,
		.release = release,
		.enter_module = enter_module,
		.count_module = count_module,
		.release_module = release_module,
		.reset = reset,
		.begin_snapshot = begin_snapshot,
		.rank_row = rank_row,
		.fill_row = fill_row,
		.fill_branch = fill_branch,
		.end_snapshot = end_snapshot,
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
	map__for_each(struct label, label, &attribution->collector->stats.labels) {
		label__for_each_row(row, label) {
			struct settled *settled = extras__find(row->extras, attribution);

			if (settled)
				settled__doubt(settled, since_ns);
		}
	}
}

void attribution__free(struct attribution *attribution)
{
	gpu__free(&attribution->gpu);
	kernel_names__free(&attribution->kernel_names);
	callers__free(&attribution->callers);
	map__clear(&attribution->sites, free);
}
