/*
 * Halide: a row for each ahead-of-time pipeline, with its heap; the JIT's runs and its compiles;
 * and the figures of Halide's own profiler. halide_symbols.c plans the probes.
 */
#pragma once

#include "native/calls.h"
#include "target/modules.h"

#define HALIDE_RUN_ROW "Halide JIT run"
#define HALIDE_COMPILE_ROW "Halide JIT compile"

struct halide {
	struct process *process;
	struct map blocks; /* of the heap, by address */
	ARRAY(struct halide_profiler {
		struct stat file;
		uint64_t state; /* the address of halide_profiler_state in that file */
		uint64_t bias;
		bool is_mapped;
	})
	profilers;
	uint64_t read_ns; /* when they were last read */
	bool failed;	  /* at that time */
};

/*
 * realize() compiles if it must, asks for bounds and runs; and compile_jit() mostly finds nothing
 * to do. So such a call is only awaited at its entry, and gets its span at the first sign of work.
 */
native_hook_fn halide__await_run, halide__begin_run, halide__end_run;
native_hook_fn halide__await_compile, halide__begin_compile;
/* The entry of halide_malloc, a return that may be its own, and the entry of halide_free. */
native_hook_fn halide__allocate, halide__take_block, halide__free_block;

/* --- halide_profile.c --- */

/* A file is mapped, which may be that of a profiler. */
void halide__place_profiler(struct halide *halide, const struct module *module);
/* Reads the figures that ahead-of-time pipelines have now. */
void halide__read_profiles(struct halide *halide, struct collector *collector);
/* Takes in figures that are about to be reset. */
void halide__bank_profile(struct collector *collector, const struct profile_event *event);

void halide__free(struct halide *halide);
