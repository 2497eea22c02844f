/* The watchpoints on code objects, which every thread has. */
#pragma once

#include "attach/tracer.h"
#include "attach/watchpoints.h"
#include "cpython/object.h"

struct registers {
	struct tracer *tracer;
	const struct py_runtime *py;
	struct watch_register {
		struct shared_watchpoint watchpoint;
		uint64_t code; /* 0 if free */
		bool wakes;    /* the start of each call wakes us */
		uint64_t armed_ns;
		uint64_t covered_ns; /* since when its calls have been seen, by any means */
		uint64_t hits;	     /* as of the latest registers__find_busy() */
		uint64_t debt_ns;
	} items[WATCH_REGISTERS];
	uint64_t closed_hits; /* by the kernel's count */
};

/* The register that watches this code, or NULL. */
const struct watch_register *registers__find(const struct registers *registers, uint64_t code);
/* How many are in use. */
size_t registers__count(const struct registers *registers);
/*
 * Takes a free one. The code's calls have been seen since `covered_ns`, or with UINT64_MAX have not
 * been. Returns 0 or a negative errno.
 */
int registers__assign(struct registers *registers, uint64_t code, bool wakes, uint64_t covered_ns);
void registers__release(struct registers *registers, uint64_t code);
void registers__release_all(struct registers *registers);
/*
 * A code object whose hits have for some time cost more than `share` of the time; or 0.
 * `elapsed_ns` is the time since the last call.
 */
uint64_t registers__find_busy(struct registers *registers, uint64_t elapsed_ns, double share);
/* A watched code object that has been freed, or 0. */
uint64_t registers__find_freed(const struct registers *registers);
