#include "cli/live.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "report/report.h"

#define MARK_EVERY_NS (NS_PER_S - 50 * NS_PER_MS) /* refreshes may come a little early */
#define SAVES_A_SECOND_MAX 100

void live__refresh(struct live *live)
{
	struct baseline *oldest = &live->seconds[live->oldest], newest = { 0 };
	const uint64_t now_ns = clock__now();
	const struct period period = {
		view__wants_recent(live->view) ? oldest : NULL,
		now_ns - live->marked_ns >= MARK_EVERY_NS ? &newest : NULL,
	};
	struct execprof_snapshot *snapshot = session__snapshot(live->session, period);

	if (snapshot && period.to) {
		baseline__free(oldest);
		*oldest = newest;
		live->oldest = (live->oldest + 1) % ARRAY_SIZE(live->seconds);
		live->marked_ns = now_ns;
	} else {
		baseline__free(&newest);
	}
	view__show(live->view, snapshot);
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

static void save(struct view *view)
{
	const struct execprof_snapshot *snapshot = view__snapshot(view);
	char name[96] = "";
	FILE *file = snapshot ? create_file(snapshot->overview.pid, name, sizeof(name)) : NULL;
	int cause = file ? 0 : errno;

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
			session__reset(live->session);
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
	for (size_t i = 0; i < ARRAY_SIZE(live->seconds); i++)
		baseline__free(&live->seconds[i]);
	*live = (struct live){ 0 };
}
