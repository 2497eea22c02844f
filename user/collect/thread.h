/* A thread of the target, as the stack of its calls that are open. */
#pragma once

#include "collect/observer.h"
#include "collect/tree.h"

#define THREAD_NAME_MAX 16

/* One call, from its entry to its exit. */
struct span {
	/* Given by the source. */
	struct label *label;
	struct label *pipeline; /* the class, if this calls a pipeline; inherited if left NULL */
	uint64_t key;
	uint64_t begin_ns;
	bool underway; /* it began at some time before begin_ns */
	bool native;   /* the key is a stack pointer, and so falls as calls nest */
	bool awaits;   /* it is a coroutine, and so owns the work that it waits for */
	bool unnamed;  /* its label stands in, until collector__name() */
	bool implicit; /* it is a stretch of its caller's code, and ends with that at the latest */

	/* For the source's own use. */
	struct py_span py;
	uint32_t site;	/* of a native call: the probe site that opened it */
	bool unwinding; /* of a native call: an exception is in flight through it */

	/* Kept by the collector. */
	bool request;  /* it calls a pipeline */
	bool cut;      /* it began before the statistics did, and so stays out of them */
	bool repeats;  /* it is a recursive call, and shares its caller's node */
	bool adopted;  /* its pipeline is a coroutine that is not on this stack */
	bool stalled;  /* a compile has run inside it */
	uint32_t root; /* the depth of the outermost request that it is in, or else 0 */
	struct row *row;
	struct node *node; /* NULL beyond the tree's limits */
	uint64_t resumed_ns;
	uint64_t parked_ns; /* when it last yielded */
	uint64_t suspended_ns;
	uint64_t self_ns;
	uint64_t compile_ns;
	uint64_t overhead_ns;
	uint64_t resumed_cost_ns;	/* the thread's cost_ns at that time */
	uint64_t ops_ns;		/* of the outermost request: time in components */
	uint64_t ops_overhead_ns;	/* and what probes added to that */
	struct stage_times stage_times; /* of a root: the stages that have ended in it */
	struct nested {			/* what recursive calls inside it have added to the row */
		uint64_t total_ns, overhead_ns;
		struct device_usage device;
		struct waits waits;
	} nested;
	struct waits waits; /* while it is on the stack, less the thread's when it got there */
	struct device_usage device;
	uint64_t own_device_ns, own_wait_ns; /* in the device calls that it made itself */
	struct extra *extras;
};

/* A callee's self time in a request that is still open. tables.h explains it. */
struct deferred_time {
	struct row *row;
	struct node *node;
	size_t request; /* the request's depth in the stack */
	uint64_t ns;
};

/*
 * An open call of a torch.nn.Module. These are many and brief, so they have a lighter stack of
 * their own, and take nothing from the self time of the spans around them.
 */
struct module_call {
	struct row *row;
	uint64_t key;
	uint64_t subject; /* the instance */
	uint64_t forward; /* its code */
	uint64_t begin_ns;
	uint64_t children_ns;
	uint64_t cost_ns;   /* the thread's, at begin_ns */
	uint64_t wait_ns;   /* likewise */
	struct waits waits; /* likewise */
	uint32_t depth;	    /* of the thread's spans, at begin_ns */
	bool logged;
	bool underway; /* it began at some time before begin_ns */
	bool has_span; /* it is a request, so a span with its key counts it in the same row */
};

struct thread {
	uint32_t tid;
	uint64_t serial; /* no other thread has it, before or after */
	char name[THREAD_NAME_MAX];

	uint64_t switched_ns; /* when the top of the stack last changed */
	uint64_t cost_ns; /* what probes have cost it so far; the source keeps this up to date */
	/* For the source: the Python call whose start was the thread's latest step, or zeros. */
	uint64_t entered_frame, entered_code;
	struct thread_counts {
		uint64_t calls;
		uint64_t traced_ns; /* its part of totals.traced_ns */
		uint64_t wait_ns;
	} counts;
	struct waits waits;	   /* so far */
	struct waits latest_waits; /* the part of those that was added last */
	uint64_t latest_waits_ns;  /* and when */
	ARRAY(struct span) stack;
	ARRAY(struct module_call) modules;
	ARRAY(struct deferred_time) deferred;
	size_t logged; /* how many of its spans have begun in the call log */
	uint64_t logged_ns;
	struct extra *extras;
};

/* The times that the summary is made of. */
struct totals {
	uint64_t pipeline_ns;
	uint64_t ops_ns;
	uint64_t traced_ns; /* inside any span */
	/* What probes added to pipeline_ns and ops_ns, in pipelines that are net_of_probes. */
	uint64_t overhead_ns;
	uint64_t ops_overhead_ns;
};

static inline bool thread__is_busy(const struct thread *thread)
{
	return thread->stack.count || thread->modules.count;
}

static inline struct span *thread__top(const struct thread *thread)
{
	return thread->stack.count ? &thread->stack.items[thread->stack.count - 1] : NULL;
}

/* The depth of the outermost of the spans that bear `key`, or -1. */
ptrdiff_t thread__find(const struct thread *thread, uint64_t key);
/* The innermost span that is a call, or NULL. */
struct span *thread__top_call(const struct thread *thread);
/* Whether a span or a module call bears `key`. */
bool thread__has_call(const struct thread *thread, uint64_t key);
/* The innermost span that calls a pipeline of a Python framework, or NULL. */
struct span *thread__request(const struct thread *thread);
struct span *thread__innermost_native(const struct thread *thread);
/* The innermost span of this row, or NULL. */
struct span *thread__call_of(const struct thread *thread, const struct row *row);

/* The thread has waited so since its previous event. */
void thread__add_waits(struct thread *thread, const struct waits *waits, uint64_t now_ns);
/* Its waits as of a call that began then, which a watchpoint names only at the next event. */
struct waits thread__waits_at(const struct thread *thread, uint64_t begin_ns);

/* Adds to `totals` what a span that is not on the stack has just run, or waited, for. */
void thread__add_time(struct thread *thread, struct span *span, uint64_t ran_ns, uint64_t start_ns,
		      struct totals *totals);
/* Adds what the device call on top of the stack has used to it, and to the spans around it. */
void thread__add_device_call(struct thread *thread, const struct device_usage *usage,
			     uint64_t now_ns);
/* Adds to `totals` the time in the open spans, as if they ended now. */
void thread__add_open_time(const struct thread *thread, uint64_t now_ns, struct totals *totals);

/* Keeps a callee's self time until its request ends. */
void thread__defer_self_time(struct thread *thread, const struct span *callee);
/* A span has left the stack. If it was a `counted` request, its callees get their deferred time. */
void thread__flush_deferred(struct thread *thread, bool counted);
/* The thread's stack must be empty. */
void thread__free(void *value);
