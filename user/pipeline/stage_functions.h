/*
 * The functions that stand behind a pipeline's stages, as each reading of the pipeline finds them.
 * That says which of them need a watchpoint, and gives an idle pipeline its empty rows.
 */
#pragma once

#include "pipeline/arguments.h"
#include "pipeline/module_tree.h"
#include "pipeline/needs.h"
#include "pipeline/stand_ins.h"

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

	struct stand_ins stand_ins;
	struct map requests;	/* of request_function, by the pipeline's type */
	struct map direct_rows; /* a set of those that a pipeline has called itself */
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

/* NULL until a pipeline of that type has been read. */
struct request_function *stage_functions__request(const struct stage_functions *functions,
						  uint64_t type);
/* Whether the requests of some pipeline need a watchpoint on their slot. */
bool stage_functions__need_slot(const struct stage_functions *functions);
/* Whether some pipeline has blocks, and no whole request has shown which methods they call. */
bool stage_functions__await_blocks(struct stage_functions *functions);
void stage_functions__clear(struct stage_functions *functions);
