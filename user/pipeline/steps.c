#include "pipeline/steps.h"

#include "collect/evidence.h"

/* No call has these keys, and they are odd like those of the calls that need no watchpoint. */
#define STEP_KEY(request) ((request)->key | 3)
#define INTERVAL_KEY(request) ((request)->key | 5)

/* An extra of the request's span. */
struct steps {
	struct generation generation;
	struct size prompt;
	uint64_t length;      /* of the sequences, as of the latest token */
	uint64_t scored_rows; /* of the latest stage before the token's */
};

static const char owner;

static struct steps *steps_of(struct span *request)
{
	if (!request || !request->py.preset || !request->py.preset->token)
		return NULL;
	return extras__get(&request->extras, &owner, sizeof(struct steps));
}

void steps__take_prompt(struct span *request, const struct size *size)
{
	struct steps *steps = steps_of(request);

	if (steps && !steps->prompt.rank)
		steps->prompt = *size;
}

static void open_implicit(struct stages *stages, struct thread *thread, const char *name,
			  uint64_t key, uint64_t now_ns, bool underway)
{
	const struct span span = { stages__label(stages, LABEL_METHOD, name), .key = key,
				   .begin_ns = now_ns, .underway = underway, .implicit = true };

	if (span.label)
		collector__enter(stages->collector, thread, &span);
}

/* Returns whether it was on top of the stack. */
static bool close_implicit(struct stages *stages, struct thread *thread, uint64_t key,
			   uint64_t now_ns)
{
	if (thread__top(thread)->key != key)
		return false;
	collector__unwind(stages->collector, thread, thread->stack.count - 1, now_ns);
	return true;
}

static const char *name_of_step(const struct span *request, const struct steps *steps)
{
	return steps->generation.token_ns || request->underway ? "decode" : "prefill";
}

void steps__begin(struct stages *stages, struct thread *thread, uint64_t now_ns, bool underway)
{
	struct span *request = thread__request(thread);
	const struct steps *steps = steps_of(request);

	if (!steps)
		return;
	close_implicit(stages, thread, INTERVAL_KEY(request), now_ns);
	if (thread__find(thread, STEP_KEY(request)) < 0)
		open_implicit(stages, thread, name_of_step(request, steps), STEP_KEY(request),
			      now_ns, underway);
}

/* A beam search scores fewer rows than it checks, and keeps one sequence for each prompt. */
static uint64_t count_sequences(const struct steps *steps, const struct size *checked)
{
	if (steps->scored_rows && steps->scored_rows < checked->extents[0])
		return steps->prompt.rank > 1 ? steps->prompt.extents[0] : 0;
	return checked->extents[0];
}

/* Where the input is no text, as with speech, the prompt is what the decoder starts from. */
static uint64_t count_prompt(const struct steps *steps, const struct size *checked)
{
	if (steps->prompt.rank == 2)
		return size__total(&steps->prompt);
	if (checked->rank != 2 || !steps->prompt.rank)
		return 0;
	return steps->prompt.extents[0] * (checked->extents[1] - 1);
}

static void count_token(struct stages *stages, struct thread *thread, struct steps *steps,
			const struct size *checked, uint64_t now_ns)
{
	struct generations *generations = &stages->collector->generations;
	const struct span *request = thread__request(thread);
	const uint64_t length = checked->rank == 2 ? checked->extents[1] : 0;
	const bool is_first = !steps->generation.token_ns;
	uint64_t tokens = length ? count_sequences(steps, checked) : 0;

	if (is_first) {
		steps->generation = (struct generation){ request->pipeline,
							 request->cut ? 0 : request->begin_ns };
		steps->length = steps->prompt.rank == 2 ? steps->prompt.extents[1] : 0;
	}
	if (steps->length &&
	    length >= steps->length + is_first) /* assisted decoding accepts several at once */
		tokens *= length - steps->length;
	steps->length = length;
	if (now_ns < stages->collector->start_ns)
		return;
	if (is_first && !request->cut)
		generations__add_prompt(generations, request->pipeline,
					count_prompt(steps, checked));
	generations__add_step(generations, &steps->generation, tokens, now_ns);
	evidence__add_tokens(thread, tokens);
}

/* Compiled code may run the model without a call that shows. */
static void mark_unseen_step(struct stages *stages, const struct span *request,
			     const struct steps *steps)
{
	struct row *rows[] = {
		label__row(stages__label(stages, LABEL_METHOD, name_of_step(request, steps)),
			   request->pipeline),
		label__row(stages__label(stages, LABEL_COMPONENT, "component/model"),
			   request->pipeline),
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		if (rows[i] && rows[i]->coverage < COVERAGE_PARTIAL)
			rows[i]->coverage = COVERAGE_PARTIAL;
	}
}

/* Whether the sequences have grown by one token, as far as is known. */
static bool has_one_more(const struct steps *steps, const struct size *checked)
{
	const uint64_t prompt = steps->prompt.rank == 2 ? steps->prompt.extents[1] : 0;
	const uint64_t before = steps->length ?: prompt;

	return !before || checked->rank != 2 || checked->extents[1] == before + 1;
}

void steps__enter_stage(struct stages *stages, struct thread *thread, const struct rule *rule,
			const struct size *size, uint64_t now_ns)
{
	struct span *request = thread__request(thread);
	struct steps *steps = steps_of(request);
	const bool was_scored =
		request && close_implicit(stages, thread, INTERVAL_KEY(request), now_ns);

	if (steps && rule->next_row)
		steps->scored_rows = size->extents[0];
	if (!steps || !rule->is_token)
		return;
	/* Assisted decoding also checks its guesses before the model has, and may score them. */
	if (thread__find(thread, STEP_KEY(request)) < 0 &&
	    !(was_scored && has_one_more(steps, size)))
		return;
	if (!close_implicit(stages, thread, STEP_KEY(request), now_ns) &&
	    (steps->generation.token_ns || !request->underway))
		mark_unseen_step(stages, request, steps);
	count_token(stages, thread, steps, size, now_ns);
}

void steps__leave_stage(struct stages *stages, struct thread *thread, const struct rule *rule,
			uint64_t now_ns)
{
	const struct span *request = thread__request(thread);

	if (request && rule->next_row)
		open_implicit(stages, thread, rule->next_row, INTERVAL_KEY(request), now_ns, false);
}
