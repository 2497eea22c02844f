#include "runtimes/halide/heap.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "runtimes/halide/peaks.h"

#define BLOCKS_MAX 65536

/* Of one run, as its span's extra. */
struct heap_use {
	uint64_t allocations;
	uint64_t bytes;
	uint64_t live_bytes;
	uint64_t peak_bytes;
	bool is_partial;
};

/* Of all runs of a row. */
struct heap_sum {
	const struct row *row;
	uint64_t allocations;
	uint64_t bytes;
	uint64_t partial_runs;
	struct peaks peaks;
};

/* Any thread may free a block, so it names its run. The key is 0 if it belongs to none. */
struct block {
	uint64_t bytes;
	uint64_t key;
	uint64_t begin_ns;
	uint32_t tid;
};

/* A thread's extra: its open call of halide_malloc, whose address is yet to be seen. */
struct allocation {
	uint64_t key; /* 0 if there is none */
	struct block block;
};

static bool is_run(const struct heap *heap, const struct span *span)
{
	return map__get_id(&heap->pipelines, (uintptr_t)span->label);
}

static struct span *run_of(const struct heap *heap, const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (is_run(heap, &thread->stack.items[depth]))
			return &thread->stack.items[depth];
	}
	return NULL;
}

static struct heap_use *use_of(struct heap *heap, struct span *run)
{
	struct heap_use *use = extras__get(&run->extras, heap, sizeof(*use));

	heap->is_partial |= !use;
	return use;
}

/* The thread with the run that this one allocates for. NULL unless there is just one. */
static struct thread *find_runner(struct heap *heap, struct thread *own)
{
	struct thread *runner = NULL;
	size_t count = 0;

	if (run_of(heap, own))
		return own;
	map__for_each(struct thread, thread, &heap->collector->threads) {
		if (run_of(heap, thread)) {
			runner = thread;
			count++;
		}
	}
	heap->pool_allocated |= count > 0;
	if (count <= 1)
		return runner;
	map__for_each(const struct thread, thread, &heap->collector->threads) {
		struct span *run = run_of(heap, thread);
		struct heap_use *use = run ? use_of(heap, run) : NULL;

		if (use)
			use->is_partial = true;
	}
	return NULL;
}

void heap__allocate(const struct native_hit *hit)
{
	struct heap *heap = hit->site->context;
	struct allocation *allocation =
		extras__get(&hit->thread->extras, heap, sizeof(*allocation));
	const struct thread *runner = find_runner(heap, hit->thread);
	struct span *run = runner ? run_of(heap, runner) : NULL;
	struct heap_use *use = run ? use_of(heap, run) : NULL;
	struct block block = { hit->event->value };

	if (use) {
		use->allocations++;
		add_to(&use->bytes, block.bytes);
		add_to(&use->live_bytes, block.bytes);
		use->peak_bytes = MAX(use->peak_bytes, use->live_bytes);
		block = (struct block){ block.bytes, run->key, run->begin_ns, runner->tid };
	}
	if (allocation)
		*allocation = (struct allocation){ hit->key, block };
}

/* halide_malloc jumps to the allocator, whose return therefore has its key. */
void heap__take_block(const struct native_hit *hit)
{
	struct heap *heap = hit->site->context;
	struct allocation *allocation = extras__find(hit->thread->extras, heap);
	struct block *block;

	if (!allocation || allocation->key != hit->key)
		return;
	allocation->key = 0;
	free(map__take_id(&heap->blocks, hit->event->value));
	if (map__count(&heap->blocks) >= BLOCKS_MAX) /* their runs' peaks are then unknown */
		map__clear(&heap->blocks, free);
	block = map__add_id(&heap->blocks, hit->event->value, sizeof(*block));
	if (block)
		*block = allocation->block;
}

void heap__free_block(const struct native_hit *hit)
{
	struct heap *heap = hit->site->context;
	struct block *block = map__take_id(&heap->blocks, hit->event->value);
	const struct thread *thread =
		block ? map__get_id(&heap->collector->threads, block->tid) : NULL;

	for (size_t depth = 0; thread && depth < thread->stack.count; depth++) {
		const struct span *span = &thread->stack.items[depth];
		struct heap_use *use = extras__find(span->extras, heap);

		if (use && span->key == block->key && span->begin_ns == block->begin_ns)
			use->live_bytes -= MIN(block->bytes, use->live_bytes);
	}
	free(block);
}

void heap__unwind(const struct heap *heap, struct thread *thread, uint64_t limit)
{
	struct allocation *allocation = extras__find(thread->extras, heap);

	if (allocation && allocation->key < limit)
		allocation->key = 0;
}

/* Nothing showed that a run under way was open, so its allocations may have passed for another's.
 */
static void leave(void *context, struct thread *thread, uint64_t now_ns)
{
	const struct span *span = thread__top(thread);
	struct heap *heap = context;

	heap->is_partial |= span->underway && heap->pool_allocated && is_run(heap, span);
}

static void count_run(void *context, const struct thread *thread, struct span *span,
		      struct span *outer, uint64_t now_ns)
{
	struct heap *heap = context;
	const struct heap_use *use = extras__find(span->extras, heap);
	struct heap_sum *sum;

	if (!is_run(heap, span))
		return;
	sum = map__get_id(&heap->rows, (uintptr_t)span->row);
	if (!sum && (sum = map__add_id(&heap->rows, (uintptr_t)span->row, sizeof(*sum))))
		sum->row = span->row;
	if (!sum || !use)
		return;
	sum->allocations += use->allocations;
	add_to(&sum->bytes, use->bytes);
	sum->partial_runs += use->is_partial;
	/* A run frees all that it takes, so what is left was not seen to go. */
	peaks__add(&sum->peaks, use->peak_bytes, !use->live_bytes);
}

static void free_sum(void *sum)
{
	peaks__free(&((struct heap_sum *)sum)->peaks);
	free(sum);
}

static void reset(void *context)
{
	struct heap *heap = context;

	map__clear(&heap->rows, free_sum);
	heap->pool_allocated = heap->is_partial = false;
}

static void copy_rows(void *context, struct builder *builder)
{
	const struct heap *heap = context;

	map__for_each(const struct heap_sum, sum, &heap->rows) {
		struct snapshot_heap *copy =
			snapshot__add(builder->snapshot, &builder->snapshot->heaps);
		uint64_t sums[] = { sum->allocations, sum->bytes, sum->partial_runs };

		if (!copy)
			return;
		period__clip(&builder->period, (uintptr_t)sum, sums, sizeof(sums));
		*copy = (struct snapshot_heap){
			.row = builder__name(builder, sum->row),
			.allocations = sums[0],
			.bytes = sums[1],
			.is_partial = sums[2] || heap->is_partial,
		};
		copy->peak_is_unknown =
			!peaks__in(&sum->peaks, &builder->period, &copy->peak_bytes);
	}
}

void heap__init(struct heap *heap, struct collector *collector)
{
	static const struct observer_ops ops = {
		.leave = leave, .count = count_run, .reset = reset, .end_snapshot = copy_rows
	};

	heap->observer = (struct observer){ &ops, heap };
	heap->collector = collector;
	collector__observe(collector, &heap->observer);
}

void heap__add_pipeline(struct heap *heap, struct label *label)
{
	if (!map__get_id(&heap->pipelines, (uintptr_t)label))
		map__put_id(&heap->pipelines, (uintptr_t)label, label);
}

void heap__free(struct heap *heap)
{
	map__clear(&heap->pipelines, NULL);
	map__clear(&heap->blocks, free);
	map__clear(&heap->rows, free_sum);
}
