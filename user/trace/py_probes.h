/* The probes of the uprobe engine: where they go in one interpreter. */
#pragma once

#include "attach/tracer.h"
#include "cpython/interpreter.h"

#define PY_HANDLER_PROBES_MAX 24

struct py_probes {
	struct probe code_freed;
	struct probe traceback; /* at address 0 if the interpreter has it inlined */
	struct probe handlers[PY_HANDLER_PROBES_MAX];
	size_t handler_count;
};

int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     const struct binary *binary, struct execprof_error *error);
int py_probes__attach(const struct py_probes *probes, const struct binary *binary,
		      struct tracer *tracer, struct execprof_error *error);
