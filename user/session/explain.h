/* Says why there is nothing to trace or to show. No table is ever empty without a reason. */
#pragma once

#include "session/session.h"

/* Why the process has nothing to trace. Returns -1. */
int session__explain_nothing(struct execprof *session, struct execprof_error *error);

/* The next three judge all of the sessions as one. A session may be listed twice. */

/* With `follows`, what is missing may yet come, and only what can never work is an error. */
int sessions__check_plan(struct sessions sessions, bool follows, struct execprof_error *error);
/* Adds notes on what none has found, and returns the snapshot; or frees it when out of memory. */
struct execprof_snapshot *sessions__explain_absence(struct sessions sessions,
						    struct execprof_snapshot *snapshot);
int sessions__check_outcome(struct sessions sessions, struct execprof_error *error);
