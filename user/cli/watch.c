#include "cli/watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

#define REFRESH_NS (500 * NS_PER_MS)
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
	return signalfd(-1, &endings, SFD_CLOEXEC);
}

void watch__print_notes(struct execprof *session)
{
	struct execprof_snapshot *snapshot = execprof__snapshot(session);
	const char *note;

	for (size_t i = 0; snapshot && (note = execprof_snapshot__note(snapshot, i)); i++)
		fprintf(stderr, PROGRAM ": note: %s\n", note);
	execprof_snapshot__free(snapshot);
}

struct view *watch__announce(const struct options *options, pid_t pid)
{
	/* A command keeps the terminal for itself, and so does a shell that put us in the
	 * background. */
	const bool has_terminal =
		!options->command && isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
	struct view *view = has_terminal && !options->no_tui ? view__open(options->unit) : NULL;

	if (!view)
		fprintf(stderr, PROGRAM ": tracing process %d; Ctrl-C to report\n", pid);
	return view;
}

static enum ending read_signal(int signals)
{
	struct signalfd_siginfo signal;

	if (read(signals, &signal, sizeof(signal)) == sizeof(signal) &&
	    signal.ssi_signo != SIGHUP && signal.ssi_code == SI_KERNEL)
		return ENDING_KEYBOARD;
	return ENDING_SIGNAL;
}

static enum ending wait_for_ending(int exit_fd, int signals, uint64_t deadline_ns,
				   struct execprof *session, struct view *view)
{
	uint64_t refresh_ns = view ? 0 : UINT64_MAX, now_ns;

	while ((now_ns = clock__now()) < deadline_ns) {
		struct pollfd waits[] = {
			{ .fd = exit_fd, .events = POLLIN },
			{ .fd = signals, .events = POLLIN },
			{ .fd = view ? STDIN_FILENO : -1, .events = POLLIN },
		};
		uint64_t sleep_ns;

		if (now_ns >= refresh_ns) {
			view__show(view, execprof__snapshot(session));
			refresh_ns = now_ns + REFRESH_NS;
		}
		sleep_ns = MIN(MIN(deadline_ns, refresh_ns) - now_ns, SLEEP_NS_MAX);
		poll(waits, ARRAY_SIZE(waits), (int)((sleep_ns + NS_PER_MS - 1) / NS_PER_MS));
		if (waits[0].revents)
			return ENDING_TARGET;
		if (waits[1].revents)
			return read_signal(signals);
		if (waits[2].revents & ~POLLIN)
			return ENDING_SIGNAL;
		if (view && !view__take_keys(view)) /* a resize comes as a key too */
			return ENDING_KEYBOARD;
	}
	return ENDING_DURATION;
}

enum ending watch__wait(int exit_fd, int signals, uint64_t duration_ns, struct execprof *session,
			struct view *view)
{
	const enum ending ending = wait_for_ending(
		exit_fd, signals, duration_ns ? clock__now() + duration_ns : UINT64_MAX, session,
		view);

	view__close(view);
	return ending;
}
