/* Errors travel up to the caller of the library, which prints them. All return -1. */
#pragma once

#include "execprof.h"

__attribute__((format(printf, 2, 3))) int error__set(struct execprof_error *error,
						     const char *format, ...);
__attribute__((format(printf, 2, 3))) int error__usage(struct execprof_error *error,
						       const char *format, ...);
int error__no_memory(struct execprof_error *error);
/* After a failure to open a file descriptor. */
int error__no_descriptor(struct execprof_error *error);
