#include "report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "report/page.h"

#define PIPELINES_NAMED 4

/* Each level has one clause more than the level before. */
enum detail {
	WITH_TAX,
	WITH_OPS,
	WITH_OTHER,
	WITH_PROBES
};

bool summary__is_only_sampled(const struct execprof_snapshot *snapshot)
{
	return snapshot->overview.samples && !snapshot__has_timed_calls(snapshot);
}

static void add_mark(const struct execprof_snapshot *snapshot, char out[SUMMARY_MAX])
{
	if (!coverage__is_exact(snapshot->overview.coverage))
		text__append(out, SUMMARY_MAX, " [%s]", snapshot->overview.coverage);
}

static void format(const struct execprof_snapshot *snapshot, struct unit unit, enum detail detail,
		   char out[SUMMARY_MAX])
{
	const struct execprof_overview *overview = &snapshot->overview;
	const struct settled_summary *times = &snapshot->settled;
	const char *sign = times->estimated ? "~" : "";

	if (summary__is_only_sampled(snapshot)) {
		snprintf(out, SUMMARY_MAX, "sampled %s %s in busy threads, %" PRIu64 " samples",
			 unit__format(unit, overview->sampled_ns), unit__name(unit),
			 overview->samples);
		return;
	}
	snprintf(out, SUMMARY_MAX, "total %s%s %s", sign, unit__format(unit, times->total_ns),
		 unit__name(unit));
	if (!snapshot__has_pipelines(snapshot)) {
		text__append(out, SUMMARY_MAX, " in traced calls");
		add_mark(snapshot, out);
		return;
	}
	if (detail >= WITH_OPS)
		text__append(out, SUMMARY_MAX, ", %s %s%s",
			     snapshot->probes_ns ? "in operators" : "components", sign,
			     unit__format(unit, times->ops_ns));
	if (detail >= WITH_OTHER)
		text__append(out, SUMMARY_MAX, ", other %s%s", sign,
			     unit__format(unit, times->total_ns - times->ops_ns));
	text__append(out, SUMMARY_MAX, ", framework tax ");
	if (overview->framework_tax < 0)
		text__append(out, SUMMARY_MAX, "n/a");
	else
		text__append(out, SUMMARY_MAX, "%s%.1f%%", sign, 100 * overview->framework_tax);
	if (snapshot->tax_uncertainty >= 0)
		text__append(out, SUMMARY_MAX, " +/- %.1f",
			     ceil(1000 * snapshot->tax_uncertainty) / 10);
	add_mark(snapshot, out);
	if (detail >= WITH_PROBES && snapshot->probes_ns)
		text__append(out, SUMMARY_MAX, ", without ~%s of probes",
			     unit__format(unit, snapshot->probes_ns));
}

void summary__format(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		     char out[SUMMARY_MAX])
{
	format(snapshot, unit__of(unit, snapshot), WITH_PROBES, out);
}

void summary__fit(const struct execprof_snapshot *snapshot, enum execprof_unit unit, int columns,
		  char out[SUMMARY_MAX])
{
	for (int detail = WITH_PROBES; detail >= WITH_TAX; detail--) {
		format(snapshot, unit__of(unit, snapshot), detail, out);
		if (text__width(out) <= columns)
			return;
	}
	*strchrnul(out, ',') = '\0';
}

bool summary__tokens(const struct execprof_snapshot *snapshot, enum execprof_unit wanted,
		     char out[SUMMARY_MAX])
{
	const struct snapshot_generation *most = snapshot->generation.items;
	const struct unit unit = unit__of(wanted, snapshot);

	out[0] = '\0';
	if (!snapshot->generation.count || most->tokens_per_second < 0)
		return false;
	text__append(out, SUMMARY_MAX, "%.1f tokens/s", most->tokens_per_second);
	if (most->first_token.calls)
		text__append(out, SUMMARY_MAX, ", first %s %s",
			     unit__format(unit, most->first_token.p50_ns), unit__name(unit));
	if (most->between_tokens.calls)
		text__append(out, SUMMARY_MAX, ", next %s %s",
			     unit__format(unit, most->between_tokens.p50_ns), unit__name(unit));
	if (!most->lacks_prompt_tokens)
		text__append(out, SUMMARY_MAX, ", %" PRIu64 " in", most->prompt_tokens);
	text__append(out, SUMMARY_MAX, ", %" PRIu64 " out", most->output_tokens);
	return true;
}

void summary__pipelines(const struct execprof_snapshot *snapshot, char out[SUMMARY_MAX])
{
	const char *named[PIPELINES_NAMED];
	size_t count = 0;

	out[0] = '\0';
	array__for_each(entry, &snapshot->tables[EXECPROF_METHODS]) {
		const char *pipeline = entry->row.pipeline;
		size_t index = 0;

		while (index < count && named[index] != pipeline)
			index++;
		if (!pipeline || index < count)
			continue;
		text__append(out, SUMMARY_MAX, "%s%s", count ? ", " : "",
			     count < PIPELINES_NAMED ? pipeline : "...");
		if (count == PIPELINES_NAMED)
			return;
		named[count++] = pipeline;
	}
}

double summary__overhead(const struct execprof_snapshot *snapshot)
{
	uint64_t traced_ns = snapshot->processes.count ? 0 : snapshot->overview.duration_ns;

	array__for_each(process, &snapshot->processes)
		add_to(&traced_ns, process->duration_ns);
	return 100 * ratio(snapshot->overview.overhead_ns, traced_ns);
}
