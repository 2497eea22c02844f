#include "snapshot/straggler.h"

#define SLOWER_MIN 0.05 /* than the median of the others */
#define SHARE_MIN 0.01	/* of its total time, which it would save by keeping up */

static bool has_calls(const struct process_row *process)
{
	return process->calls && !process->unknown;
}

/* Under CUDA a stage is judged by its settled time, if every process has one for it. */
static bool is_settled(const struct snapshot_row *entry)
{
	array__for_each(process, &entry->by_process) {
		if (has_calls(process) && !process->estimated)
			return false;
	}
	return true;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static double time_lost(const struct snapshot_row *entry, const struct straggler *slow)
{
	return (double)(slow->avg_ns - slow->others_avg_ns) *
	       (double)entry->by_process.items[slow->process].calls;
}

struct straggler snapshot__straggler_in(const struct execprof_snapshot *snapshot,
					const struct snapshot_row *entry)
{
	const bool settled = is_settled(entry);
	ARRAY(uint64_t) averages = { 0 };
	struct straggler slow = { 0 };

	if (!snapshot_row__is_stage(entry))
		return slow;
	array__for_each(process, &entry->by_process) {
		const uint64_t host_ns = since(process->sampled_ns, process->total_ns);
		uint64_t *avg_ns = has_calls(process) ? array__add(&averages) : NULL;

		if (!avg_ns)
			continue;
		*avg_ns = (settled ? process->estimate_ns : host_ns) / process->calls;
		if (*avg_ns > slow.avg_ns) {
			slow.avg_ns = *avg_ns;
			slow.process = process - entry->by_process.items;
		}
	}
	if (averages.count > 1) {
		const size_t others = averages.count - 1;
		const double total_ns = (double)snapshot->processes.items[slow.process].total_ns;

		array__sort(&averages, ascending);
		slow.others_avg_ns =
			(averages.items[(others - 1) / 2] + averages.items[others / 2]) / 2;
		if ((double)slow.avg_ns > (1 + SLOWER_MIN) * (double)slow.others_avg_ns &&
		    time_lost(entry, &slow) >= SHARE_MIN * total_ns)
			slow.row = snapshot_row__name(entry);
	}
	array__free(&averages);
	return slow;
}

/*
 * Synchronised ranks all take equally long over a request, because the others wait for the slow
 * one. So a straggler in a component takes precedence over any in a method.
 */
struct straggler snapshot__find_straggler(const struct execprof_snapshot *snapshot)
{
	struct straggler worst = { 0 };
	double worst_ns = 0;

	for (int table = 0; table < TABLES && !worst.row.name; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			const struct straggler slow = snapshot__straggler_in(snapshot, entry);

			if (slow.row.name && time_lost(entry, &slow) > worst_ns) {
				worst_ns = time_lost(entry, &slow);
				worst = slow;
			}
		}
	}
	return worst;
}
