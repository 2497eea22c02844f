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
	bool has_driver;     /* CUDA's is mapped, or linked to the program */
	bool probes_runtime; /* in NATIVE_BATCH_RUNTIME */

	ARRAY(struct native_plan) pending;
	struct native_calls calls;
};

int native__init(struct native *native, const struct execprof_options *options,
		 const struct py_runtime *py, struct collector *collector,
		 struct execprof_error *error);
/*
 * Announces libraries that can be probed before they are loaded: those that patterns name by path,
 * and the CUDA driver that a `program` yet to start would get.
 */
void native__expect_libraries(struct native *native, struct modules *modules, const char *program);
void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules);
/*
 * Attaches to the files offered since last time. Once tracing has begun they may have run before
 * that: `absent_ns` is then when they were last known not to be loaded, and otherwise 0.
 */
int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns,
		   struct execprof_error *error);
/* Stops probing CUDA's runtime once the driver sees its calls. Events must be read up to now. */
void native__tend(struct native *native, struct tracer *tracer, uint64_t now_ns);
void native__free(struct native *native);
