/*
 * Halide: a row for each ahead-of-time pipeline, with its heap (heap.h); the JIT's runs and its
 * compiles (jit.h); and the figures of Halide's own profiler (profiler.h).
 */
#pragma once

#include "native/native.h"
#include "runtimes/halide/heap.h"
#include "runtimes/halide/profiler.h"

struct halide {
	struct runtime runtime;
	struct heap heap;
	struct profiler profiler;
	struct map candidates; /* for pipelines, by name, in the file that is being searched */
};

extern const struct runtime_ops halide_runtime;

/* Leaves out what Halide's profiler has gathered so far, which may be from before the attach. */
void halide__forget_earlier_runs(struct native *native);
