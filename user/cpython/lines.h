/* Where in its source an instruction is. */
#pragma once

#include "cpython/object.h"

bool py_code__file(const struct py_runtime *py, uint64_t code, char *out, size_t size);
/* The line of the instruction with that index; 0 if it has none, or the table is unreadable. */
uint32_t py_code__line(const struct py_runtime *py, uint64_t code, int32_t position);
/* The last line that has an instruction, or 0. */
uint32_t py_code__last_line(const struct py_runtime *py, uint64_t code);
/* Tells the code from another code object that had its address: see PY_CODE_STAMP. */
uint32_t py_code__stamp(const struct py_runtime *py, uint64_t code);
