#include "collect/call_log.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

/* There is always room for an end, so that calls stay nested. */
static bool add(struct call_log *log, const struct call_log_entry *entry)
{
	struct call_log_entry *slot = NULL;

	pthread_mutex_lock(&log->lock);
	if (log->entries.count < CALL_LOG_ENTRIES_MAX || entry->kind == CALL_LOG_END)
		slot = array__add(&log->entries);
	if (slot)
		*slot = *entry;
	pthread_mutex_unlock(&log->lock);
	return slot;
}

/* A call that was found late may claim a time before what is written already. */
static struct call_log_entry entry_for(struct thread *thread, const struct row *row,
				       uint64_t time_ns, struct call_log_remark remark)
{
	thread->logged_ns = MAX(thread->logged_ns, time_ns);
	return (struct call_log_entry){
		.tid = thread->tid,
		.time_ns = thread->logged_ns,
		.row = row,
		.remark = remark,
	};
}

void call_log__begin(struct call_log *log, struct thread *thread)
{
	for (; log && thread->logged < thread->stack.count; thread->logged++) {
		const struct span *span = &thread->stack.items[thread->logged];
		struct call_log_entry entry;

		if (span->label->kind == LABEL_DEVICE)
			continue;
		entry = entry_for(
			thread, span->row, span->resumed_ns,
			(struct call_log_remark){ span->underway ? "began earlier" : NULL });
		entry.kind = CALL_LOG_BEGIN;
		if (!add(log, &entry))
			return;
	}
}

void call_log__end(struct call_log *log, struct thread *thread, uint64_t now_ns,
		   struct call_log_remark remark)
{
	const struct span *span = thread__top(thread);
	struct call_log_entry entry;

	if (!log)
		return;
	call_log__begin(log, thread);
	if (thread->logged < thread->stack.count) {
		log->left_out += span->label->kind != LABEL_DEVICE || span->device.wait_ns;
		return;
	}
	thread->logged--;
	if (span->label->kind != LABEL_DEVICE) {
		entry = entry_for(thread, span->row, now_ns, remark);
		entry.kind = CALL_LOG_END;
	} else if (span->device.wait_ns || remark.text) {
		entry = entry_for(thread, span->row, span->resumed_ns, remark);
		entry.kind = CALL_LOG_WAIT;
		entry.duration_ns = since(entry.time_ns, now_ns);
		thread->logged_ns += entry.duration_ns;
	} else {
		return;
	}
	log->left_out += !add(log, &entry);
}

void call_log__begin_module(struct call_log *log, struct thread *thread, struct module_call *call)
{
	struct call_log_entry entry;

	if (!log)
		return;
	call_log__begin(log, thread);
	entry = entry_for(thread, call->row, call->begin_ns, (struct call_log_remark){ 0 });
	entry.kind = CALL_LOG_BEGIN;
	call->logged = thread->logged == thread->stack.count && add(log, &entry);
	log->left_out += !call->logged;
}

void call_log__end_module(struct call_log *log, struct thread *thread,
			  const struct module_call *call, uint64_t now_ns)
{
	struct call_log_entry entry;

	if (!log || !call->logged)
		return;
	entry = entry_for(thread, call->row, now_ns, (struct call_log_remark){ 0 });
	entry.kind = CALL_LOG_END;
	add(log, &entry);
}

void call_log__name(struct call_log *log, const struct thread *thread)
{
	struct call_log_entry entry = { CALL_LOG_NAME, thread->tid };

	memcpy(entry.name, thread->name, sizeof(entry.name));
	if (log)
		add(log, &entry);
}

void call_log__take(struct call_log *log, struct call_log_entries *entries)
{
	struct call_log_entries spare = *entries;

	spare.count = 0;
	pthread_mutex_lock(&log->lock);
	*entries = log->entries;
	log->entries = spare;
	pthread_mutex_unlock(&log->lock);
}
