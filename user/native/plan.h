/* The probes for the wanted functions of one file. */
#pragma once

#include "arch/arch.h"
#include "attach/tracer.h"
#include "native/calls.h"
#include "target/symbols.h"

struct native_plan {
	struct binary *binary;
	struct placement placement; /* when the plan was made */
	struct decoder *decoder;
	ARRAY(struct planned_site) sites;
};

/* Those in it can go once CUDA's driver is probed. */
#define NATIVE_BATCH_RUNTIME (TRACER_BATCHES - 1)

/* Returns NULL, or why the function cannot be traced. */
const char *native_plan__add_function(struct native_plan *plan, struct label *label,
				      const struct symbol *symbol);
/* The same, with hooks in place of a span. `entry` gets the arguments, and `exit` may be NULL. */
const char *native_plan__add_hooks(struct native_plan *plan, const struct symbol *symbol,
				   struct native_site entry, const struct native_site *exit);
/* A hook at each of its returns, and none at its entry. */
const char *native_plan__add_return(struct native_plan *plan, const struct symbol *symbol,
				    struct native_site exit);
/* Hooks before and after one call that a function makes. They have the callee's key. */
const char *native_plan__add_call(struct native_plan *plan, const struct indirect_call *call,
				  struct native_site before, struct native_site after);
/* NULL when out of memory. It lasts until native_plan__finish(). */
struct decoder *native_plan__decoder(struct native_plan *plan);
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
