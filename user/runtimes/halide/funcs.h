/*
 * What Halide's profiler has had of each pipeline and Func, through its resets and ours.
 *
 * The sums are those that were banked at the target's resets, plus its current ones. Peaks are kept
 * run by run where the target shows them so: the JIT resets after each run, and from Halide 19 a
 * probe sees each ahead-of-time run end. Otherwise there is only the target's peak so far, which
 * is that of the latest runs only if they have raised it.
 */
#pragma once

#include "collect/builder.h"
#include "protocol.h"
#include "runtimes/halide/peaks.h"

#define FUNCS_MAX 20000

struct func_figures {
	struct func_sums {
		uint64_t runs, time_ns, memory_total, num_allocs, threads_sum, threads_samples;
	} sums;
	struct profile_peaks peaks;
};

struct func {
	const char *name;	     /* empty for the pipeline as a whole */
	struct func_sums banked;     /* less what the target had at our own reset */
	struct func_figures current; /* the target's */
	struct func_figures staged;  /* for the next commit */
	struct func_sums last_banked;
	struct peaks memory_peaks, stack_peaks;
	bool sees_runs;	 /* func__end_run() has been called */
	bool awaits_run; /* none has ended since our reset, so `banked` is not settled */
	char pipeline[];
};

/* NULL, with a note, when there is no room. */
struct func *funcs__find(struct map *funcs, struct stats *stats, const char *pipeline,
			 const char *name);
/* In these three, `func` may be NULL. */
void func__bank(struct func *func, struct func_figures figures);
void func__stage(struct func *func, struct func_figures figures);
/* A run with these `peaks` is about to be added to the target's figures, which are `before`. */
void func__end_run(struct func *func, struct func_figures before, struct profile_peaks peaks);
/* What has been staged becomes current, or is dropped. */
void funcs__commit(struct map *funcs, bool keep);
void funcs__reset(struct map *funcs);
void funcs__copy(const struct map *funcs, struct builder *builder);
void funcs__free(struct map *funcs);
