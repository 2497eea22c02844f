/* Calls that are found on a stack, rather than told of by an event. */
#pragma once

#include "pytrace/py_calls.h"

/* A frame that was found running. Its entry is under way since it was read. */
struct py_found {
	struct py_entry entry;
	struct py_code_use use;
	char qualname[PY_QUALNAME_MAX];
};

/*
 * Opens spans for the calls that are under way. Do this once the probes work and before handling
 * their first event: the events then correct whatever changed while the stacks were being read.
 */
void py_found__seed(struct py_calls *calls);
/* Reads a frame that was found on a stack. False if it is a module's or a class body's. */
bool py_found__read(struct py_calls *calls, const struct py_frame *frame, struct py_found *found);
/* Works out what the frame's call is to the presets, without opening a span. */
void py_found__classify(struct py_calls *calls, const struct thread *thread,
			const struct py_found *found, struct py_call *seen);
void py_found__open(struct py_calls *calls, struct thread *thread, struct py_found *found);
