/*
 * The runs and compiles of Halide's JIT.
 *
 * realize() compiles if it must, asks for bounds and runs; and compile_jit() mostly finds nothing
 * to do. So the entry of such a call opens no span. Only its key is remembered: the call is
 * "awaited". It gets its span, with that key, at the first sign of real work inside it.
 */
#pragma once

#include "native/calls.h"

#define JIT_RUN_ROW "Halide JIT run"
#define JIT_COMPILE_ROW "Halide JIT compile"

native_hook_fn jit__await_run, jit__begin_run, jit__end_run;
native_hook_fn jit__await_compile, jit__begin_compile;
/* Forgets the awaited calls with keys below `limit`. */
void jit__unwind(const struct runtime *runtime, struct thread *thread, uint64_t limit);
