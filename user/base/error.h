/* Errors travel up to the caller of the library, which prints them. All return -1. */
#pragma once

#include "execprof.h"

#define error__set(error, ...) error__format(error, false, __VA_ARGS__)
#define error__usage(error, ...) error__format(error, true, __VA_ARGS__)
__attribute__((format(printf, 3, 4))) int error__format(struct execprof_error *error, bool usage,
							const char *format, ...);
int error__no_memory(struct execprof_error *error);
/* After a failure to open a file descriptor. */
int error__no_descriptor(struct execprof_error *error);
