/*
 * A timeline in the Trace Event Format, which Perfetto opens. A thread of its own streams the
 * call logs to the file, so that a slow disk never holds up the collector. After each write the
 * file is a whole JSON document, however the tracer may end.
 */
#pragma once

#include "collect/call_log.h"

#define TRACE_MIB_MAX 256 /* at which it ends, whole; viewers cannot open much more */

struct trace;

/* `file` is empty, and stays the caller's. NULL, with errno, on failure. */
struct trace *trace__open(FILE *file);
/* A process's own. The rows that it names must last until trace__close(). Any thread may ask. */
struct call_log *trace__add(struct trace *trace, uint32_t pid, const char *command);
/* Waits until all that is in the call logs has been written; for a pipe, two seconds at most. */
void trace__catch_up(const struct trace *trace);
/* Whether it has ended at its limit. */
bool trace__is_full(const struct trace *trace);
/* Writes the rest. Returns -1, with errno, if any write has failed; none was tried after that. */
int trace__close(struct trace *trace);
