/*
 * The interface to a native runtime: a library whose functions we know without being told.
 *
 * A runtime is one folder in runtimes/, which defines a runtime_ops, and one line in
 * session/tracee.c. Each traced process has its own instance. The instance is shown every symbol
 * of every file, and asks for probes on those that it knows (search.h, plan.h). Their hits come
 * back to its hooks (calls.h). To keep statistics of its own and add them to reports, it registers
 * an observer with the collector (collect/observer.h).
 */
#pragma once

#include "attach/tracer.h"
#include "base/clock.h"
#include "collect/collector.h"
#include "presets/presets.h"
#include "target/environment.h"
#include "target/symbols.h"

struct native_hit;
struct native_plan;
struct search;

struct native_config {
	const struct runtime_ops *const *runtimes; /* all that there are, up to a NULL */
	const struct execprof_options *options;
	const struct presets *presets;
	struct process *process;
	const struct py_runtime *py; /* the interpreter, which need not have been found */
	struct collector *collector;
};

/* The first member of each instance. The rest of the instance starts out zeroed. */
struct runtime {
	const struct runtime_ops *ops;
	struct runtime *next;
	struct process *process;
	struct collector *collector;

	/* Set by the instance. */
	bool found;		/* the process has this runtime */
	const char *later_rows; /* for --list: the rows that are named only as they run; or NULL */
};

enum native_gap {
	NATIVE_GAP_UNATTACHED, /* the probes were not in place */
	NATIVE_GAP_LOST,       /* events were lost */
};

/* Each function may be NULL. `self` is the instance. */
struct runtime_ops {
	const char *name;  /* by which a preset file asks for it; NULL if it is always traced */
	const char *title; /* as people write it */
	size_t size;	   /* of an instance */
	enum tracer_program program; /* the BPF program for sites that have a `reading` */

	int (*init)(void *self, const struct native_config *config, struct execprof_error *error);
	void (*free)(void *self);

	/* A new file will be searched. Returns whether a library's hidden symbols are needed. */
	bool (*begin_search)(void *self, const struct modules *modules);
	/* Returns whether the symbol is an API's entry point; see native_plan__add_function(). */
	bool (*visit)(void *self, struct search *search, const struct symbol *symbol);
	void (*end_search)(void *self, struct search *search);
	/* A file is mapped, or is expected to be. It has been searched. */
	void (*offer)(void *self, const struct module *module);
	/* All files have been offered. With `awaits_exec`, the process is still a fork of ours. */
	void (*end_scan)(void *self, const struct environment *environment, bool awaits_exec);

	/* For a plan with sites of this runtime. May set its batch, or return false to drop it. */
	bool (*before_attach)(void *self, struct native_plan *plan, struct tracer *tracer,
			      uint64_t absent_ns);
	void (*after_attach)(void *self, struct tracer *tracer);

	/* A call begins at one of the runtime's NATIVE_ENTER sites. Returns false to ignore it. */
	bool (*enter)(void *self, const struct native_hit *hit);
	/* Such a call returns, and its span is about to end. Only for a LABEL_DEVICE. */
	void (*leave)(void *self, const struct native_hit *hit);
	/* The thread's calls with keys below `limit` are over, whether or not they had spans. */
	void (*unwind)(void *self, struct thread *thread, uint64_t limit);
	/* An event of a type above EVENT_NATIVE has come, which may be another runtime's. */
	void (*handle)(void *self, const struct event *event);
	/* Calls between these two times may have gone unseen. */
	void (*gap)(void *self, enum native_gap gap, uint64_t from_ns, uint64_t until_ns);
	void (*exec)(void *self, uint64_t now_ns);

	/* Called every few milliseconds, once events have been read up to `now_ns`. */
	void (*poll)(void *self, struct tracer *tracer, uint64_t now_ns);
	/* Reads what no event brings, because a snapshot or the end of tracing is next. */
	void (*catch_up)(void *self);
};

#define runtimes__for_each(name, first)                                                            \
	for (struct runtime * (name) = (first); (name); (name) = (name)->next)

#define runtimes__notify(first, op, ...)                                                           \
	runtimes__for_each(each_, first)                                                           \
		if (each_->ops->op)                                                                \
	each_->ops->op(each_, ##__VA_ARGS__)
