#include "collect/thread.h"

#include "base/clock.h"

ptrdiff_t thread__find(const struct thread *thread, uint64_t key)
{
	ptrdiff_t depth = (ptrdiff_t)thread->stack.count - 1;

	while (depth >= 0 && thread->stack.items[depth].key != key)
		depth--;
	while (depth > 0 && thread->stack.items[depth - 1].key == key)
		depth--;
	return depth;
}

struct span *thread__top_call(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (!thread->stack.items[depth].implicit)
			return &thread->stack.items[depth];
	}
	return NULL;
}

bool thread__has_call(const struct thread *thread, uint64_t key)
{
	array__for_each(call, &thread->modules) {
		if (call->key == key)
			return true;
	}
	return thread__find(thread, key) >= 0;
}

struct span *thread__request(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		struct span *span = &thread->stack.items[depth];

		if (span->request && !span->native && !span->label->whole_of)
			return span;
	}
	return NULL;
}

struct span *thread__innermost_native(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (thread->stack.items[depth].native)
			return &thread->stack.items[depth];
	}
	return NULL;
}

struct span *thread__call_of(const struct thread *thread, const struct row *row)
{
	for (size_t depth = thread->stack.count; depth--;) {
		if (thread->stack.items[depth].row == row)
			return &thread->stack.items[depth];
	}
	return NULL;
}

void thread__add_waits(struct thread *thread, const struct waits *waits, uint64_t now_ns)
{
	waits__add(&thread->waits, waits, 1);
	thread->latest_waits = *waits;
	thread->latest_waits_ns = now_ns;
}

struct waits thread__waits_at(const struct thread *thread, uint64_t begin_ns)
{
	struct waits waits = thread->waits;

	if (begin_ns < thread->latest_waits_ns)
		waits__add(&waits, &thread->latest_waits, -1);
	return waits;
}

/* The outermost request, unless a component runs inside it. */
static struct span *request_to_charge(const struct thread *thread)
{
	struct span *request = NULL;

	array__for_each(span, &thread->stack) {
		if (request && span->label->kind == LABEL_COMPONENT)
			return NULL;
		if (!request && span->request)
			request = span;
	}
	return request;
}

static void add_request(struct totals *totals, const struct span *request, uint64_t ran_ns,
			uint64_t overhead_ns)
{
	totals->pipeline_ns += ran_ns;
	totals->ops_ns += request->ops_ns;
	if (!request->pipeline->net_of_probes)
		return;
	totals->overhead_ns += overhead_ns;
	totals->ops_overhead_ns += request->ops_overhead_ns;
}

void thread__add_time(struct thread *thread, struct span *span, uint64_t ran_ns, uint64_t start_ns,
		      struct totals *totals)
{
	const struct span *parent = thread__top(thread);
	struct span *request;

	if (!parent) {
		/* A call known only by its end has enclosed all that the thread has done. */
		const uint64_t counted_ns =
			span->resumed_ns == start_ns ? thread->counts.traced_ns : 0;

		thread->counts.traced_ns += since(counted_ns, ran_ns);
		totals->traced_ns += since(counted_ns, ran_ns);
	}
	if (span->request && !(parent && parent->pipeline)) {
		add_request(totals, span, ran_ns, span->overhead_ns);
		span->ops_ns = span->ops_overhead_ns = 0; /* it may be resumed */
	}
	if (span->adopted)
		totals->ops_ns += ran_ns;
	if (span->label->kind == LABEL_COMPONENT && (request = request_to_charge(thread))) {
		request->ops_ns += ran_ns;
		request->ops_overhead_ns += span->overhead_ns;
	}
}

void thread__add_open_time(const struct thread *thread, uint64_t now_ns, struct totals *totals)
{
	bool in_request = false;

	if (thread->stack.count)
		totals->traced_ns += since(thread->stack.items[0].resumed_ns, now_ns);
	array__for_each(span, &thread->stack) {
		if (in_request && span->label->kind == LABEL_COMPONENT) {
			totals->ops_ns += since(span->resumed_ns, now_ns);
			break;
		}
		if (!in_request && span->request) {
			in_request = true;
			add_request(totals, span, since(span->resumed_ns, now_ns),
				    since(span->resumed_cost_ns, thread->cost_ns));
		}
	}
}

void thread__add_device_call(struct thread *thread, const struct device_usage *usage,
			     uint64_t now_ns)
{
	struct span *call = thread__top(thread);

	array__for_each(span, &thread->stack)
		device_usage__add(&span->device, usage, 1);
	if (usage->wait_ns) { /* which includes all other waits since the call began */
		thread->waits = thread->latest_waits = (struct waits){ 0 };
		waits__add(&thread->waits, &call->waits, -1);
	}
	if (call->cut)
		return;
	thread->counts.wait_ns += usage->wait_ns;
	if (thread->stack.count > 1) {
		call[-1].own_device_ns += since(call->begin_ns, now_ns);
		call[-1].own_wait_ns += usage->wait_ns;
	}
}

void thread__defer_self_time(struct thread *thread, const struct span *callee)
{
	const struct span *request = thread__request(thread);
	struct deferred_time *added;
	size_t depth;

	if (!request)
		return;
	depth = request - thread->stack.items;
	array__for_each(time, &thread->deferred) {
		if (time->row == callee->row && time->request == depth) {
			time->ns += callee->self_ns;
			return;
		}
	}
	added = array__add(&thread->deferred);
	if (added)
		*added =
			(struct deferred_time){ callee->row, callee->node, depth, callee->self_ns };
}

void thread__flush_deferred(struct thread *thread, bool counted)
{
	while (thread->deferred.count &&
	       thread->deferred.items[thread->deferred.count - 1].request >= thread->stack.count) {
		const struct deferred_time *time =
			&thread->deferred.items[--thread->deferred.count];

		if (counted)
			time->row->counts.deferred_ns += time->ns;
		if (counted && time->node)
			time->node->counts.deferred_ns += time->ns;
	}
}

void thread__free(void *value)
{
	struct thread *thread = value;

	array__free(&thread->stack);
	array__free(&thread->modules);
	array__free(&thread->deferred);
	extras__free(&thread->extras);
	free(thread);
}
