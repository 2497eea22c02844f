/* The probes for the wanted functions of one file. */
#pragma once

#include "attach/body.h"
#include "attach/tracer.h"
#include "trace/native_calls.h"

struct native_plan {
	struct binary *binary;
	struct x86_decoder *decoder;
	ARRAY(struct planned_site) sites;
};

/* Returns NULL, or why the function cannot be traced. */
const char *native_plan__add_function(struct native_plan *plan, struct label *label,
				      uint64_t address, uint64_t size, enum body_returns returns);
/* One of the C++ runtime's functions, for NATIVE_THROW or NATIVE_CATCH. */
void native_plan__add_unwinder(struct native_plan *plan, enum native_action action,
			       uint64_t address);
int native_plan__attach(struct native_plan *plan, struct native_calls *calls, struct tracer *tracer,
			struct execprof_error *error);
/* Marks its functions as ones that may have run unseen. False if it has none. */
bool native_plan__mark_late(const struct native_plan *plan);
/* Frees what only adding needs. */
void native_plan__finish(struct native_plan *plan);
void native_plan__free(struct native_plan *plan);
