/* What an ELF file says about the CPython in it. It works on stripped files, and runs nothing. */
#pragma once

#include "cpython/layout.h"
#include "execprof.h"
#include "target/symbols.h"

/* The static objects that we go by. */
struct py_statics {
	uint64_t runtime;
	uint64_t code_type;
	uint64_t function_type;
};

#define PY_GENERATOR_ENDS 3

struct py_interpreter {
	struct py_layout layout;
	char version[16];
	/* Addresses in the file. */
	struct py_statics statics;
	uint64_t evaluate;
	uint64_t traceback_here;
	uint64_t version_number; /* from 3.11 */
	uint64_t new_in_3_10;
	uint64_t generator_type, coroutine_type;
	uint64_t code_dealloc;
	uint64_t slot_call; /* slot_tp_call() and slot_tp_setattro(); 0 if not found */
	uint64_t slot_setattro;
	uint64_t generator_ends[PY_GENERATOR_ENDS]; /* the destructor, and close() of each kind */
	uint64_t handlers[256];			    /* by opcode; from 3.11 */
};

enum py_finding {
	PY_ABSENT,
	PY_FOUND,
	PY_REFUSED, /* it is a CPython, but `why` says that we cannot trace it */
};

/*
 * A program that embeds Python need not export it, so its own file is searched by SYMBOLS_ALL. If
 * it links libpython instead, the linker may have moved some statics into it: where the finding is
 * PY_ABSENT, `statics` has those, and 0 for the others.
 */
enum py_finding py_interpreter__find(struct py_interpreter *interpreter,
				     const struct binary *binary, enum symbol_scope scope,
				     struct execprof_error *why);
