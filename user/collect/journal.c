#include "collect/journal.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

/* There is always room for an end, so that calls stay nested. */
static bool add(struct journal *journal, const struct journal_entry *entry)
{
	struct journal_entry *slot = NULL;

	pthread_mutex_lock(&journal->lock);
	if (journal->entries.count < JOURNAL_ENTRIES_MAX || entry->kind == JOURNAL_END)
		slot = array__add(&journal->entries);
	if (slot)
		*slot = *entry;
	pthread_mutex_unlock(&journal->lock);
	return slot;
}

/* A call that was found late may claim a time before what is written already. */
static struct journal_entry entry_for(struct thread *thread, const struct row *row,
				      uint64_t time_ns, struct journal_remark remark)
{
	thread->journaled_ns = MAX(thread->journaled_ns, time_ns);
	return (struct journal_entry){
		.tid = thread->tid,
		.time_ns = thread->journaled_ns,
		.row = row,
		.remark = remark,
	};
}

void journal__begin(struct journal *journal, struct thread *thread)
{
	for (; journal && thread->journaled < thread->stack.count; thread->journaled++) {
		const struct span *span = &thread->stack.items[thread->journaled];
		struct journal_entry entry;

		if (span->label->kind == LABEL_CUDA)
			continue;
		entry = entry_for(
			thread, span->row, span->resumed_ns,
			(struct journal_remark){ span->underway ? "began earlier" : NULL });
		entry.kind = JOURNAL_BEGIN;
		if (!add(journal, &entry))
			return;
	}
}

void journal__end(struct journal *journal, struct thread *thread, uint64_t now_ns,
		  struct journal_remark remark)
{
	const struct span *span = thread__top(thread);
	struct journal_entry entry;

	if (!journal)
		return;
	journal__begin(journal, thread);
	if (thread->journaled < thread->stack.count) {
		journal->left_out += span->label->kind != LABEL_CUDA || span->cuda.wait_ns;
		return;
	}
	thread->journaled--;
	if (span->label->kind != LABEL_CUDA) {
		entry = entry_for(thread, span->row, now_ns, remark);
		entry.kind = JOURNAL_END;
	} else if (span->cuda.wait_ns || remark.text) {
		entry = entry_for(thread, span->row, span->resumed_ns, remark);
		entry.kind = JOURNAL_WAIT;
		entry.duration_ns = since(entry.time_ns, now_ns);
		thread->journaled_ns += entry.duration_ns;
	} else {
		return;
	}
	journal->left_out += !add(journal, &entry);
}

void journal__begin_module(struct journal *journal, struct thread *thread, struct module_call *call)
{
	struct journal_entry entry;

	if (!journal)
		return;
	journal__begin(journal, thread);
	entry = entry_for(thread, call->row, call->begin_ns, (struct journal_remark){ 0 });
	entry.kind = JOURNAL_BEGIN;
	call->journaled = thread->journaled == thread->stack.count && add(journal, &entry);
	journal->left_out += !call->journaled;
}

void journal__end_module(struct journal *journal, struct thread *thread,
			 const struct module_call *call, uint64_t now_ns)
{
	struct journal_entry entry;

	if (!journal || !call->journaled)
		return;
	entry = entry_for(thread, call->row, now_ns, (struct journal_remark){ 0 });
	entry.kind = JOURNAL_END;
	add(journal, &entry);
}

void journal__name(struct journal *journal, const struct thread *thread)
{
	struct journal_entry entry = { JOURNAL_NAME, thread->tid };

	memcpy(entry.name, thread->name, sizeof(entry.name));
	if (journal)
		add(journal, &entry);
}

void journal__take(struct journal *journal, struct journal_entries *entries)
{
	struct journal_entries spare = *entries;

	spare.count = 0;
	pthread_mutex_lock(&journal->lock);
	*entries = journal->entries;
	journal->entries = spare;
	pthread_mutex_unlock(&journal->lock);
}
