/*
 * Turns entries and exits into statistics, with a stack of spans for each thread.
 *
 * The collector does not know where events come from. A source gives each call a key that its exit
 * will bear too, finds that key in the thread's stack, and says how the call ended. Whatever lies
 * above it on the stack has lost its exit, and is counted as unpaired instead of being timed.
 */
#pragma once

#include "collect/ledger.h"
#include "collect/sites.h"
#include "gpu/gpu.h"

#define COLLECTOR_DEPTH_MAX 16384
#define COLLECTOR_SUSPENDED_MAX 65536

struct span {
	/* Given by the source. */
	struct label *label;
	struct label *pipeline; /* the class, if this calls a pipeline; inherited if left NULL */
	uint64_t key;
	uint64_t begin_ns;
	bool underway; /* it began at some time before begin_ns */
	bool native;   /* the key is a stack pointer, and so falls as calls nest */

	/* For the source's own use. */
	bool unwinding;		/* an exception is in flight through it */
	bool awaits_entry;	/* it was opened ahead of its entry event, which may yet come */
	uint64_t subject;	/* the object that was called */
	uint64_t code;		/* what runs */
	uint64_t callees_place; /* of a request: see py_event */

	/* Kept by the collector. */
	bool request; /* it calls a pipeline */
	struct row *row;
	uint64_t resumed_ns;
	uint64_t self_ns;
	uint64_t overhead_ns;
	uint64_t resumed_cost_ns; /* the thread's cost_ns at that time */
	uint64_t ops_ns;	  /* of the outermost request: time in components */
	struct nested {		  /* what recursive calls inside it have added to the row */
		uint64_t total_ns, overhead_ns;
		struct gpu_usage cuda;
	} nested;
	uint64_t inner_calls; /* the recursive ones, which are settled with it */
	struct gpu_usage cuda;
	struct gpu_entry gpu_entry;
};

/* The self time of callees within a request that is still open. */
struct loan {
	struct row *row;
	size_t request; /* its depth */
	uint64_t ns;
};

struct thread {
	uint32_t tid;
	uint64_t switched_ns; /* when the top of the stack last changed */
	uint64_t traced_ns;   /* its part of totals.traced_ns */
	uint64_t cost_ns; /* what probes have cost it so far; the source keeps this up to date */
	ARRAY(struct span) stack;
	ARRAY(struct loan) loans;

	struct {
		/* The source fills these in before a span of CUDA's begins, and before it ends. */
		struct gpu_call call;
		const struct caller *caller;

		bool open;
		uint64_t stage_ns; /* when any other span last began or ended */
	} cuda;
};

/* The times that the summary is made of. */
struct totals {
	uint64_t pipeline_ns;
	uint64_t ops_ns;
	uint64_t traced_ns; /* inside any span */
};

/* A zeroed collector is ready. Calls that end before start_ns leave no trace. */
struct collector {
	struct ledger ledger;
	struct map threads;
	struct thread *latest; /* of those, which the next event is likely to be from */
	struct map suspended;  /* generators between a yield and the next resume, by key */
	size_t threads_limit;
	struct totals totals;
	struct gpu gpu;
	struct map sites; /* of sync_site */
	uint64_t start_ns;
};

/* Starts the clock. Spans that are open already count as under way since now. */
void collector__begin(struct collector *collector, uint64_t now_ns);

/* The thread, valid until the next call of this function. NULL, as a lost event, without memory. */
struct thread *collector__thread(struct collector *collector, uint32_t tid);
/* The depth of the outermost of the spans that bear `key`, or -1. */
ptrdiff_t thread__find(const struct thread *thread, uint64_t key);
/* The innermost span that calls a pipeline, or NULL. */
struct span *thread__request(const struct thread *thread);

void collector__enter(struct collector *collector, struct thread *thread, const struct span *call);
/* The spans that bear `key`, if any, end now. */
void collector__exit(struct collector *collector, struct thread *thread, uint64_t key,
		     uint64_t now_ns);
/* The spans from `depth` up have all ended now. */
void collector__unwind(struct collector *collector, struct thread *thread, size_t depth,
		       uint64_t now_ns);
/* The spans from `depth` up ended at some time unknown. */
void collector__abandon(struct collector *collector, struct thread *thread, size_t depth,
			uint64_t now_ns);
/* All calls have ended at some time unknown. */
void collector__abandon_all(struct collector *collector, uint64_t now_ns);

/* A generator leaves its thread's stack, and may come back on another's. It stays one call. */
void collector__suspend(struct collector *collector, struct thread *thread, uint64_t key,
			uint64_t now_ns);
/* False if no suspended call bears `key`. */
bool collector__resume(struct collector *collector, struct thread *thread, uint64_t key,
		       uint64_t now_ns);
/* A suspended call was destroyed, at some time unknown. */
void collector__discard(struct collector *collector, uint64_t key);

/* Adds what a thread's open spans would add to `totals` if they ended now. */
void thread__add_open_time(const struct thread *thread, uint64_t now_ns, struct totals *totals);
void collector__free(struct collector *collector);
