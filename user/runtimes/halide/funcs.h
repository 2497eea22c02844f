/* The sums of Halide's profiler: those banked at the target's resets, plus its current ones. */
#pragma once

#include "collect/builder.h"

#define FUNCS_MAX 20000

struct func_figures {
	struct func_sums {
		uint64_t runs, time_ns, memory_total, num_allocs;
	} sums;
	uint64_t memory_peak;
	uint64_t stack_peak;
};

struct func {
	const char *name;	     /* empty for the pipeline as a whole */
	struct func_figures banked;  /* less what the target had at our own reset */
	struct func_figures current; /* the target's */
	struct func_figures staged;  /* for the next commit */
	uint64_t banked_ns;	     /* the time that was banked last */
	char pipeline[];
};

/* NULL, with a note, when there is no room. */
struct func *funcs__find(struct map *funcs, struct stats *stats, const char *pipeline,
			 const char *name);
/* In these two, `func` may be NULL. */
void func__bank(struct func *func, struct func_figures figures);
void func__stage(struct func *func, struct func_figures figures);
/* What has been staged becomes current, or is dropped. */
void funcs__commit(struct map *funcs, bool keep);
void funcs__reset(struct map *funcs);
void funcs__copy(const struct map *funcs, struct builder *builder);
