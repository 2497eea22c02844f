/* The probes for the wanted functions of one file. */
#pragma once

#include "x86/body.h"
#include "attach/tracer.h"
#include "target/symbols.h"
#include "trace/native_calls.h"

struct native_plan {
	struct binary *binary;
	struct placement placement; /* when the plan was made */
	struct x86_decoder *decoder;
	ARRAY(struct planned_site) sites;
};

/* Those in it can go once CUDA's driver is probed. */
#define NATIVE_BATCH_RUNTIME (TRACER_BATCHES - 1)

/* Returns NULL, or why the function cannot be traced. */
const char *native_plan__add_function(struct native_plan *plan, struct label *label,
				      const struct symbol *symbol, bool avoid_uretprobes);
/* One of the C++ runtime's functions, for NATIVE_THROW or NATIVE_CATCH. */
void native_plan__add_unwinder(struct native_plan *plan, enum native_action action,
			       uint64_t address);
int native_plan__attach(struct native_plan *plan, struct native_calls *calls, struct tracer *tracer,
			int detach_batch, struct execprof_error *error);
bool native_plan__has_cuda(const struct native_plan *plan);
/* Whether it has nothing but entry points of CUDA's runtime. */
bool native_plan__is_runtime(const struct native_plan *plan);
/* Marks its functions as ones that may have run unseen. False if it has none. */
bool native_plan__mark_late(const struct native_plan *plan);
/* Frees what only adding needs. */
void native_plan__finish(struct native_plan *plan);
void native_plan__free(struct native_plan *plan);
