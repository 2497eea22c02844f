/*
 * Turns entries and exits into statistics, with a stack of spans for each thread.
 *
 * The collector does not know where events come from. A source gives each call a key that its exit
 * will bear too, finds that key in the thread's stack, and says how the call ended. Whatever lies
 * above it on the stack has lost its exit, and is counted as unpaired instead of being timed.
 *
 * A call is timed only if the statistics saw all of it. A span that began before they started, or
 * before the latest reset, is "cut": it counts as an open call, and adds to no average.
 */
#pragma once

#include "collect/compiles.h"
#include "collect/generations.h"
#include "collect/greenlets.h"
#include "collect/call_log.h"
#include "collect/profile.h"
#include "collect/requests.h"

#define COLLECTOR_DEPTH_MAX 16384
#define COLLECTOR_SUSPENDED_MAX 65536
#define COLLECTOR_THREADS_KEPT 1024

/* A zeroed collector is ready. Calls that end before start_ns leave no trace. */
struct collector {
	struct stats stats;
	struct map threads;
	struct thread *latest; /* the thread of the latest event, and likely of the next */
	struct map suspended;  /* generators between a yield and the next resume, by key */
	ARRAY(struct coroutine {
		uint64_t key;
		struct label *pipeline;
	})
	coroutines; /* the open requests that await, the oldest first */
	struct greenlets greenlets;
	size_t threads_limit;
	uint64_t threads_seen;
	struct totals totals;
	struct map tree; /* of node */
	struct requests requests;
	struct compiles compiles;
	struct generations generations;
	struct profile profile;
	struct observer *observers;
	struct call_log *log; /* or NULL */
	uint64_t origin_ns;   /* when tracing began */
	uint64_t start_ns;    /* when the statistics did */
	uint64_t resets;
	bool has_waits; /* the source reports them */
	struct processors processors;
};

/* The observer must last until collector__free() has returned. */
void collector__observe(struct collector *collector, struct observer *observer);
/* Starts the clock. Spans that are open already count as under way since now. */
void collector__begin(struct collector *collector, uint64_t now_ns);
/* Starts the statistics afresh. Spans that are open stay out of them. */
void collector__reset(struct collector *collector, uint64_t now_ns);

/* The thread, valid until the next call of this function. NULL, as a lost event, without memory. */
struct thread *collector__thread(struct collector *collector, uint32_t tid);

/* The same, if it has had any event; else NULL. */
struct thread *collector__find_thread(const struct collector *collector, uint32_t tid);

/* Returns the call's row, or NULL if the call is lost. */
struct row *collector__enter(struct collector *collector, struct thread *thread,
			     const struct span *call);
/* Gives an open span that is `unnamed` the label that could not be told at its entry. */
void collector__name(struct collector *collector, struct thread *thread, struct span *span,
		     struct label *label);
/* The spans and the module call that bear `key`, if any, end now. */
void collector__exit(struct collector *collector, struct thread *thread, uint64_t key,
		     uint64_t now_ns);
/* The spans from `depth` up have all ended now. */
void collector__unwind(struct collector *collector, struct thread *thread, size_t depth,
		       uint64_t now_ns);
/* The spans from `depth` up ended at some time unknown. */
void collector__abandon(struct collector *collector, struct thread *thread, size_t depth,
			uint64_t now_ns);
/*
 * Events of native calls or of the others were lost, or both: maybe the exit of any such open call,
 * and the entry of another with its key.
 */
void collector__lose_track(struct collector *collector, struct thread *thread, bool native,
			   bool others, uint64_t now_ns);
/* All calls have ended at some time unknown. */
void collector__abandon_all(struct collector *collector, uint64_t now_ns);

/* A generator leaves its thread's stack, and may come back on another's. It stays one call. */
void collector__suspend(struct collector *collector, struct thread *thread, uint64_t key,
			uint64_t now_ns);
/*
 * False if no suspended call bears `key`. If it has `awaited`, the time since was its own; else
 * it was its consumer's.
 */
bool collector__resume(struct collector *collector, struct thread *thread, uint64_t key,
		       bool awaited, uint64_t now_ns);
/* A suspended call was destroyed, at some time unknown. */
void collector__discard(struct collector *collector, uint64_t key);

/* Brings the call log up to date with calls that were found running. */
void collector__log_open_calls(struct collector *collector);
/* Tracing is over: ends the open calls in the call log. */
void collector__end_log(struct collector *collector, uint64_t now_ns);
void collector__free(struct collector *collector);
