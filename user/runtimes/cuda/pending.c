#include "runtimes/cuda/pending.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/numbers.h"

struct tree_row {
	uint64_t settled_ns; /* of all its branches */
	double guess_ns;     /* what its estimate has beyond that, for each call */
};

static void find_guesses(struct execprof_snapshot *snapshot, struct map *rows)
{
	array__for_each(branch, &snapshot->tree) {
		struct tree_row *row = map__get(rows, &branch->row, sizeof(branch->row));

		row = row ?: map__add(rows, &branch->row, sizeof(branch->row), sizeof(*row));
		if (snapshot__check(snapshot, row))
			row->settled_ns += branch->settled_ns;
	}
	snapshot__for_each_row(entry, snapshot) {
		const struct execprof_settled *settled = &entry->row.settled;
		const struct row_name name = snapshot_row__name(entry);
		struct tree_row *row = map__get(rows, &name, sizeof(name));

		if (row && settled->unbounded)
			row->guess_ns = ratio(since(row->settled_ns, settled->estimate_ns),
					      entry->row.calls);
	}
}

struct pending_time pending__add_to_tree(struct execprof_snapshot *snapshot)
{
	const bool has_pipelines = snapshot__has_pipelines(snapshot);
	struct pending_time *below = calloc(snapshot->tree.count + 1, sizeof(*below)), all = { 0 };
	struct map rows = { 0 };

	if (!snapshot__check(snapshot, below))
		return all;
	find_guesses(snapshot, &rows);
	for (size_t i = snapshot->tree.count; i--;) {
		struct branch *branch = &snapshot->tree.items[i];
		const struct tree_row *row = map__get(&rows, &branch->row, sizeof(branch->row));
		const uint64_t own_ns = row ? (uint64_t)(row->guess_ns * (double)branch->calls) : 0;
		/* A caller that is still open has no guess of its own. */
		const uint64_t ns = MAX(own_ns, below[i].requests_ns);
		struct pending_time *sum = &all;

		branch->settled_ns += own_ns;
		if (!snapshot__is_request(snapshot, branch, has_pipelines)) {
			if (!branch->nested)
				continue;
			sum = &below[branch->parent];
		}
		sum->requests_ns += ns;
		sum->ops_ns += branch->row.table == EXECPROF_COMPONENTS ? ns : below[i].ops_ns;
	}
	map__clear(&rows, free);
	free(below);
	return all;
}
