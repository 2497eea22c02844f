/* The watchpoints on code objects, which every thread has. */
#pragma once

#include "attach/tracer.h"
#include "attach/watchpoints.h"
#include "cpython/object.h"

struct registers {
	struct tracer *tracer;
	const struct py_runtime *py;
	size_t count; /* that may be used */

	struct watch_register {
		struct shared_watchpoint watchpoint;
		uint64_t code; /* 0 if free */
		uint64_t since_ns;
		uint64_t hits; /* as of the latest registers__find_busy() */
		uint64_t debt_ns;
	} items[WATCH_REGISTERS];
	uint64_t closed_hits; /* by the kernel's count */
};

/* The register that watches this code, or NULL. */
const struct watch_register *registers__find(const struct registers *registers, uint64_t code);
/* With `wakes`, the start of each call wakes us. Returns 0 or a negative errno. */
int registers__assign(struct registers *registers, size_t index, uint64_t code, bool wakes);
void registers__release(struct registers *registers, size_t index);
/*
 * A code object whose hits have for some time cost more than `share` of the time; or 0.
 * `elapsed_ns` is the time since the last call.
 */
uint64_t registers__find_busy(struct registers *registers, uint64_t elapsed_ns, double share);
/* Whether a watched code object has been freed. */
bool registers__any_freed(const struct registers *registers);
