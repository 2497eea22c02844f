/* Turns the steps of Python frames into spans, where a pattern or a preset wants them. */
#pragma once

#include "attach/tracer.h"
#include "cpython/stacks.h"
#include "python/compiler.h"
#include "python/py_codes.h"
#include "python/stages.h"

/* The start of a call, or a call that is under way. See py_event. */
struct py_entry {
	uint64_t frame;
	uint64_t place;
	uint64_t callees_place;
	uint64_t code;
	uint64_t begin_ns;
	bool underway;
	bool found; /* on a stack, rather than told of by an event */
	struct receiver self;
	char alias[PY_ALIAS_MAX];
};

/* What the preset makes of it. */
struct py_sighting {
	struct py_entry entry;
	const struct rule *rule; /* or NULL */
	bool on_pipeline;
	bool direct;	   /* a pipeline's own code made the call */
	struct span stage; /* without a label unless the call is a stage, or a request */
};

/* A frame that was found running. Its entry is under way since it was read. */
struct py_found {
	struct py_entry entry;
	struct py_code_use use;
	char qualname[PY_QUALNAME_MAX];
};

struct py_calls {
	struct collector *collector;
	struct tracer *tracer;
	struct py_codes codes;
	struct stages *stages; /* NULL without a preset */
	struct compiler *compiler;
	/* May be NULL. It is told of each call once its spans are open. */
	void (*observe)(struct thread *thread, const struct py_sighting *sighting, void *context);
	void *observer;

	struct py_event previous;
};

/*
 * Opens spans for the calls that are under way. Do this once the probes work and before handling
 * their first event: the events then correct whatever changed while the stacks were being read.
 */
void py_calls__seed(struct py_calls *calls);
/* Has the probes report the direct callees of requests whose start they did not see. */
void py_calls__expect_callees(struct py_calls *calls, const struct thread *thread);
/* False if it is not a function's. */
bool py_calls__read_frame(struct py_calls *calls, const struct py_frame *frame,
			  struct py_found *found);
/* What it would be if its spans were opened now. */
void py_calls__sight_found(struct py_calls *calls, const struct thread *thread,
			   const struct py_found *found, struct py_sighting *sighting);
void py_calls__open_found(struct py_calls *calls, struct thread *thread, struct py_found *found);
void py_calls__handle(struct py_calls *calls, const struct event *head, size_t size);
