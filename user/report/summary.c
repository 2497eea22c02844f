#include "report/summary.h"

#include <math.h>

#include "base/numbers.h"
#include "base/text.h"
#include "report/page.h"

#define PIPELINES_NAMED 4

void summary__format(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		     char out[SUMMARY_MAX])
{
	const struct execprof_overview *overview = &snapshot->overview;

	snprintf(out, SUMMARY_MAX, "total %s %s", unit__format(unit, overview->total_ns),
		 unit__name(unit));
	if (!snapshot__has_pipelines(snapshot)) {
		text__append(out, SUMMARY_MAX, " in traced calls");
		return;
	}
	text__append(out, SUMMARY_MAX, ", %s %s, other %s, framework tax ",
		     snapshot->probes_ns ? "in operators" : "components",
		     unit__format(unit, overview->ops_ns), unit__format(unit, snapshot->other_ns));
	if (overview->framework_tax < 0)
		text__append(out, SUMMARY_MAX, "n/a");
	else
		text__append(out, SUMMARY_MAX, "%.1f%%", 100 * overview->framework_tax);
	if (snapshot->tax_uncertainty >= 0)
		text__append(out, SUMMARY_MAX, " +/- %.1f",
			     ceil(1000 * snapshot->tax_uncertainty) / 10);
	if (snapshot->probes_ns)
		text__append(out, SUMMARY_MAX, ", without ~%s of probes",
			     unit__format(unit, snapshot->probes_ns));
}

void summary__pipelines(const struct execprof_snapshot *snapshot, char out[SUMMARY_MAX])
{
	const char *named[PIPELINES_NAMED];
	size_t count = 0;

	out[0] = '\0';
	array__for_each(entry, &snapshot->tables[EXECPROF_METHODS]) {
		const char *pipeline = entry->row.pipeline;

		for (size_t i = 0; i < count; i++)
			pipeline = named[i] == pipeline ? NULL : pipeline;
		if (!pipeline)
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
