/*
 * The beginnings and ends of calls, for a timeline. The collector writes here and never waits;
 * another thread takes the entries away. If that falls too far behind, whole calls are left out.
 */
#pragma once

#include <pthread.h>

#include "collect/compiles.h"

#define JOURNAL_ENTRIES_MAX (1 << 19)

/* What is unusual about a beginning or an end. Each may be NULL, and never changes. */
struct journal_remark {
	const char *text;
	const struct compile_key *compile;
};

struct journal_entry {
	enum {
		JOURNAL_BEGIN,
		JOURNAL_END,
		JOURNAL_WAIT, /* a whole call of CUDA */
		JOURNAL_NAME, /* of a thread */
	} kind;
	uint32_t tid;
	uint64_t time_ns;
	union {
		struct {
			const struct row *row; /* whose names never change */
			struct journal_remark remark;
		};
		char name[THREAD_NAME_MAX];
	};
	uint64_t duration_ns;
};

struct journal_entries {
	struct journal_entry *items;
	size_t count;
	size_t capacity;
};

struct journal {
	pthread_mutex_t lock;
	struct journal_entries entries;
	uint64_t left_out; /* calls */
};

/* All of these do nothing if `journal` is NULL. */

/* Begins the thread's open calls that have not begun here yet. */
void journal__begin(struct journal *journal, struct thread *thread);
/* Ends the call on top of the stack. One of CUDA's is written whole, and only if it waited. */
void journal__end(struct journal *journal, struct thread *thread, uint64_t now_ns,
		  struct journal_remark remark);
/* The same two for a module's call. The first sets its `journaled`. */
void journal__begin_module(struct journal *journal, struct thread *thread,
			   struct module_call *call);
void journal__end_module(struct journal *journal, struct thread *thread,
			 const struct module_call *call, uint64_t now_ns);
void journal__name(struct journal *journal, const struct thread *thread);

/* Swaps the entries so far for an array of the caller's, which it empties. */
void journal__take(struct journal *journal, struct journal_entries *entries);
