/*
 * Samples the threads' stacks from outside, into the collector's profile. The target pays nothing.
 *
 * A sample stands for the wall time since the one before, so a function that sleeps or waits for
 * the GIL counts as one that computes does. What is left out is threads with nothing to do. One
 * that stays in the same functions has its samples held back until that is clear. They count if it
 * is in a traced call, uses the processor, or moves on within a second; and never if it is in one
 * of the standard library's waits.
 */
#pragma once

#include "collect/collector.h"
#include "cpython/stacks.h"
#include "presets/presets.h"

/* One thread at one moment. */
struct sample {
	const struct py_stack *stack;
	const struct rule *const *rules; /* for each frame, by its function's name; or NULL */
	uint64_t read_ns;		 /* before the stack was read */
	uint64_t ns;			 /* the time that it stands for */
};

/* Set the first three members, and zero the rest. */
struct sampler {
	struct collector *collector;
	const struct py_runtime *py;
	const struct presets *presets; /* or NULL */

	struct map codes;			    /* what is known of each, by address */
	struct map threads;			    /* by id */
	ARRAY(struct profile_function *) functions; /* of the stack at hand, like the next */
	ARRAY(const struct rule *) rules;
	uint64_t latest_ns;
	uint64_t due_ns;
	uint64_t interval_ns;
	uint64_t random;
};

/*
 * Takes a sample of each thread if one is due, and shows it to `visit` too. Samples are `slowdown`
 * times rarer than they could be.
 */
void sampler__tend(struct sampler *sampler, unsigned int slowdown,
		   void (*visit)(const struct sample *sample, void *context), void *context);
/* Forgets all that was read from the process. */
void sampler__clear(struct sampler *sampler);
