/* Writes a timeline in the Trace Event Format, which Perfetto opens. */
#pragma once

#include "collect/call_log.h"

#define TRACE_MIB_MAX 256 /* the timeline ends here; viewers cannot open much more */

struct trace;

/* `file` is empty, and stays the caller's. NULL, with errno, on failure. */
struct trace *trace__open(FILE *file);
/* Adds a process's call log, from any thread. Its rows must last until trace__close(). */
struct call_log *trace__add(struct trace *trace, uint32_t pid, const char *command);
/* Waits until all that is in the call logs has been written; for a pipe, two seconds at most. */
void trace__catch_up(const struct trace *trace);
/* Whether the timeline has reached TRACE_MIB_MAX. */
bool trace__is_full(const struct trace *trace);
/* Writes the rest. Returns -1, with errno, if any write has failed; none was tried after that. */
int trace__close(struct trace *trace);
