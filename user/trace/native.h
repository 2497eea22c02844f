/* Tracing native code: finds the functions that patterns name, and CUDA's, in each file. */
#pragma once

#include "base/pacer.h"
#include "presets/pattern.h"
#include "target/modules.h"
#include "trace/native_plan.h"

#define NATIVE_FUNCTIONS_MAX 10000

struct native {
	struct patterns patterns;
	const struct process *process;
	struct pacer *pacer; /* for searches of symbols; may be NULL */
	size_t functions;    /* that patterns named and that can be traced */
	size_t left_out;     /* that cannot */
	char obstacle[512];  /* the latest of those, and why */
	bool has_cuda;

	ARRAY(struct native_plan) pending;
	struct native_calls calls;
};

int native__init(struct native *native, const struct execprof_options *options,
		 const struct process *process, struct collector *collector,
		 struct execprof_error *error);
/* Announces the libraries that patterns name by path, which can be probed before they are loaded.
 */
void native__expect_libraries(struct native *native, struct modules *modules);
void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules);
/*
 * Attaches to the files offered since last time. Once tracing has begun they may have run before
 * that: `absent_ns` is then when they were last known not to be loaded, and otherwise 0.
 */
int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns,
		   struct execprof_error *error);
void native__free(struct native *native);
