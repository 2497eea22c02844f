/* The BPF programs, loaded for one process: their probes, their switches and their ring buffer. */
#pragma once

#include "attach/cost.h"
#include "attach/map_budget.h"
#include "attach/ring.h"
#include "target/process.h"

#define TRACER_BATCHES 6

enum tracer_program {
	TRACER_NATIVE,
	TRACER_NATIVE_RETURN,
	TRACER_EXECUTORCH,
	TRACER_HALIDE,
	TRACER_PY_HANDLER,
	TRACER_PY_TRACEBACK,
	TRACER_PY_CLOSE,
	TRACER_PY_JIT,
	TRACER_PY_CODE_FREED,
	TRACER_PY_EVALUATE,
	TRACER_PY_EVALUATED,
	TRACER_PY_BIND,
	TRACER_INSTANCE_CALL,
	TRACER_INSTANCE_RETURN,
	TRACER_INSTANCE_CHANGE,
	TRACER_WATCH_CODE,
	TRACER_WATCH_SLOT,
	TRACER_THREAD_SWITCHED,
	TRACER_THREAD_SAMPLED,
	TRACER_PROGRAMS,
};

struct tracer;

/* Takes some 100 ms. The first load in a process also measures what probes cost. */
struct tracer *tracer__load(struct map_budget *budget, struct execprof_error *error);
/* Call once. With `await_exec`, what the process does before its next exec is ignored. */
int tracer__aim(struct tracer *tracer, struct process *process, bool await_exec,
		ring_event_fn *on_event, void *context, struct execprof_error *error);
int tracer__attach(struct tracer *tracer, enum tracer_program program, const struct probe_set *set,
		   struct execprof_error *error);
/* Returns at once; the batch's probes go within milliseconds, or on old kernels a second. */
void tracer__detach(struct tracer *tracer, int batch);
/* Clears inherited breakpoints from untraced forks. False while earlier links are still closing. */
bool tracer__sweep(struct tracer *tracer);
/* Has the events say how their threads have waited. Returns 0 or a negative errno. Call it once. */
int tracer__report_waits(struct tracer *tracer);
/* The descriptor of a program, for a watchpoint. */
int tracer__program(const struct tracer *tracer, enum tracer_program program);
/* Probes do nothing until enabled, so that all of them start and stop at one moment. */
void tracer__enable(struct tracer *tracer, bool enabled);
/* For a thread of ours that reads the events, where the process is our own. */
void tracer__ignore_this_thread(struct tracer *tracer);
void tracer__free(struct tracer *tracer);

/* See attach/ring.h for these three. The last one waits. */
int tracer__wakeup_fd(const struct tracer *tracer);
void tracer__drain(struct tracer *tracer, uint64_t until_ns);
void tracer__drain_all(struct tracer *tracer, uint64_t until_ns);
struct losses tracer__losses(const struct tracer *tracer);
/* Whether an event of this subject has been lost; see LOSS_SLOTS. */
bool tracer__has_lost(const struct tracer *tracer, uint32_t subject);
/* The sources of the events that the thread has lost since its latest. */
unsigned int tracer__gap(const struct tracer *tracer, uint32_t tid);
/* The hits of all threads so far. */
struct hit_counts tracer__hit_counts(const struct tracer *tracer);
const struct costs *tracer__costs(const struct tracer *tracer);

/* Memory that the programs read and write as they run. */
struct cuda_signature *tracer__cuda_signatures(const struct tracer *tracer);
struct dump *tracer__dump(const struct tracer *tracer);
/* NULL unless the tracer's budget has a dump. */
const char *tracer__dump_pages(const struct tracer *tracer);
/* Says whether Python's calls are counted by the probes on all of them. */
void tracer__set_probes_calls(struct tracer *tracer, bool are_on);
struct py_shared *tracer__py(const struct tracer *tracer);
void tracer__set_py_verdict(struct tracer *tracer, uint32_t serial, enum py_verdict verdict);
/* What the programs would have noted at the start of a call that is already under way. */
void tracer__expect_callees(struct tracer *tracer, uint64_t place);
void tracer__expect_return(struct tracer *tracer, uint64_t caller, uint64_t frame);
