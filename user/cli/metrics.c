#include "cli/metrics.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "report/hot_functions.h"

#define READABLE_BY_ALL 0644	 /* node_exporter runs as a user of its own */
#define KEPT_NS (300 * NS_PER_S) /* how long an ended process keeps its series */

struct written {
	uint64_t resets, total_ns, ops_ns;
	struct hot_functions functions;
};

int metrics__open(struct metrics *metrics, const char *path, struct execprof_error *error)
{
	struct stat status;

	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return error__set(
			error,
			"--metrics would replace %s, which is not a plain file; name one, such as execprof.prom in node_exporter's directory",
			path);
	if (output_file__open(&metrics->file, path, error))
		return -1;
	metrics->file.mode = READABLE_BY_ALL;
	return 0;
}

/*
 * A call that seemed open may turn out to have ended a moment before. Prometheus would take even so
 * small a fall of a counter for a restart, and count all of it again.
 */
static void keep_rising(struct written *last, struct execprof_snapshot *snapshot)
{
	struct execprof_overview *overview = &snapshot->overview;

	if (snapshot->resets != last->resets)
		*last = (struct written){ snapshot->resets, .functions = last->functions };
	overview->total_ns = last->total_ns = MAX(last->total_ns, overview->total_ns);
	overview->ops_ns = last->ops_ns = MAX(last->ops_ns, overview->ops_ns);
}

/* Where a PID has been used twice, its series are the later process's. */
static bool write_parts(struct metrics *metrics, const struct parts *parts, bool tracing,
			FILE *file)
{
	ARRAY(struct execprof_snapshot) shown = { 0 };
	struct map pids = { 0 };
	bool ok = true;

	while (ok && metrics->written.count < parts->count)
		ok = array__add(&metrics->written);
	for (size_t i = parts->count; ok && i--;) {
		const struct execprof_snapshot *part = parts->items[i];
		struct execprof_snapshot *copy;

		if (!part)
			hot_functions__clear(&metrics->written.items[i].functions);
		if (!part || map__get_id(&pids, part->overview.pid))
			continue;
		copy = array__add(&shown);
		ok = copy && map__put_id(&pids, part->overview.pid, copy);
		if (copy) {
			*copy = *part;
			keep_rising(&metrics->written.items[i], copy);
			hot_functions__keep(&metrics->written.items[i].functions, copy);
		}
	}
	ok = ok && !report__metrics(shown.items, shown.count, tracing, file);
	map__clear(&pids, NULL);
	array__free(&shown);
	return ok;
}

/* The temporary file's name does not end in .prom, so node_exporter ignores it. */
int metrics__write(struct metrics *metrics, struct process_group *group, bool tracing)
{
	struct output_file *file = &metrics->file;
	struct parts parts = { 0 };
	const bool failed = output_file__begin(file) ||
			    !process_group__parts(group, since(KEPT_NS, clock__now()), &parts) ||
			    !write_parts(metrics, &parts, tracing, file->stream) ||
			    output_file__commit(file);
	const int cause = errno;

	parts__free(&parts);
	output_file__end(file);
	errno = cause;
	return failed ? -1 : 0;
}

void metrics__close(struct metrics *metrics)
{
	array__for_each(written, &metrics->written)
		hot_functions__clear(&written->functions);
	array__free(&metrics->written);
	output_file__close(&metrics->file);
}
