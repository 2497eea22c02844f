/*
 * The probes for one interpreter: at the places in its machine code that all calls pass.
 *
 * From 3.11 a Python call enters no C function, so the probes go in the handlers of the opcodes
 * that begin and end a call, just after the handler has stored its instruction pointer in the
 * frame. That store also shows which register holds the frame. On 3.10 each call runs in one C
 * function.
 */
#pragma once

#include "arch/arch.h"
#include "attach/tracer.h"
#include "cpython/interpreter.h"

#define PY_GROUP_PROBES_MAX 128

/* In the order of attaching: by the time a call's start can be seen, so can its end. */
enum py_probe_group {
	PY_PROBES_INSTANCE_CHANGE,
	PY_PROBES_INSTANCE_RETURN,
	PY_PROBES_INSTANCE_CALL,
	PY_PROBES_BIND, /* may be empty */
	PY_PROBES_CODE_FREED,
	PY_PROBES_JIT,
	PY_PROBES_CLOSE,
	PY_PROBES_TRACEBACK,
	PY_PROBES_RAISE,
	PY_PROBES_RERAISE,
	PY_PROBES_EVALUATED,
	PY_PROBES_EVALUATE,
	PY_PROBES_HANDLERS,
	PY_PROBE_GROUPS,
};

struct py_probe_list {
	struct probe items[PY_GROUP_PROBES_MAX];
	size_t count;
};

/* For tracer__detach(). */
enum py_batch {
	PY_BATCH_LASTING,
	PY_BATCH_RAISES, /* watchpoints can stand in for these, but then time some calls too long */
	PY_BATCH_CALLS,	 /* those that every call of a function passes */
	PY_BATCH_INSTANCES,
	PY_BATCH_BINDINGS,
};

struct py_probes {
	struct py_probe_list groups[PY_PROBE_GROUPS];
	struct binary *binary;
	struct placement placement;
	bool watch_misses_raises; /* on 3.11 a traceback takes a frame's reference to its code */
};

/* `binary` must outlive the probes. */
int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     struct binary *binary, struct execprof_error *error);
/* Attaches the probes whose batch is among the bits of `batches`. */
int py_probes__attach(const struct py_probes *probes, struct tracer *tracer, unsigned int batches,
		      struct execprof_error *error);
