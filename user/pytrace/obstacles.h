/* What keeps watchpoints from seeing all that must be seen. Each is the end of a sentence. */
#pragma once

#include "pytrace/py_calls.h"
#include "pytrace/py_probes.h"

/* The obstacle as things stand, or NULL if there is none. */
const char *obstacles__find(const struct py_calls *calls, const struct py_probes *probes);
/* The obstacle that a watchpoint's negative errno stands for. */
const char *obstacles__of_failure(int status);
/* Whether watchpoints work at all, for this interpreter on this host. */
bool obstacles__allow_watchpoints(const struct py_calls *calls);
/* How many of a thread's registers are for code objects: a pipeline's slot takes one. */
size_t obstacles__code_registers(const struct py_calls *calls);
