/* Tracing native code: the functions that patterns name, and those of the runtimes. */
#pragma once

#include "native/search.h"

struct native;
struct native_calls;

/* Has an instance of each runtime that a preset in force names, or that needs no preset. */
struct native *native__new(const struct native_config *config, struct execprof_error *error);
/* The collector must be freed first, since it still calls the runtimes' observers. */
void native__free(struct native *native);

/* Announces the libraries that patterns name by path, to be probed before they are loaded. */
void native__expect_libraries(struct native *native, struct modules *modules);
/* Plans the probes for a file. */
void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules);
/*
 * Attaches to the files offered since last time. Once tracing has begun they may have run before
 * that: `absent_ns` is then when they were last known not to be loaded, and otherwise 0. Their
 * rows are marked, and a note names each file unless the whole process `is_new`.
 */
int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns, bool is_new,
		   struct execprof_error *error);

void native__handle(struct native *native, const struct event *event);
/* Tells the runtimes that calls between these two times may have gone unseen. */
void native__report_gap(struct native *native, enum native_gap gap, uint64_t from_ns,
			uint64_t until_ns);

/* The first in the list, for runtimes__for_each() and runtimes__notify(). */
struct runtime *native__runtimes(const struct native *native);
/* The instance of this runtime, or NULL if the preset leaves it out. */
void *native__runtime(const struct native *native, const struct runtime_ops *ops);
/* The title of the first runtime with a preset of its own that the process has, or NULL. */
const char *native__framework(const struct native *native);
bool native__has_probes(const struct native *native);
const struct native_findings *native__findings(const struct native *native);
const struct patterns *native__patterns(const struct native *native);
struct native_calls *native__calls(struct native *native);
