/* Opens spans for Python calls, where a pattern or a preset wants them. */
#pragma once

#include "attach/tracer.h"
#include "cpython/stacks.h"
#include "runtimes/torch/compiler.h"
#include "pytrace/py_codes.h"
#include "pytrace/py_modules.h"
#include "pipeline/replies.h"
#include "pipeline/stage_functions.h"

/* The start of a call, or a call that is under way. See py_event. */
struct py_entry {
	uint64_t frame;
	uint64_t place;
	uint64_t callees_place;
	uint64_t caller; /* the frame, of one that was found; else 0 */
	uint64_t begin_ns;
	bool underway;
	bool found; /* on a stack, rather than told of by an event */
	struct callable function;
	struct receiver self;
	char alias[PY_ALIAS_MAX];
};

/* A call, and what the presets make of it. */
struct py_call {
	struct py_entry entry;
	struct stage_call call; /* its rule may be NULL */
	bool on_pipeline;
	bool direct;	   /* a pipeline's own code made the call */
	struct span stage; /* without a label unless the call is a stage, or a request */
};

struct py_calls {
	struct collector *collector;
	struct tracer *tracer;
	struct compiler *compiler;
	struct stages *stages;	      /* NULL without a preset, like the next */
	const struct rule *call_rule; /* for the call of an instance */
	struct py_codes codes;
	struct py_needs needs;
	struct arguments arguments;
	struct stage_functions functions;
	struct py_modules modules;
	struct replies replies;
	uint64_t instances_ns; /* from when all calls of instances have been seen; or 0 */

	/* For the engine to read. */
	bool has_new_class;   /* a pipeline of a new class is being built; the engine clears this */
	uint64_t frame_calls; /* those that had a span, and that a watchpoint would have to see */
	struct py_need latest; /* what the latest call would need, if it was a method's */

	bool has_lost_stages;
};

/* `stages` may be NULL. `calls` must not move, and takes events once it has a tracer. */
void py_calls__init(struct py_calls *calls, struct collector *collector,
		    const struct py_runtime *py, struct patterns *patterns, struct stages *stages,
		    struct compiler *compiler);
/* Forgets all that was read from the process. */
void py_calls__clear(struct py_calls *calls);

/* Has the probes report the direct callees of requests whose start they did not see. */
void py_calls__expect_callees(struct py_calls *calls, const struct thread *thread);
/* Takes in what has been read of pipelines, and reads again those that have changed. */
void py_calls__refresh(struct py_calls *calls);
/* Like py_calls__refresh(), without waiting for the changes to have taken effect. */
void py_calls__read_stale(struct py_calls *calls);
/* Reads the pipeline of the thread's request again, now. */
void py_calls__reread(struct py_calls *calls, const struct thread *thread);
/* Whether the call of an instance has opened the innermost span, so that its frame needs none. */
bool py_calls__is_in_instance_stage(const struct thread *thread);

/* Given the call's entry, fills in what the presets make of it. */
void py_calls__classify(struct py_calls *calls, const struct thread *thread,
			const struct py_code_use *use, struct py_call *seen);
/* Returns whether such calls should wake user space, so that it reads the pipeline at once. */
bool py_calls__open(struct py_calls *calls, struct thread *thread, const struct py_code_use *use,
		    struct py_call *seen);
/* The need that makes all calls of this stage visible, if they are made as this one was. */
struct py_need py_calls__need_of(const struct py_calls *calls, const struct thread *thread,
				 const struct py_call *seen);

/* --- For calls that other events show --- */

/* `stack_base` is where the call's first frame is, or 0. */
void py_calls__open_stage(struct py_calls *calls, struct thread *thread, struct py_call *seen,
			  uint64_t stack_base);
/*
 * Opens the call of a module, and what the request makes of that: a component, or a step. Returns
 * whether it did; see py_modules__enter().
 */
bool py_calls__open_module(struct py_calls *calls, struct thread *thread, struct module_node *node,
			   struct module_entry entry, bool by_name);
/* The request's own code has been seen to put its callees' frames there. */
void py_calls__observe_place(struct py_calls *calls, struct span *request, uint64_t place);

/* Whether a module or a pipeline that is running at this time, and is not open, was called by name.
 */
static inline bool py_calls__has_seen_all(const struct py_calls *calls, uint64_t time_ns)
{
	return calls->instances_ns && time_ns > calls->instances_ns &&
	       time_ns > calls->collector->origin_ns;
}
