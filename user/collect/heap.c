#include "collect/heap.h"

#include <sys/param.h>

#include "base/numbers.h"

struct open_runs {
	struct thread *thread;
	struct span *span;
	size_t count;
};

static struct span *run_of(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (thread->stack.items[depth].label->has_heap)
			return &thread->stack.items[depth];
	}
	return NULL;
}

/* With more than one, any of them may be short of this allocation. */
static bool find_run(void *thread, void *context)
{
	struct open_runs *runs = context;
	struct span *span = run_of(thread);

	if (span && runs->span)
		span->heap.is_partial = runs->span->heap.is_partial = true;
	if (span)
		*runs = (struct open_runs){ thread, span, runs->count + 1 };
	return true;
}

struct heap_owner heap__allocate(struct collector *collector, struct thread *thread, uint64_t bytes)
{
	struct open_runs runs = { thread, run_of(thread), 1 };
	struct heap *heap;

	if (!runs.span) {
		runs.count = 0;
		map__filter(&collector->threads, find_run, &runs);
		collector->heap_was_lent |= runs.count;
	}
	if (runs.count != 1)
		return (struct heap_owner){ 0 };
	heap = &runs.span->heap;
	heap->allocations++;
	add_to(&heap->bytes, bytes);
	add_to(&runs.span->live_bytes, bytes);
	heap->peak_bytes = MAX(heap->peak_bytes, runs.span->live_bytes);
	return (struct heap_owner){ runs.span->key, runs.span->begin_ns, runs.thread->tid };
}

void heap__release(struct collector *collector, struct heap_owner owner, uint64_t bytes)
{
	const struct thread *thread = map__get_id(&collector->threads, owner.tid);

	if (!thread)
		return;
	array__for_each(span, &thread->stack) {
		if (span->label->has_heap && span->key == owner.key &&
		    span->begin_ns == owner.begin_ns)
			span->live_bytes -= MIN(bytes, span->live_bytes);
	}
}

void heap__settle(struct collector *collector, const struct span *span)
{
	struct heap *sum = &span->row->heap;

	/* Nothing showed that it was running, so its allocations may have passed for another's. */
	if (span->underway && collector->heap_was_lent)
		collector->heap_is_partial = true;
	if (span->cut)
		return;
	sum->allocations += span->heap.allocations;
	add_to(&sum->bytes, span->heap.bytes);
	sum->peak_bytes = MAX(sum->peak_bytes, span->heap.peak_bytes);
	sum->is_partial |= span->heap.is_partial;
	/* A run frees all that it takes, so what is left was not seen to go. */
	sum->peak_is_unknown |= span->live_bytes != 0;
}
