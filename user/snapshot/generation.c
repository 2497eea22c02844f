#include "snapshot/generation.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/schema.h"

static struct snapshot_generation *find_or_add(struct execprof_snapshot *sum, const char *pipeline)
{
	struct snapshot_generation *added;

	array__for_each(generation, &sum->generation) {
		if (generation->pipeline == pipeline)
			return generation;
	}
	added = snapshot__add(sum, &sum->generation);
	if (added)
		added->pipeline = pipeline;
	return added;
}

void generation__merge(struct execprof_snapshot *sum, const struct execprof_snapshot *part)
{
	array__for_each(added, &part->generation) {
		struct snapshot_generation *all =
			find_or_add(sum, snapshot__keep(sum, added->pipeline));

		if (!all)
			return;
		schema__add(schema_generation, all, added);
		all->first_token.durations = snapshot__add_durations(
			sum, all->first_token.durations, added->first_token.durations);
		all->between_tokens.durations = snapshot__add_durations(
			sum, all->between_tokens.durations, added->between_tokens.durations);
	}
}

/* A saved histogram lacks its extremes, and so a loaded report keeps its own percentiles. */
static void finish_waits(struct token_waits *waits)
{
	struct histogram *durations = waits->durations;

	if (!durations)
		return;
	waits->max_ns = durations->max = MAX(durations->max, waits->max_ns);
	waits->calls = durations->count;
	waits->total_ns = durations->sum;
	waits->p50_ns = waits->p50_ns ?: histogram__percentile(durations, 50);
	waits->p99_ns = waits->p99_ns ?: histogram__percentile(durations, 99);
}

static int by_output(const void *first, const void *second)
{
	const struct snapshot_generation *a = first, *b = second;

	return COMPARE(b->output_tokens, a->output_tokens)
		       ?: text__compare(a->pipeline, b->pipeline);
}

void generation__finish(struct execprof_snapshot *snapshot)
{
	array__for_each(each, &snapshot->generation) {
		double busy_ns;

		finish_waits(&each->first_token);
		finish_waits(&each->between_tokens);
		busy_ns =
			(double)each->first_token.total_ns + (double)each->between_tokens.total_ns;
		each->output_tokens = each->lacks_output_tokens ? 0 : each->output_tokens;
		each->requests = each->first_token.calls;
		each->tokens_per_second = -1;
		if (busy_ns && !each->lacks_output_tokens)
			each->tokens_per_second = NS_PER_S * (double)each->output_tokens / busy_ns;
	}
	array__sort(&snapshot->generation, by_output);
}
