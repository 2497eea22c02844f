/* The sampled stacks of a snapshot, as a tree of frames. */
#pragma once

#include "snapshot/snapshot.h"

/*
 * Adds the times of `like` to the frame of that function under `like->parent`, which is an index
 * in this snapshot. `known` indexes the frames. Returns NULL when out of memory.
 */
struct stack_frame *stacks__add(struct execprof_snapshot *snapshot, struct map *known,
				const struct stack_frame *like);
/* Adds all stacks of `part` to those of `sum`. */
void stacks__merge(struct execprof_snapshot *sum, struct map *known,
		   const struct execprof_snapshot *part);
