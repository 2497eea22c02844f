/*
 * The frames of a snapshot's flame graphs, which the HTML page draws and --format folded prints.
 *
 * There are several graphs, each under a root that names it. They cover the same time in
 * different ways, so they must not be added up.
 *
 *   traced calls    the call tree, with each model's modules under the call that ran them
 *   modules         the modules that cannot be put under one call
 *   sampled stacks  the sampled Python functions
 *
 * Under CUDA, the host's time blames whichever call waits for the GPU. So the first two are then
 * preceded by "settled calls" and "settled modules", which are the same by settled time.
 *
 * The call tree goes by who called whom, but modules are counted by their path, whoever called
 * them. So a model's modules go under a branch only if no other branch can have run them, and they
 * fit in its time. They then replace the branch's CUDA calls, which they contain.
 */
#pragma once

#include "snapshot/snapshot.h"

#define FLAME_DEPTH_MAX 1040
#define FLAME_NO_PARENT SIZE_MAX

struct flame_frame {
	const char *name;
	size_t parent; /* an earlier frame */
	uint64_t ns;
	uint64_t calls;			  /* 0 if unknown */
	const struct snapshot_row *entry; /* the row that it is a part of, or NULL */
	const struct stack_frame *sample; /* the sampled function that it shows, or NULL */

	bool is_estimate; /* like its whole graph */
	int depth;
	uint64_t children_ns; /* above `ns` for a root, or if the callees ran side by side */
};

struct flame {
	ARRAY(struct flame_frame) frames; /* of all graphs; none is without time */
	bool incomplete;		  /* memory ran out */
};

/* False when out of memory. Either way, the caller frees `frames`. */
bool flame__build(struct flame *flame, const struct execprof_snapshot *snapshot);

/* The time that a frame is as wide as. */
static inline uint64_t flame_frame__width(const struct flame_frame *frame)
{
	return frame->ns > frame->children_ns ? frame->ns : frame->children_ns;
}

/* The frame's coverage mark, or NULL if it has none. */
static inline const char *flame_frame__mark(const struct flame_frame *frame)
{
	if (!frame->entry || coverage__is_exact(frame->entry->row.coverage))
		return NULL;
	return frame->entry->row.coverage;
}
