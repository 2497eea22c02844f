/* Code objects: what a function is called, and where it catches exceptions. */
#pragma once

#include "cpython/object.h"

/* A function's name is where it was defined, which no decorator or import changes. */
struct py_function_name {
	char module[PY_NAME_MAX]; /* empty if its globals have no __name__ */
	char qualname[PY_NAME_MAX];
};

/* On 3.10, turns a plain name into a qualified one, if a search has come across the code. */
void py_code__qualify(const struct py_runtime *py, uint64_t code, struct py_function_name *name);
bool py_code__qualname(const struct py_runtime *py, uint64_t code, struct py_function_name *name);
bool py_code__module(const struct py_runtime *py, uint64_t globals, struct py_function_name *name);
uint32_t py_code__flags(const struct py_runtime *py, uint64_t code);
/* How much of the data stack a call takes; 0 on 3.10. */
uint64_t py_code__frame_size(const struct py_runtime *py, uint64_t code);
/* Whether the first argument is a named parameter, and not the first of *args. */
bool py_code__has_self(const struct py_runtime *py, uint64_t code);
/* Whether the code's reference count goes up for the length of each call. */
bool py_code__counts_calls(const struct py_runtime *py, uint64_t code);
/* Whether a coroutine that goes on at this instruction comes from an await, and not a yield. */
bool py_code__has_awaited(const struct py_runtime *py, uint64_t code, int32_t position);

/* An exception in the `length` code units from `start` goes to `target`. */
struct py_handler {
	uint32_t start, length, target;
	uint32_t depth; /* of the stack there, beneath the exception */
};

/* Copies co_exceptiontable. The caller frees the bytes. */
bool py_code__handlers(const struct py_runtime *py, uint64_t code, struct py_bytes *handlers);
/* Reads the entry at byte `at`, which starts at 0, and moves past it. False at the end. */
bool py_handlers__next(const struct py_bytes *handlers, size_t *at, struct py_handler *handler);
/* Whether an exception at this instruction stays in the frame. */
bool py_handlers__cover(const struct py_bytes *handlers, uint32_t position);
