/* The steps that loading, merging and finishing a snapshot take for its list `generation`. */
#pragma once

#include "snapshot/snapshot.h"

void generation__merge(struct execprof_snapshot *sum, const struct execprof_snapshot *part);
void generation__finish(struct execprof_snapshot *snapshot);
