#include "cli/watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/complain.h"

#define REFRESH_NS (500 * NS_PER_MS)
#define METRICS_NS (2 * NS_PER_S)
#define NEVER UINT64_MAX
#define SLEEP_NS_MAX (3600 * NS_PER_S)

int watch__take_signals(void)
{
	struct sigaction hangup;
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGQUIT);
	sigaddset(&endings, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* nohup */
		sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &endings, SFD_CLOEXEC);
}

void watch__print_notes(struct process_group *group)
{
	struct execprof_snapshot *snapshot = process_group__snapshot(group, NULL, NULL);
	const char *note;

	for (size_t i = 0; snapshot && (note = execprof_snapshot__note(snapshot, i)); i++)
		fprintf(stderr, PROGRAM ": note: %s\n", note);
	execprof_snapshot__free(snapshot);
}

struct view *watch__announce(const struct options *options, const struct group_plan *plan)
{
	/* By a command, by reports of intervals, or by a shell that put us in the background. */
	const bool is_taken = options->command || (options->interval_ns && !options->output) ||
			      !isatty(STDOUT_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp();
	struct view *view = is_taken || options->no_tui ? NULL : view__open(options->style.unit);
	char pids[SNAPSHOT_TEXT_MAX] = "";

	if (view)
		return view;
	for (size_t i = 0; i < plan->count; i++)
		text__append(pids, sizeof(pids), "%s%d", i ? ", " : "", plan->pids[i]);
	fprintf(stderr, PROGRAM ": tracing process%s %s%s; Ctrl-C to report\n",
		plan->count > 1 ? "es" : "", pids, plan->follow ? " and all descendants" : "");
	return NULL;
}

static enum ending read_signal(int signals)
{
	struct signalfd_siginfo signal;

	if (read(signals, &signal, sizeof(signal)) == sizeof(signal) &&
	    signal.ssi_signo != SIGHUP && signal.ssi_code == SI_KERNEL)
		return ENDING_KEYBOARD;
	return ENDING_SIGNAL;
}

/* `keys` is -1 without a view. A key or a resize ends the sleep too. */
static enum ending sleep_until(uint64_t wake_ns, int exit_fd, int signals, int keys)
{
	const uint64_t sleep_ns = MIN(since(clock__now(), wake_ns), SLEEP_NS_MAX);
	struct pollfd waits[] = {
		{ .fd = exit_fd, .events = POLLIN },
		{ .fd = signals, .events = POLLIN },
		{ .fd = keys, .events = POLLIN },
	};

	poll(waits, ARRAY_SIZE(waits), (int)((sleep_ns + NS_PER_MS - 1) / NS_PER_MS));
	if (waits[0].revents)
		return ENDING_TARGET;
	if (waits[1].revents)
		return read_signal(signals);
	return waits[2].revents & ~POLLIN ? ENDING_SIGNAL : ENDING_NONE;
}

void watch__wait(int exit_fd, int signals)
{
	while (!sleep_until(NEVER, exit_fd, signals, -1))
		continue;
}

/* Keeps to its beat, and drops the turns that were missed. */
static bool is_due(uint64_t *due_ns, uint64_t every_ns)
{
	const uint64_t now_ns = clock__now();

	if (!every_ns || now_ns < *due_ns)
		return false;
	*due_ns += ((now_ns - *due_ns) / every_ns + 1) * every_ns;
	return true;
}

static void update_metrics(struct outputs *outputs, struct view *view)
{
	const struct execprof_error *failure = outputs__update_metrics(outputs);

	if (failure && view)
		view__say(view, "%s", failure->message);
	else if (failure)
		complain(failure);
}

enum ending watch__trace(struct outputs *outputs, struct live *live, int signals)
{
	const struct options *options = outputs->options;
	const uint64_t now_ns = clock__now();
	const uint64_t end_ns = options->duration_ns ? now_ns + options->duration_ns : NEVER;
	uint64_t refresh_ns = live->view ? now_ns : NEVER;
	uint64_t metrics_ns = options->metrics ? now_ns : NEVER;
	uint64_t interval_ns = options->interval_ns ? now_ns + options->interval_ns : NEVER;
	enum ending ending = ENDING_NONE;

	while (!ending) {
		/* One that ends with the run is reported with it. */
		if (interval_ns > end_ns - NS_PER_MS)
			interval_ns = NEVER;
		if (clock__now() >= end_ns || (is_due(&interval_ns, options->interval_ns) &&
					       !outputs__report_interval(outputs)))
			return ENDING_DURATION;
		if (is_due(&refresh_ns, REFRESH_NS)) {
			const uint64_t rest_ns = live__refresh(live);

			refresh_ns = MAX(refresh_ns, clock__now() + rest_ns);
		}
		if (is_due(&metrics_ns, METRICS_NS))
			update_metrics(outputs, live->view);
		ending = sleep_until(MIN(MIN(end_ns, refresh_ns), MIN(metrics_ns, interval_ns)),
				     process_group__exit_fd(outputs->group), signals,
				     live->view ? STDIN_FILENO : -1);
		if (!ending && live->view && !live__take_keys(live))
			ending = ENDING_KEYBOARD;
	}
	return ending;
}
