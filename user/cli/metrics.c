#include "cli/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/output.h"

#define READABLE_BY_ALL 0644 /* node_exporter runs as a user of its own */

/* Its name does not end in .prom, so node_exporter passes it over. */
static int open_draft(const char *path, char draft[PATH_MAX])
{
	if (snprintf(draft, PATH_MAX, "%s.XXXXXX", path) < PATH_MAX)
		return mkostemp(draft, O_CLOEXEC);
	errno = ENAMETOOLONG;
	return -1;
}

int metrics__open(struct metrics *metrics, const char *path, struct execprof_error *error)
{
	char draft[PATH_MAX];
	struct stat status;
	int fd;

	*metrics = (struct metrics){ path };
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return error__set(
			error,
			"--metrics would replace %s, which is not a plain file; name one, such as execprof.prom in node_exporter's directory",
			path);
	fd = open_draft(path, draft);
	if (fd < 0)
		return output__fail(path, "", error);
	close(fd);
	unlink(draft);
	return 0;
}

/*
 * A call that seemed open may turn out to have ended a moment before. Prometheus would take even so
 * small a fall of a counter for a restart, and count all of it again.
 */
static struct execprof_snapshot keep_rising(struct metrics *metrics,
					    struct execprof_snapshot snapshot)
{
	if (snapshot.resets != metrics->resets)
		*metrics = (struct metrics){ metrics->path, snapshot.resets };
	snapshot.overview.total_ns = metrics->total_ns =
		MAX(metrics->total_ns, snapshot.overview.total_ns);
	snapshot.overview.ops_ns = metrics->ops_ns = MAX(metrics->ops_ns, snapshot.overview.ops_ns);
	return snapshot;
}

int metrics__write(struct metrics *metrics, const struct execprof_snapshot *snapshot, bool tracing)
{
	const struct execprof_snapshot rising = keep_rising(metrics, *snapshot);
	const char *path = metrics->path;
	char draft[PATH_MAX];
	const int fd = open_draft(path, draft);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	int cause = 0;

	if (fd < 0)
		return -1;
	if (!file || fchmod(fd, READABLE_BY_ALL) || report__metrics(&rising, tracing, file))
		cause = errno;
	if ((file ? fclose(file) : close(fd)) || (!cause && rename(draft, path)))
		cause = cause ?: errno;
	if (cause)
		unlink(draft);
	errno = cause;
	return cause ? -1 : 0;
}
