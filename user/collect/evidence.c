#include "collect/evidence.h"

#define MODULE_NS_MIN 200000 /* shorter calls are too many to note */

static const struct request_evidence none;

static struct request_evidence *evidence_of(struct thread *thread)
{
	const struct span *top = thread__top(thread);

	if (!top)
		return NULL;
	return extras__get(&thread->stack.items[top->root].extras, &none, sizeof(none));
}

static void add_suspect(struct suspects *suspects, const void *subject, uint64_t ns)
{
	struct suspect *least = suspects->items;

	for (struct suspect *each = least; each < suspects->items + SUSPECTS; each++) {
		if (each->subject == subject) {
			each->ns += ns;
			return;
		}
		if (each->ns < least->ns)
			least = each;
	}
	*least = (struct suspect){ subject, ns };
}

void evidence__set_size(struct thread *thread, const struct size *size)
{
	struct request_evidence *evidence = evidence_of(thread);

	if (evidence && !evidence->size.rank)
		evidence->size = *size;
}

void evidence__add_tokens(struct thread *thread, uint64_t tokens)
{
	struct request_evidence *evidence = evidence_of(thread);

	if (evidence)
		evidence->output_tokens += tokens;
}

void evidence__add_holder(struct thread *thread, const char *holder, uint64_t ns)
{
	struct request_evidence *evidence = holder ? evidence_of(thread) : NULL;

	if (evidence)
		add_suspect(&evidence->holders, holder, ns);
}

void evidence__add_module(struct thread *thread, const struct row *row, uint64_t self_ns)
{
	struct request_evidence *evidence = self_ns >= MODULE_NS_MIN ? evidence_of(thread) : NULL;

	if (evidence)
		add_suspect(&evidence->modules, row, self_ns);
}

void evidence__add_function(struct thread *thread, const void *function, uint64_t ns)
{
	struct request_evidence *evidence = function ? evidence_of(thread) : NULL;

	if (evidence)
		add_suspect(&evidence->functions, function, ns);
}

const struct request_evidence *evidence__of(const struct span *request)
{
	const struct request_evidence *evidence = extras__find(request->extras, &none);

	return evidence ?: &none;
}
