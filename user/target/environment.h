/* A process's environment as it is now. /proc shows only what it was started with. */
#pragma once

#include "target/modules.h"

/* A zeroed environment has no variables. */
struct environment {
	uint64_t address; /* of the C library's `environ` */
	bool in_program;  /* which then has the only copy that is used */
};

void environment__offer(struct environment *environment, const struct module *module);
/* Whether some entry begins with `entry`, which has the form NAME=VALUE. */
bool environment__has(const struct environment *environment, struct process *process,
		      const char *entry);
