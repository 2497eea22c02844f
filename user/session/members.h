/*
 * The processes that belong to a group, and the monitor: a thread that sees them come and go.
 *
 * No process is ever stopped, so a new one runs for some milliseconds before its probes are in. Its
 * session then marks what could have run, and vouches for the fork or exec. If none has vouched for
 * one, because the process ended or called exec too soon, all rows are marked, if it could matter.
 */
#pragma once

#include "session/session.h"

/* Opens a session for each process of the plan, and finds what there is to trace. */
struct members *members__open(struct shared_context *shared, struct execprof_error *error);
/* The sessions of the processes that were there at the start. The user's own come first. */
struct sessions members__roots(const struct members *members);
int members__start(struct members *members, struct execprof_error *error);
/* Readable once all of the processes have ended. */
int members__exit_fd(const struct members *members);
void members__stop(struct members *members);
/* Once they have stopped. Closes every session. */
void members__close(struct members *members);
