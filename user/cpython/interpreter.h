/* What an ELF file says about the CPython in it. It works on stripped files, and runs nothing. */
#pragma once

#include "cpython/layout.h"
#include "execprof.h"
#include "target/binary.h"

struct py_interpreter {
	const struct py_layout *layout;
	char version[16];
	/* Addresses in the file. */
	uint64_t runtime;
	uint64_t code_type;
	uint64_t function_type;
	uint64_t traceback_here;
	uint64_t code_dealloc;
	uint64_t handlers[256]; /* by opcode */
};

enum py_finding {
	PY_ABSENT,
	PY_FOUND,
	PY_REFUSED, /* it is a CPython, but `why` says that we cannot trace it */
};

enum py_finding py_interpreter__find(struct py_interpreter *interpreter,
				     const struct binary *binary, struct execprof_error *why);
