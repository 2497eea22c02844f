/* The frames that each thread is in right now. */
#pragma once

#include "cpython/object.h"

struct py_frame {
	uint32_t tid; /* in the process's own PID namespace */
	uint64_t address;
	uint64_t code;
	uint64_t function;
	uint64_t globals;
};

/* Visits each thread's frames, outermost first. The innermost ones may have ended meanwhile. */
void py_stacks__for_each(const struct py_runtime *py,
			 void (*visit)(const struct py_frame *frame, void *context), void *context);
/* The first argument of the call, as BPF reads it at a call's start; or 0. */
uint64_t py_frame__self(const struct py_runtime *py, const struct py_frame *frame);
