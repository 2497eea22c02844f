/* llama.cpp: the arguments of a call, and the shape of a batch. Its tokens are never read. */
#pragma once

#include "native.bpf.h"

/* A batch is read in two nested loops, which the verifier goes through more quickly than one. */
#define BATCH_BLOCK_TOKENS 128
#define BATCH_BLOCKS_MAX 256

/* struct llama_batch of llama.h. The last three arrays may be NULL. */
struct llama_batch {
	__s32 n_tokens;
	__u64 token;
	__u64 embd;
	__u64 pos;
	__u64 n_seq_id;
	__u64 seq_id;
	__u64 logits;
};

struct batch_reader {
	struct llama_batch batch;
	struct batch_event event; /* with the run so far */
};

static __always_inline bool describe_token(const struct llama_batch *batch, __u32 index,
					   struct batch_token *token)
{
	token->position = POSITION_UNKNOWN;
	token->has_logits = index + 1 == (__u32)batch->n_tokens;
	return (!batch->pos || READ(token->position, batch->pos + index * sizeof(__s32))) &&
	       (!batch->logits || READ(token->has_logits, batch->logits + index));
}

VERIFIED_ONCE int send_run(struct batch_reader *reader)
{
	struct batch_run *run;

	if (!reader)
		return false;
	run = &reader->event.run;
	if (!describe_token(&reader->batch, run->index, &run->first) ||
	    !describe_token(&reader->batch, run->index + run->tokens - 1, &run->last))
		return false;
	send_event(&reader->event.head, sizeof(reader->event), false);
	run->index += run->tokens;
	run->tokens = 0;
	return true;
}

/* Adds the next token to the run, or begins another run with it. False at the end, or on failure.
 */
VERIFIED_ONCE int read_token(struct batch_reader *reader)
{
	struct batch_run *run;
	__u32 index, sequence = 0;

	if (!reader)
		return false;
	run = &reader->event.run;
	index = run->index + run->tokens;
	if (index == reader->event.batch_tokens) {
		send_run(reader);
		return false;
	}
	if (reader->batch.seq_id &&
	    !READ(sequence, word_at(reader->batch.seq_id + index * sizeof(__u64))))
		return false;
	if (run->tokens && sequence != run->sequence && !send_run(reader))
		return false;
	run->sequence = sequence;
	run->tokens++;
	return true;
}

VERIFIED_ONCE int read_block(struct batch_reader *reader)
{
	for (int i = 0; i < BATCH_BLOCK_TOKENS; i++) {
		if (!read_token(reader))
			return false;
	}
	return true;
}

/* A batch that is too long, or unreadable, lacks its last run. */
static __noinline void send_batch(const struct event *head, __u64 address)
{
	struct batch_reader reader;

	__builtin_memset(&reader, 0, sizeof(reader));
	if (!READ(reader.batch, address) || reader.batch.n_tokens <= 0)
		return;
	reader.event.head = *head;
	reader.event.head.type = EVENT_BATCH;
	reader.event.batch_tokens = reader.batch.n_tokens;
	for (int i = 0; i < BATCH_BLOCKS_MAX && read_block(&reader); i++)
		continue;
	count_time_since(head->time_ns);
}

static __always_inline void send_llama_call(const struct event *head, const struct pt_regs *ctx,
					    const union cookie *cookie)
{
	struct arguments_event *event = reserve(head, ctx, cookie, sizeof(*event));

	if (!event)
		return;
	event->call.value = 0;
	event->arguments[0] = register_argument(ctx, 1);
	event->arguments[1] = register_argument(ctx, 2);
	event->arguments[2] = register_argument(ctx, 3);
	bpf_ringbuf_submit(event, wakeup_flags(head, false));
	if (cookie->native.reading == READ_BATCH_BY_POINTER)
		send_batch(head, register_argument(ctx, 1));
	else if (cookie->native.reading == READ_BATCH_BY_VALUE)
		send_batch(head, stack_pointer(ctx) + sizeof(__u64));
}
