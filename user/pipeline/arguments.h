/*
 * The arguments that presets name, for their sizes or to name a row.
 *
 * An argument may be gone by the time that its call's event is handled. So BPF is told where it
 * lies in the frames of each such function, and sends the few words that hold its size just before
 * the call's own event. Of an instance's call it sends the first positional argument, until it is
 * told that the instance's class is of no interest. bpf/arguments.bpf.h is the other side.
 */
#pragma once

#include "collect/size.h"
#include "cpython/object.h"
#include "presets/pattern.h"
#include "protocol.h"

/* Set `py`, and zero the rest. */
struct arguments {
	const struct py_runtime *py;
	struct py_shared *shared; /* NULL until there are probes */
	struct argument_place wanted[ARGUMENT_PLACES];
	struct map kinds; /* how to size the instances of each type */
};

/* What has been sent of one call's argument. */
struct call_argument {
	uint64_t key; /* the call's */
	uint64_t object;
	uint64_t type;
	struct size size;
};

void arguments__attach(struct arguments *arguments, struct py_shared *shared);
/* Asks for the size and the id of an argument of this code's calls, or of each of its items. */
void arguments__want_items(struct arguments *arguments, uint64_t code, const struct argument *spec,
			   const struct argument *id);

/* Asks only for the argument. `spec` may be NULL. */
static inline void arguments__want(struct arguments *arguments, uint64_t code,
				   const struct argument *spec)
{
	arguments__want_items(arguments, code, spec, NULL);
}

/* Says whether the calls of this type's instances should go on sending their first argument. */
void arguments__answer(struct arguments *arguments, uint64_t type, bool is_wanted);
struct call_argument arguments__read(struct arguments *arguments,
				     const struct argument_event *event);
void arguments__clear(struct arguments *arguments);

/* Writes the name of the object's class, or else the end of the path in the spec's attribute. */
bool argument__name(const struct py_runtime *py, const struct argument *spec, uint64_t object,
		    uint64_t type, char *out, size_t size);

/* What BPF compares a name with, for the part of `name` before any dot. NULL matches no name. */
struct name_prefix name_prefix__of(const char *name);
