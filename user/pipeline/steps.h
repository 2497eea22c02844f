/*
 * The steps of a request that generates tokens, as the rows `prefill` and `decode`.
 *
 * No one function is a step: the loop calls the model, then picks a token, and then asks whether to
 * stop. So a step is an implicit span. It opens with the first module that the request calls after
 * a token, and ends at the call that the preset names as the token's. The first step is the
 * prefill, and so includes an encoder.
 *
 * The token's call is given the sequences so far, and their shape counts the tokens. The request's
 * own size is its prompt.
 */
#pragma once

#include "collect/size.h"
#include "pipeline/stages.h"

/* These take the thread's innermost request, and do nothing if its preset has no token. */

/* The first size that is given stays. `request` may be NULL. */
void steps__take_prompt(struct span *request, const struct size *size);
/* The request calls a module now, or has been found in one that is `underway`. */
void steps__begin(struct stages *stages, struct thread *thread, uint64_t now_ns, bool underway);

/* An instance is about to be called as a stage, by this rule. `size` is its argument's. */
void steps__enter_stage(struct stages *stages, struct thread *thread, const struct rule *rule,
			const struct size *size, uint64_t now_ns);
/* That call has ended. Opens the row that the rule has for what follows, if any. */
void steps__leave_stage(struct stages *stages, struct thread *thread, const struct rule *rule,
			uint64_t now_ns);
