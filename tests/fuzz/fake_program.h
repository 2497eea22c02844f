/*
 * A traced program that does what the input says, and the events that BPF would send of it.
 *
 * An event's type, size, site and time are BPF's own, and stay sound. All that BPF only copies from
 * the target may be anything.
 */
#pragma once

#include "fake_python.h"
#include "fake_tracer.h"
#include "session/session.h"

/* Addresses in the interpreter's file, just after an instruction that stores, and one that loads.
 */
struct fake_code {
	uint64_t after_store, after_load;
};

struct fake_program {
	struct input *input;
	struct execprof *session;
	struct tracee *tracee; /* the session's, which has no thread */
	struct fake_python *python;
	struct fake_code code;
	size_t thread; /* the one that runs */
	uint16_t image;
	uint8_t after_gap;

	bool introduced[FUNCTIONS];
	bool seen_begin[FAKE_THREADS][FAKE_DEPTH_MAX];
	uint64_t whole_calls[FUNCTIONS];
	bool honest; /* its events so far tell the truth, and all of it */

	struct {
		uint32_t sites[FAKE_DEPTH_MAX]; /* of the entries */
		size_t depth;
	} native[FAKE_THREADS];
};

typedef void fake_step_fn(struct fake_program *program);

/* The head of the running thread's next event. */
struct event fake_program__head(struct fake_program *program, enum event_type type);

/* fake_program_python.c. The last two send an event with a false word in it. */
void fake_program__call(struct fake_program *program, enum fake_function function);
fake_step_fn fake_program__call_any, fake_program__return, fake_program__request;
fake_step_fn fake_program__false_step, fake_program__false_code;

/* fake_program_native.c */
fake_step_fn fake_program__native_call, fake_program__native_return, fake_program__native_stray;
fake_step_fn fake_program__halide_hook, fake_program__halide_profile;
fake_step_fn fake_program__cuda_entry, fake_program__cuda_call;
