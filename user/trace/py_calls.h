/* Turns the steps of Python frames into spans, for the functions that a pattern or a preset wants.
 */
#pragma once

#include "attach/tracer.h"
#include "cpython/code.h"
#include "presets/pattern.h"
#include "trace/stages.h"

struct py_calls {
	struct collector *collector;
	struct tracer *tracer;
	const struct py_runtime *py;
	struct patterns *patterns;
	struct stages *stages; /* NULL without a preset */

	struct map codes; /* those that matter, by serial */
	struct py_event previous;
	bool late; /* the functions being labelled were defined before the probes worked */
};

/* The label that the first matching pattern gives a function, or NULL. */
struct label *py_calls__label(struct py_calls *calls, const struct py_function_name *name);
/*
 * Opens spans for the calls that are under way. Do this once the probes work and before handling
 * their first event: the events then correct whatever changed while the stacks were being read.
 */
void py_calls__seed(struct py_calls *calls);
void py_calls__handle(struct py_calls *calls, const struct event *head, size_t size);
/* Forgets all code objects. */
void py_calls__clear(struct py_calls *calls);
