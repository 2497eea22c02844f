/* Names the thread that has held the GIL while another waited, and the function that it was in. */
#pragma once

#include "collect/collector.h"
#include "cpython/object.h"
#include "protocol.h"

/* Set `py`, and zero the rest. */
struct gil_holders {
	const struct py_runtime *py;
	struct map texts; /* the collector's, by gil_holder */
	struct map names; /* of threads, by the interpreter's id */
	uint64_t threads; /* threading._active, or 0 */
	uint64_t stamp;	  /* of that, when the names were read */
	uint64_t paid_ns; /* the time by which the effort so far is within its share */
	uint64_t due_ns;
};

/* Reads the names of new threads, which may have ended by the time that a wait is reported. */
void gil_holders__tend(struct gil_holders *holders);
/* Notes against the thread's request that it has waited so long for this holder. */
void gil_holders__blame(struct gil_holders *holders, struct collector *collector,
			struct thread *thread, const struct gil_holder *holder, uint64_t ns);
void gil_holders__clear(struct gil_holders *holders);
