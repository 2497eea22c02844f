/*
 * The beginnings and ends of calls, for a timeline. The collector writes here and never waits;
 * another thread takes the entries away. If that falls too far behind, whole calls are left out.
 */
#pragma once

#include <pthread.h>

#include "collect/compiles.h"

#define CALL_LOG_ENTRIES_MAX (1 << 19)

/* What is unusual about a beginning or an end. Each member may be NULL, and never changes. */
struct call_log_remark {
	const char *text;
	const struct compile_key *compile;
};

struct call_log_entry {
	enum {
		CALL_LOG_BEGIN,
		CALL_LOG_END,
		CALL_LOG_WAIT, /* a whole device call */
		CALL_LOG_NAME, /* of a thread */
	} kind;
	uint32_t tid;
	uint64_t time_ns;
	union {
		struct {
			const struct row *row; /* whose names never change */
			struct call_log_remark remark;
		};
		char name[THREAD_NAME_MAX];
	};
	uint64_t duration_ns;
};

struct call_log_entries {
	struct call_log_entry *items;
	size_t count;
	size_t capacity;
};

struct call_log {
	pthread_mutex_t lock;
	struct call_log_entries entries;
	uint64_t left_out; /* calls */
};

/* All of these do nothing if `log` is NULL. */

/* Begins the thread's open calls that have not begun here yet. */
void call_log__begin(struct call_log *log, struct thread *thread);
/* Ends the call on top of the stack. A device call is written whole, and only if it waited. */
void call_log__end(struct call_log *log, struct thread *thread, uint64_t now_ns,
		   struct call_log_remark remark);
/* The same two for a module's call. The first sets its `logged`. */
void call_log__begin_module(struct call_log *log, struct thread *thread, struct module_call *call);
void call_log__end_module(struct call_log *log, struct thread *thread,
			  const struct module_call *call, uint64_t now_ns);
void call_log__name(struct call_log *log, const struct thread *thread);

/* Swaps the entries so far for an array of the caller's, which it empties. */
void call_log__take(struct call_log *log, struct call_log_entries *entries);
