#include "runtimes/llama/calls.h"

#define PIPELINE "llama.cpp"
#define PROCESS_TYPE_ENCODE 0 /* of enum llama_process_type */

static const char *const row_names[LLAMA_ROWS] = {
	[ROW_STEP] = "step",
	[ROW_PREFILL] = "prefill",
	[ROW_DECODE] = "decode",
	[ROW_ENCODE] = "encode",
	[ROW_DRAFT] = "draft",
	[ROW_COMPUTE] = "compute",
	[ROW_BUILD_GRAPH] = "build graph",
	[ROW_SYNCHRONIZE] = "synchronize",
	[ROW_SAMPLE] = "sample",
	[ROW_TOKENIZE] = "tokenize",
};

/* The extra of a span that a hook has opened. */
struct call {
	struct step step;
	uint32_t tokens_read; /* of the step's batch */
	bool has_computed;
	struct sample sample;
};

/* A thread's extra. */
struct caller {
	bool has_tokenized; /* since its last step */
};

static const __u64 *arguments_of(const struct native_hit *hit)
{
	return ((const struct arguments_event *)hit->event)->arguments;
}

/* The thread's open step, draft or sample; or NULL. They do not nest. */
static struct span *open_call(const struct llama_calls *calls, const struct thread *thread,
			      uint64_t above_key)
{
	array__for_each(span, &thread->stack) {
		if (span->key > above_key && extras__find(span->extras, calls))
			return span;
	}
	return NULL;
}

/* Opens a span, and returns its extra. NULL inside another such call, which then has its time. */
static struct call *begin_call(const struct native_hit *hit, struct span span)
{
	struct llama_calls *calls = hit->site->context;
	struct span *top;

	if (open_call(calls, hit->thread, hit->key))
		return NULL;
	span.key = hit->key;
	native_hit__open(hit, &span);
	top = thread__top(hit->thread);
	if (!top || top->label != span.label)
		return NULL;
	return extras__get(&top->extras, calls, sizeof(struct call));
}

static struct call *begin_whole(const struct native_hit *hit, enum llama_row row)
{
	struct llama_calls *calls = hit->site->context;
	struct span span = { calls->labels[row], .unnamed = row == ROW_STEP };

	/* Without the component, all of a pipeline's time would pass for tax. */
	if (calls->sees_compute)
		span.pipeline = calls->pipeline;
	return begin_call(hit, span);
}

static bool take_tokenized(const struct llama_calls *calls, const struct thread *thread)
{
	struct caller *caller = extras__find(thread->extras, calls);
	const bool has_tokenized = caller && caller->has_tokenized;

	if (caller)
		caller->has_tokenized = false;
	return has_tokenized;
}

static void begin_step(const struct native_hit *hit, enum llama_row row)
{
	struct call *call = begin_whole(hit, row);

	if (call)
		call->step = (struct step){
			.context = arguments_of(hit)[0],
			.begin_ns = hit->event->head.time_ns,
			.follows_tokenizing = take_tokenized(hit->site->context, hit->thread),
		};
}

void llama_calls__decode(const struct native_hit *hit)
{
	begin_step(hit, ROW_STEP);
}

void llama_calls__encode(const struct native_hit *hit)
{
	begin_step(hit, ROW_ENCODE);
}

void llama_calls__process(const struct native_hit *hit)
{
	begin_step(hit,
		   (uint32_t)arguments_of(hit)[1] == PROCESS_TYPE_ENCODE ? ROW_ENCODE : ROW_STEP);
}

/* A draft model's steps and samples are inside this span, and so make no tokens. */
void llama_calls__draft(const struct native_hit *hit)
{
	if (arguments_of(hit)[0]) /* it is NULL in a server that does not speculate */
		begin_whole(hit, ROW_DRAFT);
}

void llama_calls__sample(const struct native_hit *hit)
{
	const struct llama_calls *calls = hit->site->context;
	struct call *call = begin_call(hit, (struct span){ calls->labels[ROW_SAMPLE] });
	const __u64 *arguments = arguments_of(hit);

	if (call)
		call->sample = (struct sample){ arguments[0], arguments[1], (int32_t)arguments[2] };
}

void llama_calls__shift(const struct native_hit *hit)
{
	struct llama_calls *calls = hit->site->context;

	sequences__shift(&calls->sequences, arguments_of(hit)[1]);
}

void llama_calls__free_context(const struct native_hit *hit)
{
	struct llama_calls *calls = hit->site->context;

	sequences__free_context(&calls->sequences, arguments_of(hit)[0]);
}

void llama_calls__add_sampler(const struct native_hit *hit)
{
	struct llama_calls *calls = hit->site->context;

	take_tokenized(calls, hit->thread); /* that was its settings, and no prompt */
	if (!open_call(calls, hit->thread, hit->key))
		sequences__add_sampler(&calls->sequences, hit->event->value,
				       hit->event->head.time_ns);
}

/* A step's batch is sent more than once. The first whole one names the span. */
void llama_calls__add_run(struct llama_calls *calls, const struct batch_event *event)
{
	struct collector *collector = calls->sequences.collector;
	struct thread *thread = collector__find_thread(collector, event->head.tid);
	struct span *span = thread ? open_call(calls, thread, 0) : NULL;
	struct batch_run *run;
	struct call *call;

	if (!span || !span->unnamed)
		return;
	call = extras__find(span->extras, calls);
	if (event->run.index != call->tokens_read || !(run = array__add(&call->step.runs)))
		return;
	*run = event->run;
	call->tokens_read += run->tokens;
	if (call->tokens_read == event->batch_tokens) {
		const bool has_prompt = sequences__have_prompt(&calls->sequences, &call->step);

		collector__name(collector, thread, span,
				calls->labels[has_prompt ? ROW_PREFILL : ROW_DECODE]);
	}
}

void llama_calls__mark_steps(struct llama_calls *calls, enum coverage coverage)
{
	for (int row = ROW_STEP; row <= ROW_DRAFT; row++)
		label__mark(calls->labels[row], coverage);
}

/* --- As the collector's observer --- */

static void notice_entry(void *context, struct thread *thread)
{
	struct llama_calls *calls = context;
	const struct span *span = thread__top(thread), *outer;
	const bool is_compute = span->label == calls->labels[ROW_COMPUTE];
	struct caller *caller;

	if (is_compute && span->underway)
		calls->sequences.missed_step = true;
	if (is_compute && (outer = open_call(calls, thread, 0)))
		((struct call *)extras__find(outer->extras, calls))->has_computed = true;
	if (span->label == calls->labels[ROW_TOKENIZE] &&
	    (caller = extras__get(&thread->extras, calls, sizeof(*caller))))
		caller->has_tokenized = true;
}

static void notice_end(void *context, struct thread *thread, uint64_t now_ns)
{
	struct llama_calls *calls = context;
	const struct span *span = thread__top(thread);
	struct call *call = extras__find(span->extras, calls);

	if (!call || span->label == calls->labels[ROW_DRAFT])
		return;
	if (span->label == calls->labels[ROW_SAMPLE]) {
		sequences__add_sample(&calls->sequences, &call->sample, now_ns);
		return;
	}
	/* A step fails before that if the cache is full. The server then tries a smaller batch. */
	if (calls->sees_compute && !call->has_computed)
		return;
	if (span->unnamed)
		array__free(&call->step.runs);
	if (span->label == calls->labels[ROW_ENCODE])
		sequences__add_encoding(&calls->sequences, &call->step);
	else
		sequences__add_step(&calls->sequences, &call->step);
}

static void release_call(void *context, struct span *span)
{
	struct call *call = extras__find(span->extras, context);

	if (call)
		array__free(&call->step.runs);
}

bool llama_calls__init(struct llama_calls *calls, struct collector *collector)
{
	static const struct observer_ops ops = {
		.enter = notice_entry,
		.leave = notice_end,
		.release = release_call,
	};

	for (int row = ROW_NONE + 1; row < LLAMA_ROWS; row++) {
		calls->labels[row] = stats__label(
			&collector->stats, row == ROW_COMPUTE ? LABEL_COMPONENT : LABEL_METHOD,
			row_names[row]);
		if (!calls->labels[row])
			return false;
	}
	calls->pipeline = stats__label(&collector->stats, LABEL_PIPELINE, PIPELINE);
	if (!calls->pipeline)
		return false;
	calls->pipeline->net_of_probes = true;
	calls->sequences = (struct sequences){ collector, calls->pipeline };
	calls->observer = (struct observer){ &ops, calls };
	collector__observe(collector, &calls->observer);
	return true;
}
