#include "cli/live.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/sudo_user.h"
#include "report/report.h"

#define EARLY_NS (50 * NS_PER_MS)	  /* by which a refresh may seem to come too soon */
#define IDLE_TO_BUSY 39			  /* so the view takes at most 1/40 of a CPU */
#define MARKER_BYTES_A_SECOND (200 << 10) /* larger markers are recorded less often */
#define SAVES_A_SECOND_MAX 100

static bool is_older(const struct marker *marker, size_t seconds, uint64_t now_ns)
{
	return now_ns + EARLY_NS >= marker->time_ns + seconds * NS_PER_S;
}

static size_t seconds_between_markers(const struct live *live)
{
	return MIN(1 + live->marker_bytes / MARKER_BYTES_A_SECOND, VIEW_RECENT_S);
}

/* Markers as large as those of thousands of modules are kept only while the window is on. */
static bool are_markers_kept(const struct live *live)
{
	return view__wants_recent(live->view) ||
	       live->marker_bytes < (size_t)VIEW_RECENT_S / 2 * MARKER_BYTES_A_SECOND;
}

static bool is_marker_due(const struct live *live, uint64_t now_ns)
{
	if (!are_markers_kept(live) || live->kept == ARRAY_SIZE(live->past))
		return false;
	return !live->kept ||
	       is_older(&live->past[live->kept - 1], seconds_between_markers(live), now_ns);
}

static void drop_oldest_marker(struct live *live)
{
	marker__free(live->past);
	memmove(live->past, live->past + 1, --live->kept * sizeof(*live->past));
	live->past[live->kept] = (struct marker){ 0 };
}

uint64_t live__refresh(struct live *live)
{
	const uint64_t now_ns = clock__now(), effort_ns = clock__effort();
	struct execprof_snapshot *snapshot = NULL;
	struct marker *to = NULL;

	while (live->kept && !are_markers_kept(live))
		drop_oldest_marker(live);
	while (live->kept > 1 && is_older(&live->past[1], VIEW_RECENT_S, now_ns))
		drop_oldest_marker(live);
	if (is_marker_due(live, now_ns))
		to = &live->past[live->kept];
	if (view__wants_snapshot(live->view))
		view__drop_snapshot(live->view);
	if (to || view__wants_snapshot(live->view))
		snapshot = process_group__snapshot(
			live->group,
			view__wants_recent(live->view) && live->kept ? live->past : NULL, to);
	if (to && snapshot) {
		live->marker_bytes = marker__size(to);
		live->kept++;
	} else if (to) {
		marker__free(to);
	}
	view__show(live->view, snapshot);
	return IDLE_TO_BUSY * (clock__effort() - effort_ns);
}

/* Creates a file in the current directory, and never over another. */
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
	int cause = errno;

	if (file) {
		sudo_user__chown(fileno(file));
		cause = report__write(snapshot, (struct report_style){ EXECPROF_JSON }, file)
				? errno
				: 0;
		if (fclose(file))
			cause = cause ?: errno;
		if (cause)
			unlink(name);
	}
	if (cause)
		view__say(view, "Cannot save in this directory: %s; q prints the report",
			  strerror(cause));
	else
		view__say(view, "Saved %s", name);
}

static void time_function(struct live *live)
{
	const struct execprof_function *function = view__chosen_function(live->view);
	struct execprof_error error;

	if (!function->module)
		view__say(live->view, "Cannot time %s: its module is not known; name it with --py",
			  function->name);
	else if (process_group__time_function(live->group, function->module, function->name,
					      &error))
		view__say(live->view, "Cannot time %s: %s", function->name, error.message);
	else
		view__say(live->view, "Timing %s exactly from now on; 3 shows its row",
			  function->name);
}

bool live__take_keys(struct live *live)
{
	for (enum view_request request; (request = view__take_keys(live->view));) {
		if (request == VIEW_QUIT)
			return false;
		if (request == VIEW_RESET)
			process_group__reset(live->group);
		if (request == VIEW_SAVE)
			save(live->view);
		else if (request == VIEW_TIME_FUNCTION)
			time_function(live);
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
