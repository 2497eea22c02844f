/* Tracing native code: the functions that patterns name, CUDA's, ExecuTorch's and Halide's. */
#pragma once

#include "base/pacer.h"
#include "runtimes/executorch/executorch.h"
#include "runtimes/halide/halide.h"
#include "native/plan.h"
#include "presets/presets.h"

#define NATIVE_FUNCTIONS_MAX 10000

enum runtime {
	RUNTIME_EXECUTORCH,
	RUNTIME_HALIDE,
	RUNTIMES,
};

extern const char *const runtime_titles[RUNTIMES];

struct native_plans {
	struct native_plan *items;
	size_t count;
	size_t capacity;
};

struct native {
	struct patterns patterns;
	const struct process *process;
	struct pacer *pacer; /* for searches of symbols; may be NULL */
	size_t functions;    /* of patterns and runtimes, that can be traced */
	size_t left_out;     /* that cannot */
	char obstacle[512];  /* the latest of those, and why */
	char stripped[512];  /* what to do if the program is; or empty */

	bool wants[RUNTIMES];
	bool has[RUNTIMES];
	const char *awaited; /* the title of the one that the user has asked for, or NULL */
	struct executorch executorch;
	struct halide halide;

	bool has_cuda;
	bool has_driver;       /* CUDA's is mapped, or linked to the program */
	bool expects_driver;   /* it is probed already, should it be loaded */
	struct binary *driver; /* either one, or NULL */
	bool is_newborn;       /* the process: what ran unseen needs no note of its own */
	bool probes_runtime;   /* in NATIVE_BATCH_RUNTIME */

	struct native_plans pending;
	struct native_plans unwinders; /* which wait until there is a function to trace */
	struct native_calls calls;
};

int native__init(struct native *native, const struct execprof_options *options,
		 const struct presets *presets, const struct py_runtime *py,
		 struct collector *collector, struct execprof_error *error);
/* Opens the library that a pattern names by its path, if it does; or returns -1. */
int native__open_library(const struct native *native, const struct pattern *pattern);
/* Announces the libraries that patterns name by path, to be probed before they are loaded. */
void native__expect_libraries(struct native *native, struct modules *modules);
void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules);
/*
 * Attaches to the files offered since last time. Once tracing has begun they may have run before
 * that: `absent_ns` is then when they were last known not to be loaded, and otherwise 0.
 */
int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns,
		   struct execprof_error *error);
void native__handle(struct native *native, const struct event *event);
/* Reads what no event brings. Unless `at_once`, only when that is due. */
void native__look(struct native *native, uint64_t now_ns, bool at_once);
void native__free(struct native *native);

/* cuda_libraries.c. Announces the driver that the process would get if it asked for one. */
void native__expect_driver(struct native *native, struct modules *modules, struct binary *driver);
/* The GPU may have been given work unseen since `absent_ns`. */
void native__note_cuda_gap(struct native *native, uint64_t absent_ns);
/* Stops probing the runtime once the driver sees its calls. Events must be read up to `now_ns`. */
void native__retire_runtime(struct native *native, struct tracer *tracer, uint64_t now_ns);
