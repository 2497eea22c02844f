/* What each pipeline that generates tokens has generated, and how long its users waited for them.
 */
#pragma once

#include "collect/builder.h"

/* One sequence, or one batch of them, from its prompt to its last token. */
struct generation {
	const struct label *pipeline;
	uint64_t begin_ns; /* 0 if that was not seen */
	uint64_t token_ns; /* of its latest token; 0 before the first */
};

struct generations {
	struct map by_pipeline;
};

/* Counts the tokens of a prompt. 0 says that their number is not known. */
void generations__add_prompt(struct generations *generations, const struct label *pipeline,
			     uint64_t tokens);
/* One step has ended, and made so many tokens. 0 says that their number is not known. */
void generations__add_step(struct generations *generations, struct generation *generation,
			   uint64_t tokens, uint64_t now_ns);
/* Calls have been missed, so neither count of tokens is known any more. */
void generations__lose_count(struct generations *generations, const struct label *pipeline);
void generations__reset(struct generations *generations);
void generations__copy(const struct generations *generations, struct builder *builder);
void generations__free(struct generations *generations);
