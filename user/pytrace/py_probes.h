/* The probes for one interpreter, and attaching them. */
#pragma once

#include "attach/tracer.h"
#include "pytrace/py_places.h"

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
