/* Tries what tracing needs, one thing at a time. It places no probe in any process but our own. */
#pragma once

#include "execprof.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* tracing works, but not all of it, or not as well */
	VERDICT_FAILURE,
};

/* Is told each finding. Unless it is OK, the text has the cause and the remedy. */
struct doctor {
	void (*tell)(enum verdict verdict, const char *subject, const char *text, void *context);
	void *context;
};

void doctor__examine_host(const struct doctor *doctor);
void doctor__examine_process(const struct doctor *doctor, pid_t pid);

/* For the two above. */
__attribute__((format(printf, 4, 5))) void doctor__say(const struct doctor *doctor,
						       enum verdict verdict, const char *subject,
						       const char *format, ...);
