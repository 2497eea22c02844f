#include "trace/native_calls.h"

#include "x86/insn.h"
#include "trace/cuda_calls.h"

const struct native_site native_site_return = {
	.action = NATIVE_EXIT,
	.key_offset = -(int)sizeof(uint64_t), /* ret has popped the return address */
	.condition = X86_ALWAYS,
};

static struct span *innermost_native(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (thread->stack.items[depth].native)
			return &thread->stack.items[depth];
	}
	return NULL;
}

/* Closes the calls with keys below `limit`. Only an exception's victims are known to end now. */
static void bury(struct native_calls *calls, struct thread *thread, uint64_t limit, uint64_t now_ns)
{
	const struct span *span;

	while ((span = innermost_native(thread)) && span->key < limit) {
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
	open = innermost_native(thread);
	if (open && open->key == key && !open->unwinding) {
		for (const struct span *same = open;
		     same >= thread->stack.items && same->key == key; same--) {
			if (same->label == site->label && site->loops)
				return;
		}
		continues |=
			calls->sites.items[open->subject].jumps_on && open->label != site->label;
	}
	if (!continues)
		bury(calls, thread, key + 1, now_ns);
	if (site->cuda && !take_cuda_entry(calls, thread, site, (const struct cuda_event *)event))
		return;
	collector__enter(calls->collector, thread,
			 &(struct span){
				 .label = site->label,
				 .key = key,
				 .subject = site - calls->sites.items,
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
	/* With nothing else to explain an exit that has no entry, the call began before we did. */
	if (!innermost_native(thread) && site->label && site->label->coverage == COVERAGE_EXACT &&
	    site->label->kind != LABEL_CUDA && !calls->lossy && !collector->ledger.lost_events)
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
	case NATIVE_ENTER:
		enter(calls, thread, site, key, event);
		break;
	case NATIVE_EXIT:
	case NATIVE_TAIL_CALL:
		if (x86__is_taken(site->condition, event->flags))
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
	if (event->site == NATIVE_SITE_RETURN)
		apply(calls, thread, &native_site_return, event);
	for (size_t index = event->site; index < calls->sites.count; index++) {
		apply(calls, thread, &calls->sites.items[index], event);
		if (!calls->sites.items[index].shares_next)
			break;
	}
}
