#include "runtimes/halide/halide.h"

#include "collect/heap.h"

#define BLOCKS_MAX 65536
#define ERROR_BUFFER_BYTES 4096

/* The run that it belongs to may be on another thread than the one that frees it. */
struct block {
	uint64_t bytes;
	struct heap_owner owner;
};

/* Places in a thread's `awaited`. */
enum {
	AWAITED_RUN,
	AWAITED_COMPILE,
	AWAITED_BLOCK
};

/* The run's own frame has a buffer for errors, so one that its pipeline makes lies deeper. */
static bool is_same_run(uint64_t outer_key, uint64_t key)
{
	return outer_key > key && outer_key - key < ERROR_BUFFER_BYTES;
}

static struct span *innermost_own(const struct native_hit *hit)
{
	struct span *span = thread__innermost_native(hit->thread);

	return span && hit->calls->sites.items[span->site].context == hit->site->context ? span
											 : NULL;
}

/* In earlier versions one overload calls another twice: for the bounds, and then in earnest. */
void halide__await_run(const struct native_hit *hit)
{
	const struct span *open = innermost_own(hit);
	uint64_t *awaited = &hit->thread->awaited[AWAITED_RUN];

	if (!is_same_run(*awaited, hit->key) && !(open && is_same_run(open->key, hit->key)))
		*awaited = hit->key;
}

void halide__begin_run(const struct native_hit *hit)
{
	struct thread *thread = hit->thread;
	const uint64_t key = thread->awaited[AWAITED_RUN];
	const struct span *compile = innermost_own(hit);

	if (!key)
		return;
	thread->awaited[AWAITED_RUN] = 0;
	if (compile && compile->key == key)
		collector__unwind(hit->calls->collector, thread, compile - thread->stack.items,
				  hit->event->head.time_ns);
	native_hit__open(hit, &(struct span){ hit->site->label, .key = key });
}

/* One that returns has run, whether or not this build has let us see it begin. */
void halide__end_run(const struct native_hit *hit)
{
	struct stats *stats = &hit->calls->collector->stats;

	if (hit->thread->awaited[AWAITED_RUN] == hit->key && !hit->site->is_tail_call) {
		struct label *label = stats__label(stats, LABEL_METHOD, HALIDE_RUN_ROW);

		label__row(label, NULL);
		label__mark(label, COVERAGE_PARTIAL);
	}
	native_hit__close(hit);
}

void halide__await_compile(const struct native_hit *hit)
{
	hit->thread->awaited[AWAITED_COMPILE] = hit->key;
}

/* Where compile_jit() is inlined, a compile has the key of its run, and ends as that begins. */
void halide__begin_compile(const struct native_hit *hit)
{
	uint64_t *awaited = hit->thread->awaited;
	const uint64_t key = awaited[AWAITED_COMPILE] ?: awaited[AWAITED_RUN];
	const struct span *open = innermost_own(hit);

	awaited[AWAITED_COMPILE] = 0;
	if (key && !(open && open->label == hit->site->label && open->key <= key))
		native_hit__open(hit, &(struct span){ hit->site->label, .key = key });
}

void halide__allocate(const struct native_hit *hit)
{
	struct thread *thread = hit->thread;

	thread->awaited[AWAITED_BLOCK] = hit->key;
	thread->allocation.bytes = hit->event->value;
	thread->allocation.owner = heap__allocate(hit->calls->collector, thread, hit->event->value);
}

/* halide_malloc jumps to the allocator, whose return therefore has its key. */
void halide__take_block(const struct native_hit *hit)
{
	struct halide *halide = hit->site->context;
	struct thread *thread = hit->thread;
	struct block *block;

	if (thread->awaited[AWAITED_BLOCK] != hit->key)
		return;
	thread->awaited[AWAITED_BLOCK] = 0;
	free(map__take_id(&halide->blocks, hit->event->value));
	if (map__count(&halide->blocks) >= BLOCKS_MAX) /* their runs' peaks are then unknown */
		map__clear(&halide->blocks, free);
	block = map__add_id(&halide->blocks, hit->event->value, sizeof(*block));
	if (block)
		*block = (struct block){ thread->allocation.bytes, thread->allocation.owner };
}

void halide__free_block(const struct native_hit *hit)
{
	struct halide *halide = hit->site->context;
	struct block *block = map__take_id(&halide->blocks, hit->event->value);

	if (block)
		heap__release(hit->calls->collector, block->owner, block->bytes);
	free(block);
}

void halide__free(struct halide *halide)
{
	map__clear(&halide->blocks, free);
	array__free(&halide->profilers);
}
