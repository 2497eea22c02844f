#include "collect/modules.h"

#include <sys/param.h>

#include "base/clock.h"
#include "collect/evidence.h"

static bool is_request(const struct thread *thread)
{
	if (thread->modules.count)
		return false;
	array__for_each(span, &thread->stack) {
		if (span->pipeline || span->label->kind == LABEL_COMPONENT)
			return false;
	}
	return true;
}

struct row *modules__enter(struct collector *collector, struct thread *thread,
			   const struct module_entry *entry)
{
	const struct span *around = thread__top(thread);
	const bool has_span = is_request(thread);
	struct module_call *call = NULL;
	struct row *row;

	if (has_span)
		row = collector__enter(collector, thread,
				       &(struct span){ .label = entry->label,
						       .key = entry->key,
						       .begin_ns = entry->begin_ns,
						       .underway = entry->underway,
						       .py.code = entry->code });
	else
		row = label__row(entry->label, around ? around->pipeline : NULL);
	if (row && thread->modules.count < MODULES_DEPTH_MAX)
		call = array__add(&thread->modules);
	if (!call) {
		label__mark(entry->label, COVERAGE_PARTIAL);
		stats__note(&collector->stats, "modules nested more than %d deep are not counted",
			    MODULES_DEPTH_MAX);
		return NULL;
	}
	*call = (struct module_call){
		.row = row,
		.key = entry->key,
		.subject = entry->subject,
		.forward = entry->forward,
		.begin_ns = entry->begin_ns,
		.cost_ns = thread->cost_ns,
		.wait_ns = thread->counts.wait_ns,
		.waits = thread__waits_at(thread, entry->begin_ns),
		.depth = thread->stack.count,
		.underway = entry->underway,
		.has_span = has_span,
	};
	row->open_modules++;
	if (!has_span)
		observers__notify(collector->observers, enter_module, thread);
	if (!has_span && !entry->underway && entry->begin_ns >= collector->origin_ns)
		call_log__begin_module(collector->log, thread, call);
	return row;
}

static bool is_cut(const struct collector *collector, const struct module_call *call)
{
	return call->underway || call->begin_ns < collector->start_ns;
}

/* A call of the same row that is open around the one that has just ended, and will be counted. */
static struct module_call *outer_call(const struct collector *collector,
				      const struct thread *thread, const struct row *row)
{
	array__for_each(call, &thread->modules) {
		if (call->row == row && !is_cut(collector, call))
			return call;
	}
	return NULL;
}

static void count(struct collector *collector, struct thread *thread,
		  const struct module_call *call, uint64_t ns)
{
	struct module_call *outer = outer_call(collector, thread, call->row);
	struct counts *counts = &call->row->counts;

	if (!call->has_span && !row__add_duration(call->row, ns)) {
		call->row->coverage = COVERAGE_LOSSY;
		return;
	}
	counts->calls += !call->has_span;
	evidence__add_module(thread, call->row, since(call->children_ns, ns));
	if (!call->has_span)
		observers__notify(collector->observers, count_module, thread, outer,
				  call->begin_ns + ns);
	if (outer) { /* whose total will hold this one's, and whose self time should too */
		outer->children_ns -= ns - MIN(call->children_ns, ns);
		return;
	}
	counts->children_ns += MIN(call->children_ns, ns);
	if (call->has_span)
		return;
	counts->total_ns += ns;
	counts->overhead_ns += MIN(since(call->cost_ns, thread->cost_ns), ns);
	counts->device.wait_ns += since(call->wait_ns, thread->counts.wait_ns);
	waits__add(&counts->waits, &thread->waits, 1);
	waits__add(&counts->waits, &call->waits, -1);
}

static const struct module_call *pop(struct thread *thread, uint64_t now_ns)
{
	const struct module_call *call = &thread->modules.items[--thread->modules.count];

	call->row->open_modules--;
	call->row->left_ns = MAX(call->row->left_ns, now_ns);
	return call;
}

static void drop_top(struct collector *collector, struct thread *thread)
{
	const struct module_call *call = pop(thread, clock__now());

	call_log__end_module(collector->log, thread, call, call->begin_ns);
	if (!call->has_span)
		observers__notify(collector->observers, release_module, thread);
	if (call->has_span || is_cut(collector, call))
		return;
	collector->stats.unpaired_calls++;
	call->row->coverage = MAX(call->row->coverage, COVERAGE_UNPAIRED);
}

void modules__exit(struct collector *collector, struct thread *thread, uint64_t key,
		   uint64_t now_ns)
{
	size_t depth = thread->modules.count;
	const struct module_call *call;
	uint64_t ns;

	while (depth && thread->modules.items[depth - 1].key != key)
		depth--;
	if (!depth)
		return;
	while (thread->modules.count > depth)
		drop_top(collector, thread);
	call = pop(thread, now_ns);
	ns = since(MAX(call->begin_ns, collector->start_ns), now_ns);
	call_log__end_module(collector->log, thread, call, now_ns);
	if (thread->modules.count)
		modules__top(thread)->children_ns += ns;
	if (now_ns >= collector->start_ns && !is_cut(collector, call)) {
		count(collector, thread, call, ns);
	} else if (now_ns >= collector->start_ns && !call->has_span) {
		call->row->counts.open_calls++;
		call->row->counts.open_ns += ns;
	}
	if (!call->has_span)
		observers__notify(collector->observers, release_module, thread);
}

void modules__abandon(struct collector *collector, struct thread *thread, size_t depth)
{
	while (thread->modules.count && modules__top(thread)->depth >= depth)
		drop_top(collector, thread);
}

bool modules__have_run_since(const struct label *label, uint64_t ns)
{
	for (const struct row *row = label->rows; row; row = row->next) {
		if (row->open_modules || row->left_ns >= ns)
			return true;
	}
	return false;
}
