/*
 * The callables that stand for stages. Presets go by names, but a wrapper may have any: diffusers
 * 0.35 calls its decorator's `wrapper`, and a user may put anything in the place of `vae.decode`.
 * So those are known by identity.
 */
#pragma once

#include "pipeline/layers.h"
#include "pipeline/stages.h"

struct stand_ins {
	struct map all;	   /* by the address of the function or the instance */
	struct map codes;  /* a set */
	bool has_new_code; /* which BPF may have muted */
};

/* What a pipeline or one of its parts has by a rule's name. */
struct stage_method {
	const struct py_runtime *py;
	const struct rule *rule;
	const struct row *row;
	struct receiver owner;
	uint64_t value;
	bool is_own; /* the owner's attribute, and not its class's */
};

/* A function as an event tells it, or an instance with its type in the place of the code. */
struct callable {
	uint64_t address;
	uint64_t code;
	uint64_t innermost; /* see py_event; 0 for an instance */
};

/* `layers` are those of the method's value. */
void stand_ins__add(struct stand_ins *stand_ins, const struct stage_method *method,
		    const struct layers *layers);
/* If the callable stands for a stage, rewrites the call as one of that, and returns true. */
bool stand_ins__identify(const struct stand_ins *stand_ins, struct stages *stages,
			 const struct thread *thread, const struct callable *callable,
			 struct stage_call *call);
void stand_ins__clear(struct stand_ins *stand_ins);
