/*
 * Has the names and the batches of llama.cpp, and does nothing with them. Each line is one call:
 *
 *   decode|process|full|draft RUN...   a step; a RUN is SEQUENCE:POSITION:TOKENS:LOGITS, of which
 *                                      the last says how many of its last tokens have logits
 *   sampler ID                         makes a sampler
 *   sample ID INDEX
 *   tokenize
 *
 * `full` fails as when the cache is full, and `draft` runs and samples a draft model. With
 * -DWITHOUT_ALLOCATOR, only llama_decode's argument shows a batch.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TOKENS_MAX 40000
#define KEEP __attribute__((weak)) /* so that each call is made, with all its arguments */

struct llama_batch {
	int32_t n_tokens;
	int32_t *token;
	float *embd;
	int32_t *pos;
	int32_t *n_seq_id;
	int32_t **seq_id;
	int8_t *logits;
};

struct context {
	struct llama_batch batch;
	int is_full;
};

static char samplers[4096];

#ifndef WITHOUT_ALLOCATOR
void split_reset(struct llama_batch *batch) __asm__("_ZN18llama_batch_allocr11split_resetEv");
#endif
void *sampler_init(int id) __asm__("_Z19common_sampler_initPK11llama_model");
int sample(void *sampler, struct context *context,
	   int index) __asm__("_Z21common_sampler_samplePv");
int draft(struct context *context) __asm__("_Z24common_speculative_draftP18common_speculative");

KEEP void split_reset(struct llama_batch *batch)
{
}

KEEP void *sampler_init(int id)
{
	return &samplers[id % sizeof(samplers)];
}

KEEP int sample(void *sampler, struct context *context, int index)
{
	return 0;
}

KEEP int llama_tokenize(void)
{
	return 0;
}

KEEP int ggml_backend_sched_graph_compute_async(void)
{
	return 0;
}

KEEP int run(struct context *context, const struct llama_batch *batch)
{
	context->batch = *batch;
	split_reset(&context->batch);
	split_reset(&context->batch);
	return context->is_full ? 1 : ggml_backend_sched_graph_compute_async();
}

KEEP int llama_decode(struct context *context, struct llama_batch batch)
{
	return run(context, &batch);
}

KEEP int llama_process(struct context *context, int type, const struct llama_batch *opaque)
{
	return run(context, opaque);
}

KEEP int draft(struct context *context)
{
	return llama_process(context, 1, &context->batch) + sample(samplers, context, -1);
}

/* The line's next number, or INT32_MIN at its end. */
static int read_number(void)
{
	const char *word = strtok(NULL, " :\n");

	return word ? (int)strtol(word, NULL, 10) : INT32_MIN;
}

static struct llama_batch read_batch(void)
{
	static int32_t positions[TOKENS_MAX], sequences[TOKENS_MAX], *ids[TOKENS_MAX];
	static int8_t logits[TOKENS_MAX];
	int n = 0;

	for (int sequence; (sequence = read_number()) >= 0;) {
		const int position = read_number(), tokens = read_number(), outputs = read_number();

		for (int i = 0; i < tokens && n < TOKENS_MAX; i++, n++) {
			positions[n] = position + i;
			sequences[n] = sequence;
			ids[n] = &sequences[n];
			logits[n] = i >= tokens - outputs;
		}
	}
	return (struct llama_batch){ n, .pos = positions, .seq_id = ids, .logits = logits };
}

static void obey(const char *verb)
{
	static struct context context, drafter;
	struct llama_batch batch;

	context.is_full = !strcmp(verb, "full");
	if (!strcmp(verb, "sampler")) {
		sampler_init(read_number());
	} else if (!strcmp(verb, "sample")) {
		void *sampler = &samplers[read_number() % sizeof(samplers)];

		sample(sampler, &context, read_number());
	} else if (!strcmp(verb, "tokenize")) {
		llama_tokenize();
	} else if (!strcmp(verb, "draft")) {
		drafter.batch = read_batch();
		draft(&drafter);
	} else if (!strcmp(verb, "decode")) {
		llama_decode(&context, read_batch());
	} else {
		batch = read_batch();
		llama_process(&context, 1, &batch);
	}
}

int main(void)
{
	char line[4096];

	setlinebuf(stdout);
	puts("{}");
	while (fgets(line, sizeof(line), stdin)) {
		obey(strtok(line, " \n"));
		puts("{}");
	}
	return 0;
}
