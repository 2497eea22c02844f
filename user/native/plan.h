/* The probes for the wanted functions of one file. */
#pragma once

#include "arch/arch.h"
#include "attach/tracer.h"
#include "native/calls.h"
#include "target/symbols.h"

struct planned_site {
	uint64_t address;
	enum hit_kind hit_kind;
	struct native_site site;
	bool is_entry;
};

struct native_plan {
	struct binary *binary;
	struct placement placement; /* when the plan was made */
	struct decoder *decoder;
	ARRAY(struct planned_site) sites;
	int batch; /* by which the tracer can detach them; 0 if they stay */
};

/*
 * Returns NULL, or why the function cannot be traced. `entry` is a NATIVE_ENTER with a label. A
 * function that `is_api` is probed while its arguments are still in place, and is timed to its
 * return even if it only forwards the call.
 */
const char *native_plan__add_function(struct native_plan *plan, const struct symbol *symbol,
				      struct native_site entry, bool is_api);
/* The same, with hooks in place of a span. `entry` gets the arguments, and `exit` may be NULL. */
const char *native_plan__add_hooks(struct native_plan *plan, const struct symbol *symbol,
				   struct native_site entry, const struct native_site *exit);
/* A hook at each of its returns, and none at its entry. */
const char *native_plan__add_return(struct native_plan *plan, const struct symbol *symbol,
				    struct native_site exit);
/* Hooks before and after one call that a function makes. They have the callee's key. */
const char *native_plan__add_call(struct native_plan *plan, const struct indirect_call *call,
				  struct native_site before, struct native_site after);
/* A hook at a place that the caller has chosen. False when out of memory. */
bool native_plan__add_site(struct native_plan *plan, const struct site *place,
			   struct native_site hook, bool is_entry);
/* NULL when out of memory. It lasts as long as the plan. */
struct decoder *native_plan__decoder(struct native_plan *plan);
/* One of the C++ runtime's functions, for NATIVE_THROW or NATIVE_CATCH. */
void native_plan__add_unwinder(struct native_plan *plan, enum native_action action,
			       uint64_t address);
int native_plan__attach(struct native_plan *plan, struct native_calls *calls, struct tracer *tracer,
			struct execprof_error *error);
bool native_plan__has_runtime(const struct native_plan *plan, const struct runtime *runtime);
/* Marks the plan's functions as ones that may have run unseen. False if it has none. */
bool native_plan__mark_late(const struct native_plan *plan);
void native_plan__free(struct native_plan *plan);
