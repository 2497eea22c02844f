/* Turns the hits in llama.cpp's functions into spans, and into the steps and samples of sequences.
 */
#pragma once

#include "native/calls.h"
#include "runtimes/llama/sequences.h"

enum llama_row {
	ROW_NONE,
	ROW_STEP,
	ROW_PREFILL,
	ROW_DECODE,
	ROW_ENCODE,
	ROW_DRAFT,
	ROW_COMPUTE,
	ROW_BUILD_GRAPH,
	ROW_SYNCHRONIZE,
	ROW_SAMPLE,
	ROW_TOKENIZE,
	LLAMA_ROWS,
};

/* The context of the hooks. */
struct llama_calls {
	struct observer observer;
	struct sequences sequences;
	struct label *pipeline;
	struct label *labels[LLAMA_ROWS];
	bool sees_compute; /* set by the caller */
};

/* Makes the labels, and begins to observe the collector. False if there is no room for them. */
bool llama_calls__init(struct llama_calls *calls, struct collector *collector);
void llama_calls__add_run(struct llama_calls *calls, const struct batch_event *event);
/* Marks the rows that no site is labelled with. */
void llama_calls__mark_steps(struct llama_calls *calls, enum coverage coverage);

/* These need READ_ARGUMENTS, or more. */
native_hook_fn llama_calls__decode, llama_calls__encode, llama_calls__process, llama_calls__draft;
native_hook_fn llama_calls__sample, llama_calls__shift, llama_calls__free_context;
/* At the return of common_sampler_init(). */
native_hook_fn llama_calls__add_sampler;
