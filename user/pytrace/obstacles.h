/* What keeps watchpoints from seeing all that must be seen. Each is the end of a sentence. */
#pragma once

#include "pytrace/py_calls.h"
#include "pytrace/py_probes.h"

/* NULL if nothing does, as things stand. */
const char *obstacles__find(const struct py_calls *calls, const struct py_probes *probes);
/* For the negative errno of a watchpoint that could not be set. */
const char *obstacles__of_failure(int status);
/* Whether watchpoints work at all, for this interpreter on this host. */
bool obstacles__allow_watchpoints(const struct py_calls *calls);
/* How many of a thread's registers are for code objects: a pipeline's slot takes one. */
size_t obstacles__code_registers(const struct py_calls *calls);
