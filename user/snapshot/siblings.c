/* Groups sibling modules: the layers of a ModuleList or a Sequential, and their parts. */
#include "snapshot/snapshot.h"

#include <sys/param.h>

/* Net.blocks.5.conv becomes Net.blocks.*.conv. `out` must be as large as `path`. */
static void hide_indexes(const char *path, char *out)
{
	while (*path) {
		const size_t digits = *path == '.' ? strspn(path + 1, "0123456789") : 0;

		*out++ = *path++;
		if (digits && (!path[digits] || path[digits] == '.')) {
			*out++ = '*';
			path += digits;
		}
	}
	*out = '\0';
}

struct execprof_snapshot *snapshot__group_siblings(const struct execprof_snapshot *snapshot)
{
	struct execprof_snapshot *groups = calloc(1, sizeof(*groups));
	struct map known = { 0 };

	if (!groups)
		return NULL;
	array__for_each(entry, &snapshot->tables[EXECPROF_MODULES]) {
		char path[SNAPSHOT_TEXT_MAX];
		struct snapshot_row *sum;
		struct row_name key;

		hide_indexes(entry->row.name, path);
		key = snapshot__keep_name(
			groups, (struct row_name){ path, entry->row.pipeline, EXECPROF_MODULES });
		sum = snapshot__find_or_add(groups, &groups->tables[EXECPROF_MODULES], &known, &key,
					    sizeof(key));
		if (!sum)
			break;
		sum->row.name = key.name;
		sum->row.pipeline = key.pipeline;
		sum->overdue_ns = MAX(sum->overdue_ns, entry->overdue_ns);
		snapshot__add_row(groups, sum, entry);
	}
	map__clear(&known, free);
	return snapshot__finish(groups);
}
