/*
 * The functions that stand behind a pipeline's stages, as each reading of the pipeline finds them.
 *
 * Presets go by names, but a wrapper may have any: diffusers 0.35 calls its decorator's `wrapper`,
 * and a user may put anything in the place of `vae.decode`. So those are known by identity. The
 * same reading says which functions need a watchpoint, and gives an idle pipeline its empty rows.
 */
#pragma once

#include "pipeline/arguments.h"
#include "pipeline/module_tree.h"
#include "pipeline/needs.h"
#include "pipeline/stages.h"

/* What the requests of one class of pipeline run. */
struct request_function {
	struct row *row;
	uint64_t code;	  /* of its innermost request function; 0 if unknown */
	uint64_t depth;	  /* of the data stack: from a request's first frame to its callees' */
	bool is_observed; /* that was seen, and not worked out from the decorators */
	uint32_t type_version;
	bool has_slot;	     /* its preset has methods that its own code calls */
	bool has_blocks;     /* which call its methods, and so where no slot sees them */
	bool was_seen_whole; /* a request has been counted */
};

/* Set the first four members, and zero the rest. */
struct stage_functions {
	struct stages *stages;
	struct py_needs *needs;
	struct module_tree *modules;
	struct arguments *arguments;

	struct map stand_ins;	   /* by the address of the function or the instance */
	struct map stand_in_codes; /* a set */
	bool has_new_code;	   /* which BPF may have muted */
	struct map requests;	   /* of request_function, by the pipeline's type */
	struct map direct_rows;	   /* a set of those that a pipeline has called itself */
};

/* Takes in the pipelines that have been read since the last time. */
void stage_functions__update(struct stage_functions *functions);
/* A module of this class may become a component. */
void stage_functions__expect(struct stage_functions *functions, uint64_t type);
/* The process has imported `module`, which may have the preset's classes. */
void stage_functions__take_import(struct stage_functions *functions, const struct preset *preset,
				  uint64_t module);
/* A pipeline has called this stage itself, whatever the preset expected. */
void stage_functions__note_direct(struct stage_functions *functions, struct row *row);

/* A function as an event tells it, or an instance with its type in the place of the code. */
struct callable {
	uint64_t address;
	uint64_t code;
	uint64_t innermost; /* see py_event; 0 for an instance */
};

/* If the callable stands for a stage, rewrites the call as one of that, and returns true. */
bool stage_functions__identify(const struct stage_functions *functions, const struct thread *thread,
			       const struct callable *callable, struct stage_call *call);
/* NULL until a pipeline of that type has been read. */
struct request_function *stage_functions__request(const struct stage_functions *functions,
						  uint64_t type);
/* Whether the requests of some pipeline need a watchpoint on their slot. */
bool stage_functions__need_slot(const struct stage_functions *functions);
/* Whether some pipeline has blocks, and no whole request has shown which methods they call. */
bool stage_functions__await_blocks(struct stage_functions *functions);
void stage_functions__clear(struct stage_functions *functions);
