#include "runtimes/halide/jit.h"

#define ERROR_BUFFER_BYTES 4096

/* A thread's extra: the keys of its awaited calls, or 0. */
struct awaited {
	uint64_t run;
	uint64_t compile;
};

/* NULL when out of memory. */
static struct awaited *awaited_in(const struct native_hit *hit)
{
	return extras__get(&hit->thread->extras, hit->site->runtime, sizeof(struct awaited));
}

void jit__unwind(const struct runtime *runtime, struct thread *thread, uint64_t limit)
{
	struct awaited *awaited = extras__find(thread->extras, runtime);

	if (awaited && awaited->run < limit)
		awaited->run = 0;
	if (awaited && awaited->compile < limit)
		awaited->compile = 0;
}

/* The run's own frame has a buffer for errors, so a run that its pipeline starts lies deeper. */
static bool is_same_run(uint64_t outer_key, uint64_t key)
{
	return outer_key > key && outer_key - key < ERROR_BUFFER_BYTES;
}

static struct span *innermost_own(const struct native_hit *hit)
{
	struct span *span = thread__innermost_native(hit->thread);

	if (span && native_hit__site_of(hit, span)->runtime == hit->site->runtime)
		return span;
	return NULL;
}

/* In earlier versions one overload calls another twice: for the bounds, and then in earnest. */
void jit__await_run(const struct native_hit *hit)
{
	const struct span *open = innermost_own(hit);
	struct awaited *awaited = awaited_in(hit);

	if (awaited && !is_same_run(awaited->run, hit->key) &&
	    !(open && is_same_run(open->key, hit->key)))
		awaited->run = hit->key;
}

void jit__begin_run(const struct native_hit *hit)
{
	struct thread *thread = hit->thread;
	struct awaited *awaited = awaited_in(hit);
	const uint64_t key = awaited ? awaited->run : 0;
	const struct span *compile = innermost_own(hit);

	if (!key)
		return;
	awaited->run = 0;
	if (compile && compile->key == key)
		collector__unwind(hit->collector, thread, compile - thread->stack.items,
				  hit->event->head.time_ns);
	native_hit__open(hit, &(struct span){ hit->site->label, .key = key });
}

/* A call that returns has run, whether or not this build has let us see it begin. */
void jit__end_run(const struct native_hit *hit)
{
	struct stats *stats = &hit->collector->stats;
	const struct awaited *awaited = awaited_in(hit);

	if (awaited && awaited->run == hit->key && !hit->site->is_tail_call) {
		struct label *label = stats__label(stats, LABEL_METHOD, JIT_RUN_ROW);

		label__row(label, NULL);
		label__mark(label, COVERAGE_PARTIAL);
	}
	native_hit__close(hit);
}

void jit__await_compile(const struct native_hit *hit)
{
	struct awaited *awaited = awaited_in(hit);

	if (awaited)
		awaited->compile = hit->key;
}

/* Where compile_jit() is inlined, a compile has the key of its run, and ends as that begins. */
void jit__begin_compile(const struct native_hit *hit)
{
	struct awaited *awaited = awaited_in(hit);
	const struct span *open = innermost_own(hit);
	uint64_t key;

	if (!awaited)
		return;
	key = awaited->compile ?: awaited->run;
	awaited->compile = 0;
	if (key && !(open && open->label == hit->site->label && open->key <= key))
		native_hit__open(hit, &(struct span){ hit->site->label, .key = key });
}
