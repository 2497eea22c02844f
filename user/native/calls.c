#include "native/calls.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "runtimes/cuda/cuda_calls.h"

const struct native_site native_site_return = {
	.action = NATIVE_EXIT,
	.key_offset = -ARCH_RETURN_ADDRESS_BYTES, /* the return has popped the return address */
	.condition = CONDITION_ALWAYS,
};

static void forget_awaited(struct thread *thread, uint64_t limit)
{
	for (size_t i = 0; i < ARRAY_SIZE(thread->awaited); i++) {
		if (thread->awaited[i] < limit)
			thread->awaited[i] = 0;
	}
}

/* Closes the calls with keys below `limit`. Only an exception's victims are known to end now. */
static void bury(struct native_calls *calls, struct thread *thread, uint64_t limit, uint64_t now_ns)
{
	const struct span *span;

	forget_awaited(thread, limit);
	while ((span = thread__innermost_native(thread)) && span->key < limit) {
		const size_t depth = span - thread->stack.items;

		collector__abandon(calls->collector, thread, depth + span->unwinding, now_ns);
		collector__unwind(calls->collector, thread, depth, now_ns);
	}
}

static void set_unwinding(struct thread *thread, bool unwinding)
{
	array__for_each(span, &thread->stack)
		span->unwinding = unwinding;
}

/* Returns false for what another layer reports: an operation counts once. */
static bool take_cuda_entry(struct native_calls *calls, struct thread *thread,
			    const struct native_site *site, const struct cuda_event *event)
{
	const struct cuda_entry *entry = site->cuda;

	if (thread->cuda.open ||
	    (calls->driver_ns && event->call.head.time_ns > calls->driver_ns && site->in_runtime))
		return false;
	cuda_calls__read_entry(&thread->cuda.call, entry, site->per_thread, event);
	thread->cuda.caller = gpu_call__may_block(entry->verb, entry->direction)
				      ? callers__find(&calls->callers, event)
				      : NULL;
	return true;
}

static void enter(struct native_calls *calls, struct thread *thread, const struct native_site *site,
		  uint64_t key, const struct native_event *event)
{
	const uint64_t now_ns = event->head.time_ns;
	const struct span *open;
	bool continues = site > calls->sites.items && site[-1].shares_next;

	bury(calls, thread, key, now_ns);
	open = thread__innermost_native(thread);
	if (open && open->key == key && !open->unwinding) {
		for (const struct span *same = open;
		     same >= thread->stack.items && same->key == key; same--) {
			if (same->label == site->label && site->loops)
				return;
		}
		continues |= calls->sites.items[open->site].jumps_on && open->label != site->label;
	}
	if (!continues)
		bury(calls, thread, key + 1, now_ns);
	if (site->cuda && !take_cuda_entry(calls, thread, site, (const struct cuda_event *)event))
		return;
	collector__enter(calls->collector, thread,
			 &(struct span){
				 .label = site->label,
				 .pipeline = site->label->whole_of,
				 .key = key,
				 .site = site - calls->sites.items,
				 .begin_ns = now_ns,
				 .native = true,
			 });
}

static void leave(struct native_calls *calls, struct thread *thread, const struct native_site *site,
		  uint64_t key, const struct native_event *event)
{
	const uint64_t now_ns = event->head.time_ns;
	struct collector *collector = calls->collector;

	bury(calls, thread, key, now_ns);
	forget_awaited(thread, key + 1);
	/* With nothing else to explain an exit that has no entry, the call began before we did. */
	if (!thread__innermost_native(thread) && site->label &&
	    site->label->coverage == COVERAGE_EXACT && site->label->kind != LABEL_CUDA &&
	    !calls->lossy && !collector->stats.lost_events)
		collector__enter(
			collector, thread,
			&(struct span){ .label = site->label, .key = key, .native = true });
	array__for_each(span, &thread->stack) {
		if (span->key != key)
			continue;
		if (site->action == NATIVE_TAIL_CALL)
			label__mark(span->label, COVERAGE_TAIL_CALL);
		else if (span->label->kind == LABEL_CUDA)
			cuda_calls__read_return(&thread->cuda.call, event);
	}
	collector__exit(collector, thread, key, now_ns);
}

void native_hit__open(const struct native_hit *hit, const struct span *span)
{
	struct native_calls *calls = hit->calls;
	const uint64_t now_ns = hit->event->head.time_ns;
	struct span whole = *span;
	const struct span *open;

	bury(calls, hit->thread, span->key, now_ns);
	open = thread__innermost_native(hit->thread);
	/* With the same key, a pattern's span is of this very call, and a hook's of an earlier one.
	 */
	if (open && open->key == span->key && calls->sites.items[open->site].hook)
		bury(calls, hit->thread, span->key + 1, now_ns);
	whole.site = hit->site - calls->sites.items;
	whole.begin_ns = now_ns;
	whole.native = true;
	collector__enter(calls->collector, hit->thread, &whole);
}

/* A pattern's exit at the same place closes all, and would take an empty stack for news. */
void native_hit__close(const struct native_hit *hit)
{
	if (!hit->site->shares_next || hit->site[1].action < NATIVE_EXIT)
		leave(hit->calls, hit->thread, hit->site, hit->key, hit->event);
}

static void apply(struct native_calls *calls, struct thread *thread, const struct native_site *site,
		  const struct native_event *event)
{
	const uint64_t key = event->sp + site->key_offset, now_ns = event->head.time_ns;

	switch (site->action) {
	case NATIVE_THROW:
		bury(calls, thread, key, now_ns);
		set_unwinding(thread, true);
		break;
	case NATIVE_CATCH: /* called by the frame that catches, so it has the key of a victim */
		bury(calls, thread, key + 1, now_ns);
		set_unwinding(thread, false);
		break;
	case NATIVE_HOOK:
		if (site->hook && condition__holds(site->condition, event->flags))
			site->hook(&(struct native_hit){ calls, thread, site, event, key });
		break;
	case NATIVE_ENTER:
		enter(calls, thread, site, key, event);
		break;
	case NATIVE_EXIT:
	case NATIVE_TAIL_CALL:
		if (condition__holds(site->condition, event->flags))
			leave(calls, thread, site, key, event);
		break;
	}
}

void native_calls__handle(struct native_calls *calls, const struct native_event *event)
{
	struct thread *thread = collector__thread(calls->collector, event->head.tid);

	if (!thread)
		return;
	thread->cost_ns = event->head.cost_ns;
	/* The step comes after the event, and so belongs to what follows. */
	if (event->site < calls->sites.count && calls->sites.items[event->site].is_stepped)
		thread->cost_ns = since(calls->step_ns, thread->cost_ns);
	if (event->site == NATIVE_SITE_RETURN)
		apply(calls, thread, &native_site_return, event);
	for (size_t index = event->site; index < calls->sites.count; index++) {
		apply(calls, thread, &calls->sites.items[index], event);
		if (!calls->sites.items[index].shares_next)
			break;
	}
}
