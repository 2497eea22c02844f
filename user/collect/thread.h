/* A thread of the target, as the stack of its calls that are open. */
#pragma once

#include "collect/stats.h"
#include "collect/sites.h"
#include "collect/tree.h"
#include "runtimes/cuda/gpu.h"

#define THREAD_NAME_MAX 16

struct span {
	/* Given by the source. */
	struct label *label;
	struct label *pipeline; /* the class, if this calls a pipeline; inherited if left NULL */
	uint64_t key;
	uint64_t begin_ns;
	bool underway; /* it began at some time before begin_ns */
	bool native;   /* the key is a stack pointer, and so falls as calls nest */
	bool awaits;   /* it is a coroutine, and so owns the work that it waits for */

	/* For the source's own use. */
	struct py_span py;
	uint32_t site;	/* of a native call: the probe site that opened it */
	bool unwinding; /* of a native call: an exception is in flight through it */

	/* Kept by the collector. */
	bool request;  /* it calls a pipeline */
	bool cut;      /* it began before the statistics did, and so stays out of them */
	bool repeats;  /* it has its caller's node */
	bool adopted;  /* by a coroutine that is not on this stack */
	bool stalled;  /* by a compile */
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
		struct gpu_usage cuda;
	} nested;
	uint64_t inner_calls; /* the recursive ones, which are settled with it */
	struct gpu_usage cuda;
	uint64_t own_cuda_ns, own_wait_ns; /* in the calls of CUDA that it made itself */
	struct gpu_entry gpu_entry;
	struct heap heap;
	uint64_t live_bytes;
};

/* The span that an allocation is counted for. */
struct heap_owner {
	uint64_t key;
	uint64_t begin_ns;
	uint32_t tid;
};

/* The self time of callees within a request that is still open. */
struct loan {
	struct row *row;
	struct node *node;
	size_t request; /* its depth */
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
	uint64_t cost_ns; /* the thread's, at begin_ns */
	uint64_t wait_ns; /* likewise */
	uint32_t depth;	  /* of the thread's spans, at begin_ns */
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
	struct thread_counts {
		uint64_t calls;
		uint64_t traced_ns; /* its part of totals.traced_ns */
		uint64_t wait_ns;
	} counts;
	ARRAY(struct span) stack;
	ARRAY(struct module_call) modules;
	ARRAY(struct loan) loans;
	size_t logged; /* how many of its spans have begun in the call log */
	uint64_t logged_ns;

	struct {
		/* The source fills these in before a span of CUDA's begins, and before it ends. */
		struct gpu_call call;
		const struct caller *caller;

		bool open;
		uint64_t stage_ns; /* when any other span last began or ended */
	} cuda;

	/* For the source's own use. */
	uint64_t awaited[3]; /* the keys of native calls that are open and have no span; or 0 */
	struct {
		uint64_t bytes;
		struct heap_owner owner;
	} allocation; /* whose address is yet to be seen */
};

/* The times that the summary is made of. */
struct totals {
	uint64_t pipeline_ns;
	uint64_t ops_ns;
	uint64_t traced_ns; /* inside any span */
	/* Of the first two, in pipelines that are net_of_probes: what probes added. */
	uint64_t overhead_ns;
	uint64_t ops_overhead_ns;
};

static inline struct span *thread__top(const struct thread *thread)
{
	return thread->stack.count ? &thread->stack.items[thread->stack.count - 1] : NULL;
}

/* The depth of the outermost of the spans that bear `key`, or -1. */
ptrdiff_t thread__find(const struct thread *thread, uint64_t key);
/* Whether a span or a module call bears `key`. */
bool thread__has_call(const struct thread *thread, uint64_t key);
/* The innermost span that calls a pipeline of a Python framework, or NULL. */
struct span *thread__request(const struct thread *thread);
struct span *thread__innermost_native(const struct thread *thread);
/* The innermost span of this row, or NULL. */
struct span *thread__call_of(const struct thread *thread, const struct row *row);

/* Adds to `totals` what a span that is not on the stack has just run, or waited, for. */
void thread__add_time(struct thread *thread, struct span *span, uint64_t ran_ns, uint64_t start_ns,
		      struct totals *totals);
/* The same for the open spans, as if they ended now. */
void thread__add_open_time(const struct thread *thread, uint64_t now_ns, struct totals *totals);

/* A callee that is not shown gives its self time back to the requests that were counted. */
void thread__lend(struct thread *thread, const struct span *callee);
/* For a span that has just left the stack. */
void thread__repay_loans(struct thread *thread, bool counted);
/* Its stack must be empty. */
void thread__free(void *value);
