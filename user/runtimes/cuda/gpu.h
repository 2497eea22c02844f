/*
 * What the host's calls of CUDA show of the GPU's progress. It knows nothing of BPF or of symbols.
 *
 * Calls come in an order in which one that returned before another began is also told first. Only
 * three things are taken as proof: work ends after it is enqueued; it has ended when a sync that
 * covers it returns; and that sync, if it had to wait, returned about when the work ended.
 *
 * The bounds hold whether a thread's finish is taken to count all threads' work or only its own:
 * upper bounds wait for everybody's, and lower bounds are raised only by work that is surely its
 * own.
 */
#pragma once

#include "runtimes/cuda/groups.h"
#include "runtimes/cuda/queue.h"
#include "runtimes/cuda/marks.h"

/* A zeroed one is idle. */
struct gpu {
	bool blocking;	    /* a launch returns when its kernel is done */
	bool says_blocking; /* it has set that itself, which works only before CUDA starts */
	bool unwatched;	    /* launches are not traced, so nothing is known */

	bool used; /* some call has succeeded */
	bool several_devices;
	bool runs_ahead; /* a sync has had to wait for a kernel */
	bool out_of_memory;
	uint64_t unexplained_waits; /* long syncs when the GPU was thought to be idle */
	struct streams streams;
	struct timeline timeline;
	struct queue queue;
	struct groups groups;

	uint64_t done; /* all operations up to this one are, since done_ns at the latest */
	uint64_t done_ns;
	uint64_t likely_done;
	uint64_t active_ns;  /* when an operation's call last began or returned */
	uint64_t weight;     /* of all operations so far */
	uint64_t devices[2]; /* the context, and the number plus 1, that were last chosen; or 0 */

	/* Of the work since the GPU was last known to be idle. */
	struct stretch stretch;
	uint32_t owner;	       /* the thread that enqueued it all, if there is one */
	uint64_t last_kernel;  /* its latest operation that is not a copy */
	uint64_t copies_bytes; /* of those after that */

	/* Calls between these two may have gone unseen. */
	uint64_t blind_from_ns, blind_until_ns;
};

/* Where a traced call began. */
struct gpu_entry {
	struct mark *mark; /* NULL if the GPU was idle */
	uint64_t weight;
};

enum gpu_gap {
	GPU_GAP_UNATTACHED, /* the probes were not in place */
	GPU_GAP_LOST,
};

static inline bool gpu__is_idle(const struct gpu *gpu)
{
	return gpu->done == gpu->streams.all.last;
}

static inline bool gpu__is_likely_idle(const struct gpu *gpu)
{
	return gpu->likely_done == gpu->streams.all.last;
}

static inline bool gpu__likely_blocks(const struct gpu *gpu)
{
	return gpu->blocking || (gpu->says_blocking && !gpu->runs_ahead);
}

/* Whether rows have settled times. */
static inline bool gpu__is_followed(const struct gpu *gpu)
{
	return gpu->used && !gpu->unwatched;
}

/* Calls that are told from now on, up to `until_ns`, are not all that were made. */
void gpu__lose_sight(struct gpu *gpu, enum gpu_gap gap, uint64_t from_ns, uint64_t until_ns);
/* The process has called exec, which ends its work. */
void gpu__restart(struct gpu *gpu, uint64_t now_ns);

/* `row` is the innermost around the call, or NULL, and has been so since `row_ns`. */
void gpu__begin_call(struct gpu *gpu, struct gpu_call *call, const struct row *row,
		     uint64_t row_ns);
struct device_usage gpu__end_call(struct gpu *gpu, struct gpu_call *call);

/* Each entry is given back to one of the other two. */
struct gpu_entry gpu__enter(struct gpu *gpu, uint32_t tid, uint64_t now_ns);
void gpu__forget(struct gpu *gpu, struct gpu_entry entry);

struct gpu_visit {
	struct gpu_entry entry;
	uint32_t tid;
	uint64_t begin_ns, end_ns;
	uint64_t calls; /* with the recursive ones inside it */
};

void gpu__settle(struct gpu *gpu, const struct gpu_visit *visit, struct settled *row);
void gpu__free(struct gpu *gpu);
