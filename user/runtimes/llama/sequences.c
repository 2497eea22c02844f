#include "runtimes/llama/sequences.h"

#include <sys/param.h>

#define CONTEXTS_MAX 256
#define SEQUENCES_MAX 4096 /* in one context */
#define NEW_SAMPLERS_MAX 4096
#define UNSAMPLED_STEPS_MAX 3 /* after which the program is taken to sample by itself */

struct sequence {
	struct generation generation;
	bool is_generating; /* or else in its prompt */
	bool is_shifted;
	struct batch_token first, last; /* of its latest run */
	int64_t sampled;		/* the latest position that gave a token */
	struct {
		uint64_t sampler; /* 0 if its latest run has had no sample */
		uint32_t index;
		bool was_first; /* of its generation */
	} latest_sample;
};

/* Several samplers have drawn from one prompt's logits, and each goes on in a sequence of its own.
 */
struct branches {
	uint32_t count; /* beside the prompt's own sequence */
	uint32_t parent;
	int64_t sampled;
	struct generation generation;
};

struct context {
	struct map sequences; /* by id */
	struct step step;     /* the latest; its begin_ns is 0 if none has been seen */
	struct branches branches;
	uint64_t encoded_ns;	  /* when the encoder began, if the decoder has not run since */
	bool hides_prompt_length; /* positions do not count its prompts' tokens */
	bool is_sampled;
	uint32_t unsampled_steps;
};

enum run_kind {
	RUN_PROMPT,
	RUN_NEXT,      /* of the generation that its sequence has */
	RUN_BRANCH,    /* of one that began in another sequence */
	RUN_UNDER_WAY, /* of one whose beginning was not seen */
};

/* --- Contexts --- */

static void free_context(void *value)
{
	struct context *context = value;

	if (!context)
		return;
	map__clear(&context->sequences, free);
	array__free(&context->step.runs);
	free(context);
}

/* NULL when out of memory. */
static struct context *find_or_add_context(struct sequences *sequences, uint64_t address)
{
	struct map *all = &sequences->contexts;
	struct context *context = map__get_id(all, address);

	if (context)
		return context;
	if (map__count(all) == CONTEXTS_MAX)
		map__clear(all, free_context);
	return map__add_id(all, address, sizeof(*context));
}

void sequences__free_context(struct sequences *sequences, uint64_t address)
{
	free_context(map__take_id(&sequences->contexts, address));
}

void sequences__shift(struct sequences *sequences, uint32_t id)
{
	map__for_each(struct context, context, &sequences->contexts) {
		struct sequence *sequence = map__get_id(&context->sequences, id);

		if (sequence)
			sequence->is_shifted = true;
	}
}

void sequences__clear(struct sequences *sequences)
{
	map__clear(&sequences->contexts, free_context);
	map__clear(&sequences->new_samplers, free);
}

void sequences__lose_track(struct sequences *sequences)
{
	sequences__clear(sequences);
	sequences->missed_step = true;
	generations__lose_count(&sequences->collector->generations, sequences->pipeline);
}

/* --- Steps --- */

static bool follows_latest_run(const struct sequence *sequence, const struct batch_run *run)
{
	return run->first.position == POSITION_UNKNOWN ||
	       run->first.position == (int64_t)sequence->last.position + 1;
}

static bool continues_generation(const struct sequence *sequence, const struct batch_run *run)
{
	const int64_t position = run->first.position;

	if (sequence->is_shifted)
		return true;
	if (run->tokens == 1)
		return position == sequence->sampled + 1 || follows_latest_run(sequence, run);
	/* A model that cannot drop rejected tokens runs the accepted ones again. */
	return position >= sequence->first.position && position <= sequence->sampled + 1;
}

/* `context` may be NULL. */
static enum run_kind classify(const struct context *context, const struct batch_run *run)
{
	const struct sequence *sequence =
		context ? map__get_id(&context->sequences, run->sequence) : NULL;

	if (!run->first.has_logits || run->first.position == 0)
		return RUN_PROMPT;
	if (context && context->branches.count && run->sequence != context->branches.parent &&
	    run->first.position == context->branches.sampled + 1)
		return RUN_BRANCH;
	if (!sequence)
		return RUN_UNDER_WAY;
	if (sequence->is_generating)
		return continues_generation(sequence, run) ? RUN_NEXT : RUN_PROMPT;
	/* A program that samples by itself shows only by what it runs next. */
	if (!context->is_sampled && run->tokens == 1 && sequence->last.has_logits &&
	    follows_latest_run(sequence, run))
		return RUN_NEXT;
	return RUN_PROMPT;
}

bool sequences__have_prompt(const struct sequences *sequences, const struct step *step)
{
	const struct context *context = map__get_id(&sequences->contexts, step->context);

	array__for_each(run, &step->runs) {
		if (classify(context, run) == RUN_PROMPT)
			return true;
	}
	return sequences->expects_prompt;
}

/* When the prompt began that this run is of; 0 if that was before the attach. NULL is a new
 * sequence. */
static uint64_t beginning_of_prompt(const struct sequences *sequences,
				    const struct context *context, const struct sequence *sequence,
				    const struct batch_run *run)
{
	const int32_t position = run->first.position;

	if (context->encoded_ns)
		return context->encoded_ns;
	if (!sequence && position != 0 && sequences->missed_step)
		return 0;
	/* A system prompt may have been run long before the user's words came. */
	if (sequence && !sequence->is_generating && !context->step.follows_tokenizing &&
	    (position == POSITION_UNKNOWN || position > sequence->last.position))
		return sequence->generation.begin_ns;
	return context->step.begin_ns;
}

static void add_run(struct sequences *sequences, struct context *context,
		    const struct batch_run *run)
{
	struct sequence *sequence = map__get_id(&context->sequences, run->sequence);
	const enum run_kind kind = classify(context, run);
	struct sequence next = {
		.generation = { sequences->pipeline },
		.is_generating = kind != RUN_PROMPT,
		.first = run->first,
		.last = run->last,
		.sampled = (int64_t)run->first.position - 1,
	};

	if (kind == RUN_PROMPT) {
		next.generation.begin_ns = beginning_of_prompt(sequences, context, sequence, run);
	} else if (kind == RUN_BRANCH) {
		next.generation = context->branches.generation;
		context->branches.count--;
	} else if (kind == RUN_NEXT && sequence && context->is_sampled) {
		next.generation = sequence->generation;
		if (!sequence->is_shifted)
			next.sampled = MAX(next.sampled, sequence->sampled);
	} else if (kind == RUN_NEXT && sequence) {
		/* If it is sampled after all, it was the last token of a prompt. */
		next.generation = sequence->generation;
		next.is_generating = false;
		context->unsampled_steps++;
	}
	/* The tokens of an image share positions, in some models. */
	if (run->first.position != POSITION_UNKNOWN &&
	    (int64_t)run->last.position - run->first.position + 1 != run->tokens)
		context->hides_prompt_length = true;
	if (!sequence && map__count(&context->sequences) < SEQUENCES_MAX)
		sequence = map__add_id(&context->sequences, run->sequence, sizeof(*sequence));
	if (sequence)
		*sequence = next;
}

void sequences__add_step(struct sequences *sequences, struct step *step)
{
	struct context *context = find_or_add_context(sequences, step->context);

	if (!context)
		return;
	array__free(&context->step.runs);
	context->step = *step;
	step->runs = (struct batch_runs){ 0 };
	if (!context->step.runs.count)
		map__clear(&context->sequences, free);
	array__for_each(run, &context->step.runs)
		add_run(sequences, context, run);
	context->branches.count = 0;
	context->encoded_ns = 0;
	sequences->expects_prompt = sequences->missed_step = false;
	if (!context->is_sampled && context->unsampled_steps >= UNSAMPLED_STEPS_MAX)
		stats__note(
			&sequences->collector->stats,
			"tokens are counted where llama.cpp samples them, and this program decodes without its samplers");
}

void sequences__add_encoding(struct sequences *sequences, const struct step *step)
{
	struct context *context = find_or_add_context(sequences, step->context);

	if (!context)
		return;
	context->encoded_ns = step->begin_ns;
	context->hides_prompt_length = true;
}

/* --- Samples --- */

void sequences__add_sampler(struct sequences *sequences, uint64_t sampler, uint64_t now_ns)
{
	struct map *all = &sequences->new_samplers;
	uint64_t *made_ns;

	free(map__take_id(all, sampler));
	if (map__count(all) == NEW_SAMPLERS_MAX)
		map__clear(all, free);
	made_ns = map__add_id(all, sampler, sizeof(*made_ns));
	if (made_ns)
		*made_ns = now_ns;
	sequences->expects_prompt = true;
}

/* When the sampler was made, if this is its first sample and that was seen; else 0. */
static uint64_t take_new_sampler(struct sequences *sequences, uint64_t sampler)
{
	uint64_t *entry = map__take_id(&sequences->new_samplers, sampler);
	const uint64_t made_ns = entry ? *entry : 0;

	free(entry);
	return made_ns;
}

/* Returns the run that has the sampled token, and sets that token's index; or returns NULL. */
static const struct batch_run *find_run(const struct batch_runs *runs, int32_t wanted,
					uint32_t *index)
{
	for (size_t i = runs->count; i--;) {
		const struct batch_run *run = &runs->items[i];
		const uint32_t last = run->index + run->tokens - 1;

		*index = wanted < 0 ? last : (uint32_t)wanted;
		if (wanted == -1 && run->last.has_logits)
			return run;
		if (wanted >= 0 && *index >= run->index && *index <= last)
			return run;
	}
	return NULL;
}

static void add_token(struct sequences *sequences, struct generation *generation, uint64_t now_ns)
{
	generations__add_step(&sequences->collector->generations, generation, 1, now_ns);
}

/* A token that no wait can be told for. */
static void add_lone_token(struct sequences *sequences, uint64_t now_ns)
{
	add_token(sequences, &(struct generation){ sequences->pipeline }, now_ns);
}

/* Another choice for the same prompt, which counts once. */
static void add_branch(struct sequences *sequences, struct context *context, uint32_t parent,
		       const struct sequence *sequence, uint64_t now_ns)
{
	struct branches *branches = &context->branches;

	branches->count++;
	branches->parent = parent;
	branches->sampled = sequence->sampled;
	branches->generation =
		(struct generation){ sequences->pipeline, sequence->generation.begin_ns };
	add_token(sequences, &branches->generation, now_ns);
}

static void begin_generation(struct sequences *sequences, const struct context *context,
			     struct sequence *sequence, int64_t position, uint64_t made_ns)
{
	const bool knows_length = position != POSITION_UNKNOWN && !context->hides_prompt_length;
	uint64_t begin_ns = context->step.begin_ns;

	if (!sequence->is_generating)
		begin_ns = sequence->generation.begin_ns;
	/* What ran before the sampler was made was for another request, which was cancelled. */
	begin_ns = MAX(begin_ns, made_ns);
	sequence->generation = (struct generation){ sequences->pipeline, begin_ns };
	sequence->is_generating = true;
	if (begin_ns)
		generations__add_prompt(&sequences->collector->generations, sequences->pipeline,
					knows_length ? position + 1 : 0);
}

static void sample_run(struct sequences *sequences, const struct context *context,
		       struct sequence *sequence, const struct batch_run *run, uint32_t index,
		       uint64_t made_ns, uint64_t now_ns)
{
	const bool has_positions = run->first.position != POSITION_UNKNOWN;
	const int64_t position = has_positions ? (int64_t)run->first.position + (index - run->index)
					       : POSITION_UNKNOWN;
	/* A draft is sampled token by token. What skips some is a prompt with logits for all. */
	const bool is_first = !sequence->is_generating || made_ns ||
			      (has_positions && position > sequence->sampled + 1);

	sequence->latest_sample.was_first = is_first;
	if (is_first)
		begin_generation(sequences, context, sequence, position, made_ns);
	else if (has_positions && position <= sequence->sampled)
		return; /* it has been run again, and was counted the first time */
	sequence->sampled = position;
	add_token(sequences, &sequence->generation, now_ns);
}

void sequences__add_sample(struct sequences *sequences, const struct sample *sample,
			   uint64_t now_ns)
{
	struct context *context = find_or_add_context(sequences, sample->context);
	const uint64_t made_ns = take_new_sampler(sequences, sample->sampler);
	const struct batch_run *run;
	struct sequence *sequence;
	uint32_t index;

	if (!context)
		return;
	context->is_sampled = true;
	run = find_run(&context->step.runs, sample->index, &index);
	sequence = run ? map__get_id(&context->sequences, run->sequence) : NULL;
	if (!sequence) {
		if (context->step.begin_ns) /* or else its step was before the attach */
			generations__add_prompt(&sequences->collector->generations,
						sequences->pipeline, 0);
		add_lone_token(sequences, now_ns);
		return;
	}
	if (!sequence->latest_sample.sampler || index != sequence->latest_sample.index)
		sample_run(sequences, context, sequence, run, index, made_ns, now_ns);
	else if (sequence->latest_sample.was_first &&
		 sample->sampler != sequence->latest_sample.sampler)
		add_branch(sequences, context, run->sequence, sequence, now_ns);
	else
		add_lone_token(sequences, now_ns);
	sequence->latest_sample.sampler = sample->sampler;
	sequence->latest_sample.index = index;
}
