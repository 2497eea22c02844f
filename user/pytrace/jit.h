/*
 * The rows that CPython's JIT can affect. Compiled code runs none of the interpreter's handlers, so
 * it hides the frames that it begins and ends. But it calls an instance through slot_tp_call() as
 * any other code does, and it keeps the thread's chain of frames, which the sampler reads.
 */
#pragma once

#include "pytrace/py_calls.h"

/* Marks the rows that depend on seeing frames. */
void py_jit__mark_rows(struct py_calls *calls);
