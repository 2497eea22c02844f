/* Tries what tracing needs, one thing at a time. It places no probe in any process but our own. */
#pragma once

#include "execprof.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* tracing works, but not all of it, or not as well */
	VERDICT_FAILURE,
};

struct doctor {
	FILE *out;
	bool *failed; /* set by a finding with VERDICT_FAILURE */
};

void doctor__examine_host(const struct doctor *doctor);
void doctor__examine_process(const struct doctor *doctor, pid_t pid);

/* Prints a finding. Unless it is OK, its text is the cause, "; " and the remedy. */
__attribute__((format(printf, 4, 5))) void doctor__say(const struct doctor *doctor,
						       enum verdict verdict, const char *subject,
						       const char *format, ...);
