/* The frames that each thread is in right now. */
#pragma once

#include "base/array.h"
#include "cpython/object.h"

struct py_frame {
	uint32_t tid; /* in the process's own PID namespace */
	uint64_t address;
	uint64_t previous;
	uint64_t code;
	uint64_t function; /* 0 on 3.10 */
	uint64_t globals;
};

#define PY_SAMPLED_THREADS_MAX 1024
#define PY_SAMPLED_FRAMES_MAX 1024

/* A thread's frames, outermost first. The innermost ones may have ended meanwhile. */
struct py_stack {
	ARRAY(struct py_frame) frames;
	uint32_t tid;
	bool whole; /* else it kept changing, or is too deep */
};

/* The stack of one thread. The caller frees the frames. */
void py_stack__read(struct py_stack *stack, const struct py_runtime *py, uint32_t tid);
/* NULL if none of its frames is at that address. */
const struct py_frame *py_stack__find(const struct py_stack *stack, uint64_t frame);
/* Visits each thread's stack, once. */
void py_stacks__for_each(const struct py_runtime *py,
			 void (*visit)(const struct py_stack *stack, void *context), void *context);
/*
 * The same, quickly: each stack is read once, and nothing in it is checked, so some are torn. One
 * that is not whole has its innermost frames. Returns whether it got to the last thread.
 */
bool py_stacks__sample(const struct py_runtime *py,
		       void (*visit)(const struct py_stack *stack, void *context), void *context);
/* Where the interpreter keeps the state of the thread that runs, or 0 if not where it should. */
uint64_t py_stacks__gil_holder(const struct py_runtime *py);
/* The index among a frame's locals of the cell that holds this argument, or -1. */
int py_code__cell_of(const struct py_runtime *py, uint64_t code, int argument);
/* The first argument of the call, as BPF reads it at a call's start; or 0. */
uint64_t py_frame__self(const struct py_runtime *py, const struct py_frame *frame);
