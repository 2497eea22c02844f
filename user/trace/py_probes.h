/* The probes of the uprobe engine: where they go in one interpreter. */
#pragma once

#include "attach/tracer.h"
#include "cpython/interpreter.h"

#define PY_GROUP_PROBES_MAX 128

/* In the order of attaching: by the time a call's start can be seen, so can its end. */
enum py_probe_group {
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

/* For tracer__detach(). */
enum py_batch {
	PY_BATCH_LASTING,
	PY_BATCH_RAISES, /* watchpoints can stand in for these, but then time some calls too long */
	PY_BATCH_CALLS,	 /* watchpoints can stand in for these */
};

#define PY_ALL_BATCHES (~0U)

struct py_probes {
	struct py_probe_list {
		struct probe items[PY_GROUP_PROBES_MAX];
		size_t count;
	} groups[PY_PROBE_GROUPS];
	struct binary *binary;
	struct placement placement;
	bool watch_misses_raises; /* on 3.11 a traceback takes a frame's reference to its code */
};

/* With `generators`, for their calls too. `binary` must outlive the probes. */
int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     struct binary *binary, bool generators, struct execprof_error *error);
/* Attaches those whose batch is among the bits of `batches`. */
int py_probes__attach(const struct py_probes *probes, struct tracer *tracer, unsigned int batches,
		      struct execprof_error *error);
