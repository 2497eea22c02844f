#include "native/calls.h"

#include "arch/arch.h"
#include "base/clock.h"

const struct native_site native_site_return = {
	.action = NATIVE_EXIT,
	.key_offset = -ARCH_RETURN_ADDRESS_BYTES, /* the return has popped the return address */
	.condition = CONDITION_ALWAYS,
};

/* Closes the calls with keys below `limit`. Only those that an exception leaves are timed. */
static void close_below(struct native_calls *calls, struct thread *thread, uint64_t limit,
			uint64_t now_ns)
{
	const struct span *span;

	runtimes__notify(calls->runtimes, unwind, thread, limit);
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

static void enter(const struct native_hit *hit)
{
	const uint64_t key = hit->key, now_ns = hit->event->head.time_ns;
	const struct native_site *site = hit->site;
	struct native_calls *calls = hit->calls;
	struct thread *thread = hit->thread;
	const struct span *open;
	bool continues = site > calls->sites.items && site[-1].shares_next;

	close_below(calls, thread, key, now_ns);
	open = thread__innermost_native(thread);
	if (open && open->key == key && !open->unwinding) {
		for (const struct span *same = open;
		     same >= thread->stack.items && same->key == key; same--) {
			if (same->label == site->label && site->loops)
				return;
		}
		continues |= native_hit__site_of(hit, open)->jumps_on && open->label != site->label;
	}
	if (!continues)
		close_below(calls, thread, key + 1, now_ns);
	if (site->runtime && site->runtime->ops->enter &&
	    !site->runtime->ops->enter(site->runtime, hit))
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

static void tell_return(struct runtime *runtime, const struct native_hit *hit)
{
	if (runtime->ops->leave)
		runtime->ops->leave(runtime, hit);
}

static void leave(const struct native_hit *hit)
{
	const uint64_t key = hit->key, now_ns = hit->event->head.time_ns;
	const struct native_site *site = hit->site;
	struct native_calls *calls = hit->calls;
	struct collector *collector = hit->collector;
	struct thread *thread = hit->thread;

	close_below(calls, thread, key, now_ns);
	runtimes__notify(calls->runtimes, unwind, thread, key + 1);
	/* With nothing else to explain an exit that has no entry, the call began before we did. */
	if (!thread__innermost_native(thread) && site->label &&
	    site->label->coverage == COVERAGE_EXACT && site->label->kind != LABEL_DEVICE &&
	    !calls->lossy && !collector->stats.lost_events)
		collector__enter(
			collector, thread,
			&(struct span){ .label = site->label, .key = key, .native = true });
	array__for_each(span, &thread->stack) {
		if (span->key != key)
			continue;
		if (site->action == NATIVE_TAIL_CALL)
			label__mark(span->label, COVERAGE_TAIL_CALL);
		else if (span->label->kind == LABEL_DEVICE)
			tell_return(native_hit__site_of(hit, span)->runtime, hit);
	}
	collector__exit(collector, thread, key, now_ns);
}

void native_hit__open(const struct native_hit *hit, const struct span *span)
{
	struct native_calls *calls = hit->calls;
	const uint64_t now_ns = hit->event->head.time_ns;
	struct span whole = *span;
	const struct span *open;

	close_below(calls, hit->thread, span->key, now_ns);
	open = thread__innermost_native(hit->thread);
	/* With this key, a pattern's span is of this very call, and a hook's of an earlier one. */
	if (open && open->key == span->key && native_hit__site_of(hit, open)->hook)
		close_below(calls, hit->thread, span->key + 1, now_ns);
	whole.site = hit->site - calls->sites.items;
	whole.begin_ns = now_ns;
	whole.native = true;
	collector__enter(calls->collector, hit->thread, &whole);
}

/* A pattern's exit at the same place closes the span, and must find it still open. */
void native_hit__close(const struct native_hit *hit)
{
	if (!hit->site->shares_next || hit->site[1].action < NATIVE_EXIT)
		leave(hit);
}

static void apply(struct native_calls *calls, struct thread *thread, const struct native_site *site,
		  const struct native_event *event)
{
	const uint64_t key = event->sp + site->key_offset, now_ns = event->head.time_ns;
	const struct native_hit hit = { calls, calls->collector, thread, site, event, key };

	switch (site->action) {
	case NATIVE_THROW:
		close_below(calls, thread, key, now_ns);
		set_unwinding(thread, true);
		break;
	case NATIVE_CATCH: /* the catching frame calls it, so it has the key of the call just left
			    */
		close_below(calls, thread, key + 1, now_ns);
		set_unwinding(thread, false);
		break;
	case NATIVE_HOOK:
		if (site->hook && condition__holds(site->condition, event->flags))
			site->hook(&hit);
		break;
	case NATIVE_ENTER:
		enter(&hit);
		break;
	case NATIVE_EXIT:
	case NATIVE_TAIL_CALL:
		if (condition__holds(site->condition, event->flags))
			leave(&hit);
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

static bool is_native(const struct label *label)
{
	return !label->interpreted && label->kind != LABEL_MODULE;
}

/* A hook's lost event may have been of any of its runtime's rows. */
void native_calls__mark_losses(const struct native_calls *calls, const struct tracer *tracer)
{
	bool is_lost = false, marks_all = tracer__losses(tracer).unknown & SOURCE_NATIVE;

	array__for_each(site, &calls->sites) {
		is_lost |= tracer__has_lost(tracer, LOSS_OF_SITE(site - calls->sites.items));
		if (is_lost) {
			label__mark(site->label, COVERAGE_LOSSY);
			marks_all |= site->action == NATIVE_HOOK;
		}
		is_lost &= site->shares_next;
	}
	if (marks_all)
		stats__mark_lossy(&calls->collector->stats, is_native);
}
