/* Halide's pipelines and Funcs as the library hands them out. */
#pragma once

#include "snapshot/snapshot.h"

/* Fills in the snapshot's `halide` from its sorted `funcs` and `heaps`. */
void snapshot__derive_halide(struct execprof_snapshot *snapshot);
