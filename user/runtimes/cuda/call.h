/* A call of CUDA, reduced to what it means for the GPU's work, and what it used. */
#pragma once

#include "collect/device.h"
#include "runtimes/cuda/streams.h"

struct kernel_name;
struct row;

enum gpu_verb {
	/* These put work on a stream. */
	GPU_LAUNCH,
	GPU_LAUNCH_GRAPH,
	GPU_FILL,
	GPU_ENQUEUE, /* a prefetch, a host function, a wait for a value */
	GPU_COPY_ASYNC,
	GPU_COPY,

	GPU_SYNC_DEVICE,
	GPU_SYNC_STREAM,
	GPU_SYNC_EVENT,
	GPU_QUERY_STREAM,
	GPU_QUERY_EVENT,

	GPU_RECORD_EVENT,
	GPU_RECORD_DEVICE, /* an event that follows every stream */
	GPU_AWAIT_EVENT,   /* a stream does, and not the host */
	GPU_BEGIN_CAPTURE,
	GPU_END_CAPTURE,
	GPU_DESTROY_STREAM,
	GPU_DESTROY_EVENT,
	GPU_USE_DEVICE,
	GPU_LOOK_UP, /* a kernel, by its name */

	GPU_ALLOCATE,
	GPU_FREE,
	GPU_LOAD,
};

enum gpu_direction {
	GPU_UNDIRECTED, /* the driver tells from the addresses, or it is from host to host */
	GPU_TO_DEVICE,
	GPU_TO_HOST,
	GPU_ON_DEVICE,
	GPU_DIRECTIONS,
};

enum gpu_outcome {
	GPU_UNSEEN,
	GPU_SUCCEEDED,
	GPU_NOT_READY,
	GPU_FAILED,
};

struct gpu_call {
	/* Given at its entry. */
	enum gpu_verb verb;
	enum gpu_direction direction;
	uint32_t tid;
	uint8_t entry_point;   /* any number that tells it from the others */
	uint64_t stream;       /* each default stream has a handle of its own here */
	uint64_t subject;      /* an event, or a device */
	bool device_by_number; /* and not by its context */
	uint64_t bytes;	       /* of a kernel: a block's shared memory; of a fill: its elements */
	uint64_t function;     /* the handle of a kernel, or of a graph */
	uint64_t blocks, threads;	/* of a kernel's grid, and of each block */
	const struct kernel_name *name; /* of the function, or NULL */
	const struct row *row;		/* the innermost around the call, or NULL */
	uint64_t begin_ns;

	/* Given at its exit. */
	enum gpu_outcome outcome;
	uint64_t end_ns;
	uint64_t delay_ns; /* how long its thread waited for a processor meanwhile */
	uint32_t turns;	   /* and how many waits that was */

	/* Kept in between. */
	struct enqueuing work;
	struct fence fence; /* what is done if it succeeds */
	bool found_idle;
};

static inline bool gpu_verb__enqueues(enum gpu_verb verb)
{
	return verb <= GPU_COPY;
}

static inline bool gpu_verb__launches(enum gpu_verb verb)
{
	return verb == GPU_LAUNCH || verb == GPU_LAUNCH_GRAPH;
}

static inline bool gpu_verb__copies(enum gpu_verb verb)
{
	return verb == GPU_COPY || verb == GPU_COPY_ASYNC;
}

static inline bool gpu_verb__syncs(enum gpu_verb verb)
{
	return verb >= GPU_SYNC_DEVICE && verb <= GPU_SYNC_EVENT;
}

static inline bool gpu_verb__stalls(enum gpu_verb verb)
{
	return verb >= GPU_ALLOCATE;
}

/* Whether this is the kind of call that a program may be surprised to wait in. */
static inline bool gpu_call__may_block(enum gpu_verb verb, enum gpu_direction direction)
{
	return gpu_verb__syncs(verb) || gpu_verb__stalls(verb) || verb == GPU_COPY ||
	       (verb == GPU_COPY_ASYNC && direction != GPU_ON_DEVICE);
}
