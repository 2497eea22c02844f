#include "snapshot/lag.h"

#define SLOWER_MIN 0.05 /* than the others, in that row */
#define SHARE_MIN 0.01	/* of its time, which it would save by keeping up */

static bool has_calls(const struct portion *portion)
{
	return portion->calls && !portion->unknown;
}

/* Under CUDA a stage is judged by its settled time, if every process has one for it. */
static bool is_settled(const struct snapshot_row *entry)
{
	array__for_each(portion, &entry->by_process) {
		if (has_calls(portion) && !portion->estimated)
			return false;
	}
	return true;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static double time_lost(const struct snapshot_row *entry, const struct lag *lag)
{
	return (double)(lag->avg_ns - lag->others_avg_ns) *
	       (double)entry->by_process.items[lag->process].calls;
}

struct lag snapshot__find_lag(const struct execprof_snapshot *snapshot,
			      const struct snapshot_row *entry)
{
	const bool settled = is_settled(entry);
	ARRAY(uint64_t) averages = { 0 };
	struct lag lag = { 0 };

	array__for_each(portion, &entry->by_process) {
		uint64_t *avg_ns = has_calls(portion) ? array__add(&averages) : NULL;

		if (!avg_ns)
			continue;
		*avg_ns = (settled ? portion->estimate_ns : portion__counted_ns(portion)) /
			  portion->calls;
		if (*avg_ns > lag.avg_ns) {
			lag.avg_ns = *avg_ns;
			lag.process = portion - entry->by_process.items;
		}
	}
	if (averages.count > 1) {
		const size_t others = averages.count - 1;
		double whole_ns = (double)snapshot->processes.items[lag.process].total_ns;

		array__sort(&averages, ascending);
		lag.others_avg_ns =
			(averages.items[(others - 1) / 2] + averages.items[others / 2]) / 2;
		if ((double)lag.avg_ns > (1 + SLOWER_MIN) * (double)lag.others_avg_ns &&
		    time_lost(entry, &lag) >= SHARE_MIN * whole_ns)
			lag.row = snapshot_row__name(entry);
	}
	array__free(&averages);
	return lag;
}

/*
 * Ranks that keep step all take as long over a request: the others make up for the straggler by
 * waiting. So a lag in a component counts before any in a method.
 */
struct lag snapshot__find_straggler(const struct execprof_snapshot *snapshot)
{
	struct lag worst = { 0 };
	double worst_ns = 0;

	for (int table = 0; table < TABLES && snapshot->processes.count && !worst.row.name;
	     table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			struct lag lag;

			if (!snapshot_row__is_stage(entry))
				continue;
			lag = snapshot__find_lag(snapshot, entry);
			if (lag.row.name && time_lost(entry, &lag) > worst_ns) {
				worst_ns = time_lost(entry, &lag);
				worst = lag;
			}
		}
	}
	return worst;
}
