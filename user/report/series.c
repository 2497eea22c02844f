#include "report/series.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"

#define MODULE_DEPTH_MAX 3 /* names in a path; indexes do not count */

static int depth_of(const char *path)
{
	int depth = 1;

	while ((path = strchr(path, '.')))
		depth += *++path != '*';
	return depth;
}

/* Sorting by time would change the choice as the process runs. */
static int by_depth(const void *first, const void *second)
{
	const struct execprof_row *a = &(*(const struct snapshot_row *const *)first)->row;
	const struct execprof_row *b = &(*(const struct snapshot_row *const *)second)->row;

	return COMPARE(depth_of(a->name), depth_of(b->name)) ?: strcmp(a->name, b->name) ?: text__compare(a->pipeline, b->pipeline);
}

static bool choose_modules(struct series *series)
{
	array__for_each(entry, &series->groups->tables[EXECPROF_MODULES]) {
		const struct snapshot_row **slot;

		if (depth_of(entry->row.name) > MODULE_DEPTH_MAX)
			continue;
		slot = array__add(&series->modules);
		if (!slot)
			return false;
		*slot = entry;
	}
	array__sort(&series->modules, by_depth);
	series->modules.count = MIN(series->modules.count, SERIES_MODULES_MAX);
	return true;
}

/*
 * Merging a snapshot on its own joins its rows of equal name. A repeated series would be invalid.
 */
static struct execprof_snapshot *join_stages(const struct execprof_snapshot *snapshot)
{
	struct execprof_snapshot stages = *snapshot, *joined = NULL;
	typeof(&stages.tables[0]) roots = &stages.tables[EXECPROF_MODULES];
	bool ok = true;

	*roots = (typeof(*roots)){ 0 };
	array__for_each(entry, &snapshot->tables[EXECPROF_MODULES]) {
		struct snapshot_row *root;

		if (!snapshot_row__is_stage(entry))
			continue;
		root = array__add(roots);
		if (root)
			*root = *entry;
		ok &= root != NULL;
	}
	if (ok)
		joined = snapshot__merge(&(const struct execprof_snapshot *){ &stages }, NULL, 1);
	free(roots->items);
	return joined;
}

bool series__choose(struct series *series, const struct execprof_snapshot *snapshot)
{
	*series = (struct series){ join_stages(snapshot), snapshot__group_siblings(snapshot) };
	return series->stages && series->groups && choose_modules(series);
}

void series__free(struct series *series)
{
	execprof_snapshot__free(series->stages);
	execprof_snapshot__free(series->groups);
	array__free(&series->modules);
}
