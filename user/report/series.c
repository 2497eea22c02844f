#include "report/series.h"

#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"

#define MODULE_DEPTH_MAX 3 /* names in a path; indexes do not count */
#define FUNCTION_SHARE_MIN 0.01
#define FUNCTION_SAMPLES_MIN 20 /* of self time, so that its share is no accident */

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

static bool is_hot(const struct execprof_function *function, const struct execprof_overview *all)
{
	const double share = ratio(function->self_ns, all->sampled_ns);

	return share >= FUNCTION_SHARE_MIN && share * (double)all->samples >= FUNCTION_SAMPLES_MIN;
}

void series__keep_hot_functions(struct map *chosen, struct execprof_snapshot *snapshot)
{
	size_t kept = 0;

	array__for_each(function, &snapshot->functions) {
		char key[3 * SNAPSHOT_TEXT_MAX + 16];

		snprintf(key, sizeof(key), "%s\n%s\n%s\n%u", function->name, function->module ?: "",
			 function->file ?: "", function->line);
		if (map__count(chosen) < SERIES_FUNCTIONS_MAX &&
		    is_hot(function, &snapshot->overview))
			map__add_text(chosen, key);
		if (map__has_text(chosen, key))
			snapshot->functions.items[kept++] = *function;
	}
	snapshot->functions.count = kept;
}
