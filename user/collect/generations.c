#include "collect/generations.h"

struct generated {
	const struct label *pipeline;
	struct token_counts {
		uint64_t prompt, output;
		uint64_t unknown_prompts, unknown_steps;
	} tokens;
	struct histogram first_token;
	struct histogram between_tokens;
};

static struct generated *find_or_add(struct generations *generations, const struct label *pipeline)
{
	struct map *all = &generations->by_pipeline;
	struct generated *generated = map__get_id(all, (uintptr_t)pipeline);

	if (!generated && (generated = map__add_id(all, (uintptr_t)pipeline, sizeof(*generated))))
		generated->pipeline = pipeline;
	return generated;
}

void generations__add_prompt(struct generations *generations, const struct label *pipeline,
			     uint64_t tokens)
{
	struct generated *generated = find_or_add(generations, pipeline);

	if (!generated)
		return;
	generated->tokens.prompt += tokens;
	generated->tokens.unknown_prompts += !tokens;
}

void generations__add_step(struct generations *generations, struct generation *generation,
			   uint64_t tokens, uint64_t now_ns)
{
	struct generated *generated = find_or_add(generations, generation->pipeline);

	if (!generated)
		return;
	generated->tokens.output += tokens;
	generated->tokens.unknown_steps += !tokens;
	if (generation->token_ns)
		histogram__add(&generated->between_tokens, since(generation->token_ns, now_ns));
	else if (generation->begin_ns)
		histogram__add(&generated->first_token, since(generation->begin_ns, now_ns));
	generation->token_ns = now_ns;
}

void generations__lose_count(struct generations *generations, const struct label *pipeline)
{
	generations__add_prompt(generations, pipeline, 0);
	generations__add_step(generations, &(struct generation){ pipeline }, 0, 0);
}

void generations__reset(struct generations *generations)
{
	map__for_each(struct generated, generated, &generations->by_pipeline) {
		generated->tokens = (struct token_counts){ 0 };
		histogram__free(&generated->first_token);
		histogram__free(&generated->between_tokens);
	}
}

void generations__copy(const struct generations *generations, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;

	map__for_each(const struct generated, generated, &generations->by_pipeline) {
		struct snapshot_generation *copy = snapshot__add(snapshot, &snapshot->generation);
		struct token_counts tokens = generated->tokens;

		if (!copy)
			return;
		period__clip(&builder->period, (uintptr_t)&generated->tokens, &tokens,
			     sizeof(tokens));
		*copy = (struct snapshot_generation){
			.pipeline = snapshot__keep(snapshot, generated->pipeline->name),
			.prompt_tokens = tokens.prompt,
			.output_tokens = tokens.output,
			.lacks_prompt_tokens = tokens.unknown_prompts,
			.lacks_output_tokens = tokens.unknown_steps,
			.first_token.durations =
				builder__durations(builder, &generated->first_token),
			.between_tokens.durations =
				builder__durations(builder, &generated->between_tokens),
		};
	}
}

void generations__free(struct generations *generations)
{
	generations__reset(generations);
	map__clear(&generations->by_pipeline, free);
}
