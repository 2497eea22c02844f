/*
 * The places in an interpreter's machine code that all calls of functions or instances pass.
 *
 * From 3.11 a Python call enters no C function, so the probes go in the handlers of the opcodes
 * that begin and end a call, just after the handler has stored its instruction pointer in the
 * frame. That store also shows which register holds the frame. On 3.10 each call runs in one C
 * function.
 */
#pragma once

#include "arch/arch.h"
#include "attach/links.h"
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

/* Fills `groups`, which must be empty. False if some place cannot be found. */
bool py_places__find(struct decoder *decoder, const struct py_interpreter *interpreter,
		     struct py_probe_list groups[PY_PROBE_GROUPS]);
