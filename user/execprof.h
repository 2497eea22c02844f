/*
 * libexecprof: times the stages of a running process, which may be the caller's own.
 *
 *	execprof_scope__open()		attach; a thread of the library collects from here on
 *	execprof_scope__snapshot()	the statistics so far, as often as wanted
 *	execprof_snapshot__find()	a row of them
 *	execprof_scope__close()		detach
 *
 * The library never exits, and prints only when asked to. A call that fails returns -1 or NULL and
 * describes the cause and the remedy in `error`. All text that it hands out is printable UTF-8.
 *
 * Structures may gain members at the end, but for execprof_error and execprof_settled. Those that
 * the library hands out belong to their snapshot, and come one by one. The options state their
 * size, and any other size than the library's own is an error.
 *
 * Threads: any may open a scope, take its snapshots and close it, at the same time as others; but
 * nothing may use a scope once its close has begun. A snapshot never changes, so any may read it
 * until it is freed. Of a session's calls, only execprof__snapshot() may overlap, and with itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXECPROF_VERSION "0.1.0"

struct execprof;
struct execprof_scope;
struct execprof_snapshot;

struct execprof_error {
	bool usage; /* the options are wrong, whatever the target */
	char message[1023];
};

/* --- What to trace. A member that is zero has its default. --- */

struct execprof_options {
	size_t size; /* sizeof(struct execprof_options) */
	pid_t pid;   /* to a scope, 0 is the caller */
	/* The file that `pid`, a fork of the caller, will exec after execprof__start(); or NULL. */
	const char *program;
	const char *preset;	   /* "auto" or NULL, "none", a framework, or a file */
	const char *const *py;	   /* MODULE:QUALNAME[=LABEL], up to a NULL */
	const char *const *native; /* [LIB:]SYMBOL[=LABEL], up to a NULL */
	const char *engine;	   /* "auto" or NULL, "uprobe", "watch", "sample" */
	const char *cuda;	   /* "all" or NULL, "waits" */
	bool tensor_ops;	   /* also time the conversion and movement of tensors */
};

/* --- Scopes --- */

/* The last scope to close prints the text report of them all to standard output. */
#define EXECPROF_PRINT_REPORT 1U

/*
 * Every call that begins after this has returned is counted. Scopes nest: one whose options are
 * those of an open scope, or name only the process, shares its probes and counts from its own
 * opening. Options that are NULL are all zeros. They are not needed afterwards.
 */
struct execprof_scope *execprof_scope__open(const struct execprof_options *options,
					    unsigned int flags, struct execprof_error *error);
/* Takes a snapshot of every call that has ended. The caller frees it; it may outlive the scope. */
struct execprof_snapshot *execprof_scope__snapshot(struct execprof_scope *scope,
						   struct execprof_error *error);
/*
 * Closing the last scope detaches. That fails if nothing that was asked for ever turned up, or if a
 * `py` name is still not in its module. The scope is gone either way. Both arguments may be NULL.
 */
int execprof_scope__close(struct execprof_scope *scope, struct execprof_error *error);

/* --- Sessions: the steps of a scope one by one, for a program that lists, starts or awaits --- */

/* Looks at the process and decides what to trace. */
struct execprof *execprof__open(const struct execprof_options *options,
				struct execprof_error *error);
/* Writes what would be traced. */
void execprof__list(struct execprof *session, FILE *out);
/* Every call that begins after this has returned is counted. */
int execprof__start(struct execprof *session, struct execprof_error *error);
/* A descriptor that becomes readable when the target has ended. */
int execprof__exit_fd(const struct execprof *session);
/* Takes a snapshot of every call that has ended. NULL when out of memory. */
struct execprof_snapshot *execprof__snapshot(struct execprof *session);
/* Stops counting; later snapshots are final. Fails if what was asked for never turned up. */
int execprof__stop(struct execprof *session, struct execprof_error *error);
/* Detaches, which takes a moment. */
void execprof__close(struct execprof *session);

/* --- Results. docs/reading-a-report.md defines each number. --- */

enum execprof_table {
	EXECPROF_COMPONENTS,
	EXECPROF_METHODS,
	EXECPROF_CUDA,
	EXECPROF_MODULES,
};

/* How far a row's calls pushed back the end of all work, the GPU's included. */
struct execprof_settled {
	const char *status; /* "exact", "bounded" or "unresolved"; NULL without CUDA */
	uint64_t low_ns;
	uint64_t high_ns;
	uint64_t estimate_ns;
	bool estimated;
	bool unbounded; /* high_ns is only what is known so far, and no bound */
	bool pending;	/* unresolved only until the latest calls are waited for */
};

struct execprof_row {
	const char *name;
	const char *pipeline; /* NULL outside any pipeline call */
	const char *coverage; /* "exact", or a word for what may be missing */
	uint64_t calls;
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t min_ns;
	uint64_t p50_ns;
	uint64_t p99_ns;
	uint64_t max_ns;
	uint64_t cuda_wait_ns;
	uint64_t open_calls;
	uint64_t open_ns;
	uint64_t overhead_ns; /* the part of total_ns that probes added: an estimate */

	uint64_t launches;
	uint64_t bytes_to_device;
	uint64_t bytes_to_host;
	uint64_t bytes_on_device;
	uint64_t bytes_undirected;
	uint64_t allocations;
	uint64_t bytes_allocated;
	const char *bound_by; /* "host", "gpu" or "unknown"; NULL without CUDA */
	struct execprof_settled settled;

	uint64_t suspended_ns; /* of a generator: the part of total_ns between its yields */
	uint64_t sampled_ns;   /* the part of total_ns that is an estimate, for calls not counted */
	uint64_t settled_error_ns; /* of settled.estimate_ns, either way */
};

/* A function that sampling has found on a stack. Its times are estimates. */
struct execprof_function {
	const char *name;   /* qualified */
	const char *module; /* NULL if unknown, like the file */
	const char *file;
	uint32_t line;
	uint64_t samples; /* that had it anywhere on the stack */
	uint64_t total_ns;
	uint64_t self_ns;    /* while it was the innermost */
	uint64_t error_ns;   /* of total_ns, either way, at 95% */
	uint64_t between_ns; /* the part of total_ns at which no request was open */
};

/* A place that waits for the GPU. What is not known is NULL. */
struct execprof_site {
	const char *call;
	const char *function;
	const char *file;
	uint32_t line; /* 0 in native code */
	const char *stage;
	uint64_t calls;
	uint64_t wait_ns;
};

/* Stages whose GPU work no sync sets apart: how often that happened, and their time together. */
struct execprof_group {
	uint64_t count;
	uint64_t total_ns;
};

struct execprof_member {
	const char *name; /* NULL for code outside all rows */
	const char *pipeline;
	uint64_t launches;
};

/*
 * A Halide pipeline, or one of its Funcs. With the target feature `profile` these are Halide's own
 * figures. Without it, only an ahead-of-time pipeline has any, from its calls and its heap.
 */
struct execprof_halide {
	const char *pipeline;
	const char *func; /* NULL for the pipeline as a whole */
	uint64_t runs;
	uint64_t time_ns;
	uint64_t num_allocs;
	uint64_t memory_total;
	uint64_t memory_peak;  /* of the runs that are counted here, if has_memory_peak */
	uint64_t stack_peak;   /* likewise, if has_stack_peak */
	double active_threads; /* the average over Halide's samples; 0 without any */
	bool has_memory_peak;
	bool has_stack_peak;
	bool profiled;
	bool partial; /* some allocations could not be attributed, and are left out */
};

/* A call in progress. */
struct execprof_call {
	const char *name;
	uint32_t tid; /* in the target's own PID namespace */
	uint32_t depth;
	uint64_t age_ns;
	bool older; /* the call began before tracing did */
};

struct execprof_overview {
	pid_t pid;
	const char *command;
	const char *python; /* the version, or NULL */
	const char *engine;
	uint64_t duration_ns;
	uint64_t total_ns;
	uint64_t ops_ns;
	double framework_tax; /* negative where there is none to give */
	uint64_t lost_events;
	uint64_t incomplete_calls;
	uint64_t probe_hits;
	uint64_t overhead_ns; /* an estimate */
	bool launch_blocking; /* it runs with CUDA_LAUNCH_BLOCKING=1 */
	uint64_t lost_calls;  /* that went with the lost events */
	const char *coverage; /* the worst of the rows that total_ns and the tax rest on */
	uint64_t samples;     /* of stacks, over all threads */
	uint64_t sampled_ns;  /* the time that those stand for */
};

const struct execprof_overview *execprof_snapshot__overview(const struct execprof_snapshot *s);
/* Finds a row, or returns NULL. With no pipeline, finds the first of that name in the table. */
const struct execprof_row *execprof_snapshot__find(const struct execprof_snapshot *s,
						   enum execprof_table table, const char *name,
						   const char *pipeline);
/*
 * The row of a pipeline's requests, or of the calls of an ahead-of-time Halide pipeline. NULL
 * before any call.
 */
const struct execprof_row *execprof_snapshot__pipeline(const struct execprof_snapshot *s,
						       const char *name);
/* A Halide pipeline, whether compiled ahead of time or by the JIT; or NULL. */
const struct execprof_halide *execprof_snapshot__halide_pipeline(const struct execprof_snapshot *s,
								 const char *name);
/*
 * A Func of a profiled pipeline, or NULL. "blur" also finds "blur$1". Of several, it gives the one
 * with the most time. `pipeline` may be NULL.
 */
const struct execprof_halide *execprof_snapshot__halide_func(const struct execprof_snapshot *s,
							     const char *name,
							     const char *pipeline);
/*
 * These return NULL past the last item. Rows come by total, or under CUDA by settled time; calls by
 * thread and depth; functions by self time; sites and groups by time; a group's members by
 * launches; and each Halide pipeline before its Funcs.
 */
const struct execprof_row *execprof_snapshot__row(const struct execprof_snapshot *s,
						  enum execprof_table table, size_t index);
const struct execprof_function *execprof_snapshot__function(const struct execprof_snapshot *s,
							    size_t index);
const struct execprof_call *execprof_snapshot__running(const struct execprof_snapshot *s,
						       size_t index);
const struct execprof_site *execprof_snapshot__site(const struct execprof_snapshot *s,
						    size_t index);
const struct execprof_group *execprof_snapshot__group(const struct execprof_snapshot *s,
						      size_t index);
const struct execprof_member *execprof_snapshot__member(const struct execprof_snapshot *s,
							size_t group, size_t index);
const struct execprof_halide *execprof_snapshot__halide(const struct execprof_snapshot *s,
							size_t index);
const char *execprof_snapshot__note(const struct execprof_snapshot *s, size_t index);
void execprof_snapshot__free(struct execprof_snapshot *s);

enum execprof_format {
	EXECPROF_TEXT,
	EXECPROF_JSON,
	EXECPROF_CSV,
	EXECPROF_HTML,
	EXECPROF_FOLDED,
};

enum execprof_unit {
	EXECPROF_MS,
	EXECPROF_US,
	EXECPROF_S,
	EXECPROF_CYCLES, /* of the time-stamp counter */
};

/* Writes the report and flushes it. On failure, returns -1 and sets errno. */
int execprof_snapshot__write(const struct execprof_snapshot *s, enum execprof_format format,
			     enum execprof_unit unit, FILE *out);
/* Returns the report as a string, for free(). NULL when out of memory. */
char *execprof_snapshot__format(const struct execprof_snapshot *s, enum execprof_format format,
				enum execprof_unit unit);

#ifdef __cplusplus
}
#endif
