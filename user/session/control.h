/* What the command does with a session beyond execprof.h. None of this is a public interface. */
#pragma once

#include "collect/period.h"
#include "snapshot/snapshot.h"

/* These three come before execprof__start(). */

/* Leaves so many requests out of the statistics. */
void session__skip(struct execprof *session, uint64_t requests);
/* The text must last as long as the session. */
void session__set_note(struct execprof *session, const char *note);
/* Streams a timeline to the empty file. Returns -1, with errno, on failure. */
int session__begin_timeline(struct execprof *session, FILE *file);

/* After execprof__stop(). Returns -1, with errno, if the timeline could not all be written. */
int session__end_timeline(struct execprof *session);
/* Starts the statistics afresh. */
void session__reset(struct execprof *session);
/* execprof__snapshot(), of a period. */
struct execprof_snapshot *session__snapshot(struct execprof *session, struct period period);
