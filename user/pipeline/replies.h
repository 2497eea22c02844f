/*
 * The figures of tokens for a server, whose engine takes steps for many prompts at once.
 *
 * Its front end has a function that takes in each prompt, and one that is given the new tokens. An
 * id ties the two together. BPF sends a hash of that, and the number of tokens, for each item of
 * the argument. It may do so several times for one call, so the latest counts, once the call ends.
 */
#pragma once

#include "pipeline/arguments.h"
#include "pipeline/needs.h"
#include "pipeline/stages.h"

struct replies {
	struct stages *stages;
	struct py_needs *needs;
	struct arguments *arguments;
	struct observer observer;

	ARRAY(struct reply_function) functions;
	struct map open; /* by id */
	bool has_forgotten_prompts;
};

/* It must not move. */
void replies__init(struct replies *replies, struct stages *stages, struct py_needs *needs,
		   struct arguments *arguments);
/*
 * The process has imported `module`, and may have the preset's functions. In a process that has
 * pipelines they take no register until they are called: an engine imports its front end too.
 */
void replies__take_import(struct replies *replies, const struct preset *preset, uint64_t module,
			  bool has_pipelines);
/* The rule for this code, or NULL. */
const struct rule *replies__rule_of(const struct replies *replies, uint64_t code);
/* Returns whether the event is of one of the functions. */
bool replies__take_item(struct replies *replies, struct thread *thread,
			const struct argument_event *event);
/* Forgets all that was read from the process. */
void replies__clear(struct replies *replies);
/* Once it has been cleared. */
void replies__free(struct replies *replies);
