/*
 * What the host's calls of CUDA show of the GPU's progress. It knows nothing of BPF or of symbols.
 *
 * The finish at a time t is the later of t and the end of all work that was enqueued by then. A
 * span's settled time is the finish at its exit less that at its entry: how far it pushed back the
 * end. A finish is never seen, so it gets bounds, and an estimate (estimator.h). The bounds rest on
 * four rules:
 *
 *	1. Work ends after it is enqueued.
 *	2. It has ended when a sync that covers it returns (streams.h).
 *	3. A sync that had to wait returned no more than GPU_TOLERANCE_NS after the work ended.
 *	4. A fill with nothing before it takes no longer than that, and a nanosecond for each byte.
 *
 * Each entry and exit of a span leaves a mark (marks.h). A wait raises the lower bounds of the
 *marks behind the work that it waited for, and gives an upper bound to those whose work is all
 *done. The two marks of a span then go to its row (settled.h). While the GPU is known to be idle, a
 *span needs no mark.
 *
 * The bounds hold whether a thread's finish is taken to count all threads' work or only its own:
 * upper bounds wait for everybody's, and lower bounds are raised only by work that is surely its
 * own. Calls must be told in an order in which one that returned before another began comes first.
 */
#pragma once

#include "runtimes/cuda/groups.h"
#include "runtimes/cuda/marks.h"

enum gpu_devices {
	GPU_ONE_DEVICE,
	GPU_DEVICES_UNSURE, /* threads may have chosen different ones before the attach */
	GPU_SEVERAL_DEVICES,
};

/* Each kind has its own marks, so that a flood of modules does not push out those of the stages. */
enum gpu_span_kind {
	GPU_STAGE,
	GPU_MODULE,
	GPU_SPAN_KINDS,
};

/* A zeroed one is idle. */
struct gpu {
	bool blocking;	    /* a launch returns when its kernel is done */
	bool says_blocking; /* the process has set that itself, which works only before CUDA starts
			     */
	bool unwatched;	    /* launches are not traced, so nothing is known */

	bool used;	 /* some call has succeeded */
	bool runs_ahead; /* a sync has had to wait for a kernel */
	bool out_of_memory;
	uint64_t unexplained_waits; /* long syncs when the GPU was thought to be idle */
	struct streams streams;
	struct marks marks[GPU_SPAN_KINDS];
	struct breakdown breakdown;
	struct estimator estimator;
	struct kernels kernels;
	struct groups groups;

	uint64_t done; /* all operations up to this one are, since done_ns at the latest */
	uint64_t done_ns;
	uint64_t active_ns; /* when an operation's call last began or returned */

	enum gpu_devices devices;
	uint64_t chosen[2]; /* the latest context, and the latest device's number plus 1; or 0 */
	bool joined_late;   /* choices may have been made before the attach */
	uint32_t first_tid; /* that enqueued or waited */

	/* Of the work since the GPU was last known to be idle. */
	uint32_t owner;	       /* the thread that enqueued it all, if there is one */
	uint64_t last_kernel;  /* its latest operation that is not a copy */
	uint64_t copies_bytes; /* of those after that */

	/* Calls between these two may have gone unseen. */
	uint64_t blind_from_ns, blind_until_ns;
};

/* Where a span began. */
struct gpu_entry {
	struct mark *mark; /* NULL if the GPU was idle */
	uint64_t operations;
	enum gpu_span_kind kind;
};

struct gpu_span {
	struct gpu_entry entry;
	uint32_t tid;
	uint64_t begin_ns, end_ns;
	uint64_t calls; /* with the recursive ones inside it */
	struct place place;
};

enum gpu_gap {
	GPU_GAP_UNATTACHED, /* the probes were not in place */
	GPU_GAP_LOST,
};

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
/* Each device has default streams of its own, and a sync of one device says nothing of another. */
void gpu__distrust_syncs(struct gpu *gpu, uint64_t now_ns);
/* The process has called exec, which ends its work. */
void gpu__restart(struct gpu *gpu, uint64_t now_ns);

/* The call's row has been the innermost since `row_ns`. */
void gpu__begin_call(struct gpu *gpu, struct gpu_call *call, uint64_t row_ns);
struct device_usage gpu__end_call(struct gpu *gpu, struct gpu_call *call);

/* Each entry is given back to one of the other two. */
struct gpu_entry gpu__enter(struct gpu *gpu, enum gpu_span_kind kind, uint32_t tid,
			    uint64_t now_ns);
void gpu__forget(struct gpu *gpu, struct gpu_entry entry);
void gpu__settle(struct gpu *gpu, const struct gpu_span *span, struct settled *row);

/* Brings the rows up to date with all that is known so far. */
void gpu__preview(struct gpu *gpu);
/* Forgets the spans that have ended, the kernels' counts and the groups. */
void gpu__reset(struct gpu *gpu);
void gpu__free(struct gpu *gpu);
