/*
 * Follows each sequence of each context from its prompt to its last token.
 *
 * llama.cpp's interface has no requests. It has batches, in which each token has a sequence and a
 * position, and samplers, which draw a token from the logits at one index of the latest batch.
 * Those two tell all that is needed, with or without the server:
 *
 * - Each sample is one output token of the sequence that has that index.
 * - A sequence goes on generating if its next tokens begin just after the sampled position, and the
 *   first of them asks for logits. There are several if a draft is being verified.
 * - Any other tokens are a prompt, which may take several batches. It ends at its first sample,
 *   whose position is the prompt's length less one. So cached tokens count, as in a reply's
 * `usage`.
 *
 * A prompt that is all cached but for one token may look just like a next step. The server gives
 * each request a new sampler, and that settles it.
 */
#pragma once

#include "collect/collector.h"
#include "protocol.h"

struct batch_runs {
	struct batch_run *items;
	size_t count;
	size_t capacity;
};

/* One call that runs the model. */
struct step {
	uint64_t context;
	uint64_t begin_ns;
	struct batch_runs runs;	 /* all of the batch's, or none if it could not be read */
	bool follows_tokenizing; /* on its thread: the program has had new text since its last step
				  */
};

struct sample {
	uint64_t sampler;
	uint64_t context;
	int32_t index; /* in the batch; -1 for the last that has logits */
};

/* The rest starts out zeroed. */
struct sequences {
	struct collector *collector;
	const struct label *pipeline;

	struct map contexts;	 /* by address */
	struct map new_samplers; /* when each was made, until its first sample; by address */
	bool expects_prompt;	 /* a sampler was made since the last step */
	bool missed_step;	 /* one was under way at the attach, and none has run since */
};

/* Whether any of the step's tokens are a prompt's. Changes nothing, since the step may yet fail. */
bool sequences__have_prompt(const struct sequences *sequences, const struct step *step);
/* The step has run. Takes over its runs. */
void sequences__add_step(struct sequences *sequences, struct step *step);
/* An encoder has run, whose input is the prompt of what the decoder does next. */
void sequences__add_encoding(struct sequences *sequences, const struct step *step);
void sequences__add_sample(struct sequences *sequences, const struct sample *sample,
			   uint64_t now_ns);
void sequences__add_sampler(struct sequences *sequences, uint64_t sampler, uint64_t now_ns);
/* The positions of this sequence have been moved, to make room in some context. */
void sequences__shift(struct sequences *sequences, uint32_t id);
void sequences__free_context(struct sequences *sequences, uint64_t address);
/* Events were lost, so neither count of tokens is known any more. */
void sequences__lose_track(struct sequences *sequences);
/* Forgets all contexts and samplers. */
void sequences__clear(struct sequences *sequences);
