#include "cli/live.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/invoker.h"
#include "report/report.h"

#define EARLY_NS (50 * NS_PER_MS) /* by which a refresh may seem to come too soon */
#define COUNTERS_A_SECOND 10000	  /* larger markers are recorded less often, to bound memory */
#define REST_TO_EFFORT 9
#define SAVES_A_SECOND_MAX 100

static bool is_older(const struct marker *marker, size_t seconds, uint64_t now_ns)
{
	return now_ns + EARLY_NS >= marker->time_ns + seconds * NS_PER_S;
}

static bool is_marker_due(const struct live *live, uint64_t now_ns)
{
	const struct marker *latest = &live->past[live->kept ? live->kept - 1 : 0];
	const size_t seconds = 1 + marker__size(latest) / COUNTERS_A_SECOND;

	return live->kept < ARRAY_SIZE(live->past) &&
	       is_older(latest, MIN(seconds, VIEW_RECENT_S), now_ns);
}

uint64_t live__refresh(struct live *live)
{
	const uint64_t now_ns = clock__now(), effort_ns = clock__effort();
	struct execprof_snapshot *snapshot;
	struct marker *to = NULL;

	while (live->kept > 1 && is_older(&live->past[1], VIEW_RECENT_S, now_ns)) {
		marker__free(live->past);
		memmove(live->past, live->past + 1, --live->kept * sizeof(*live->past));
		live->past[live->kept] = (struct marker){ 0 };
	}
	if (is_marker_due(live, now_ns))
		to = &live->past[live->kept];
	snapshot = family__snapshot(live->family,
				    view__wants_recent(live->view) ? live->past : NULL, to);
	if (to && snapshot)
		live->kept++;
	else if (to)
		marker__free(to);
	view__show(live->view, snapshot);
	return REST_TO_EFFORT * (clock__effort() - effort_ns);
}

/* In the current directory, and never over another file. */
static FILE *create_file(pid_t pid, char *name, size_t size)
{
	const time_t now = time(NULL);
	FILE *file = NULL;
	char stamp[32];
	struct tm local;

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	errno = EEXIST;
	for (int copy = 0; !file && errno == EEXIST && copy < SAVES_A_SECOND_MAX; copy++) {
		snprintf(name, size, "execprof-%d-%s%s%.0d.json", pid, stamp, copy ? "-" : "",
			 copy);
		file = fopen(name, "wxe");
	}
	return file;
}

static pid_t first_pid(const struct execprof_snapshot *snapshot)
{
	const bool is_merged = !snapshot->overview.pid && snapshot->processes.count;

	return is_merged ? snapshot->processes.items->pid : snapshot->overview.pid;
}

static void save(struct view *view)
{
	const struct execprof_snapshot *snapshot = view__snapshot(view);
	char name[96] = "";
	FILE *file = snapshot ? create_file(first_pid(snapshot), name, sizeof(name)) : NULL;
	int cause = file ? 0 : errno;

	if (file)
		invoker__give(fileno(file));
	if (file && report__write(snapshot, (struct report_style){ EXECPROF_JSON }, file))
		cause = errno;
	if (file && fclose(file))
		cause = cause ?: errno;
	if (file && cause)
		unlink(name);
	if (cause)
		view__say(view, "Cannot save in this directory: %s; q prints the report",
			  strerror(cause));
	else
		view__say(view, "Saved %s", name);
}

bool live__take_keys(struct live *live)
{
	for (enum view_wish wish; (wish = view__take_keys(live->view));) {
		if (wish == VIEW_QUIT)
			return false;
		if (wish == VIEW_RESET)
			family__reset(live->family);
		if (wish == VIEW_SAVE)
			save(live->view);
		else
			live__refresh(live);
	}
	return true;
}

void live__close(struct live *live)
{
	view__close(live->view);
	for (size_t i = 0; i < live->kept; i++)
		marker__free(&live->past[i]);
	*live = (struct live){ 0 };
}
