/* The BPF programs, loaded for one process: their probes, their switches and their ring buffer. */
#pragma once

#include "attach/links.h"
#include "target/process.h"

enum tracer_program {
	TRACER_NATIVE,
	TRACER_PY_HANDLER,
	TRACER_PY_TRACEBACK,
	TRACER_PY_CODE_FREED,
	TRACER_PROGRAMS,
};

/* `size` is the record's, which may be less than its structure's. */
typedef void tracer_event_fn(const struct event *event, size_t size, void *context);

struct tracer;

/* With `await_exec`, what the process does before its next exec is ignored. */
struct tracer *tracer__load(const struct process *process, bool await_exec,
			    tracer_event_fn *on_event, void *context, struct execprof_error *error);
int tracer__attach(struct tracer *tracer, enum tracer_program program, const struct probe_set *set,
		   struct execprof_error *error);
/* Probes do nothing until enabled, so that all of them start and stop at one moment. */
void tracer__enable(struct tracer *tracer, bool enabled);
void tracer__free(struct tracer *tracer);

/* Readable when BPF wants its events read at once. Most events do not make it so. */
int tracer__wakeup_fd(const struct tracer *tracer);
/* Hands over the events that happened up to `until_ns`, and maybe a few more. */
void tracer__drain(struct tracer *tracer, uint64_t until_ns);
/* Fills in lost_events, probe_hits and overhead_ns. */
void tracer__health(const struct tracer *tracer, struct execprof_overview *facts);

void tracer__set_py_layout(struct tracer *tracer, const struct py_probe_layout *layout);
void tracer__set_py_verdict(struct tracer *tracer, uint32_t serial, enum py_verdict verdict);
