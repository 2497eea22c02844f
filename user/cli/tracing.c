/* Traces a process or a command: sets up, runs the main loop, and reports. */
#include "cli/actions.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/outputs.h"

#define REFRESH_NS (500 * NS_PER_MS)
#define METRICS_NS (2 * NS_PER_S)
#define NEVER UINT64_MAX
#define SLEEP_NS_MAX (3600 * NS_PER_S)

enum stop_cause {
	STOP_NONE,
	STOP_TARGET,   /* all processes have ended */
	STOP_DURATION, /* -d, or reports of intervals have nowhere to go */
	STOP_KEYBOARD, /* q or Ctrl-C */
	STOP_SIGNAL,   /* from another process, or a hang-up */
};

struct run {
	const struct options *options;
	struct outputs outputs;
	struct command command;
	struct group_plan plan;
	struct process_group *group;
	int signals;
};

/* --- The main loop --- */

static enum stop_cause read_signal(int signals)
{
	struct signalfd_siginfo signal;

	if (read(signals, &signal, sizeof(signal)) == sizeof(signal) &&
	    signal.ssi_signo != SIGHUP && signal.ssi_code == SI_KERNEL)
		return STOP_KEYBOARD;
	return STOP_SIGNAL;
}

/* `keys` is -1 without a view. A key or a resize ends the sleep too. */
static enum stop_cause sleep_until(uint64_t wake_ns, int exit_fd, int signals, int keys)
{
	const uint64_t sleep_ns = MIN(since(clock__now(), wake_ns), SLEEP_NS_MAX);
	struct pollfd waits[] = {
		{ .fd = exit_fd, .events = POLLIN },
		{ .fd = signals, .events = POLLIN },
		{ .fd = keys, .events = POLLIN },
	};

	poll(waits, ARRAY_SIZE(waits), (int)((sleep_ns + NS_PER_MS - 1) / NS_PER_MS));
	if (waits[0].revents)
		return STOP_TARGET;
	if (waits[1].revents)
		return read_signal(signals);
	return waits[2].revents & ~POLLIN ? STOP_SIGNAL : STOP_NONE;
}

/* Whether a periodic task is due. If so, schedules its next turn, skipping any that were missed. */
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
		print_error(failure);
}

/* Keeps the outputs and the view, if there is one, up to date until tracing ends. */
static enum stop_cause main_loop(struct outputs *outputs, struct live *live, int signals)
{
	const struct options *options = outputs->options;
	const uint64_t now_ns = clock__now();
	const uint64_t end_ns = options->duration_ns ? now_ns + options->duration_ns : NEVER;
	uint64_t refresh_ns = live->view ? now_ns : NEVER;
	uint64_t metrics_ns = options->metrics ? now_ns : NEVER;
	uint64_t interval_ns = options->interval_ns ? now_ns + options->interval_ns : NEVER;
	enum stop_cause cause = STOP_NONE;

	while (!cause) {
		/* An interval that ends with the run is reported with it. */
		if (interval_ns > end_ns - NS_PER_MS)
			interval_ns = NEVER;
		if (clock__now() >= end_ns || (is_due(&interval_ns, options->interval_ns) &&
					       !outputs__report_interval(outputs)))
			return STOP_DURATION;
		if (is_due(&refresh_ns, REFRESH_NS)) {
			const uint64_t rest_ns = live__refresh(live);

			refresh_ns = MAX(refresh_ns, clock__now() + rest_ns);
		}
		if (is_due(&metrics_ns, METRICS_NS))
			update_metrics(outputs, live->view);
		cause = sleep_until(MIN(MIN(end_ns, refresh_ns), MIN(metrics_ns, interval_ns)),
				    process_group__exit_fd(outputs->group), signals,
				    live->view ? STDIN_FILENO : -1);
		if (!cause && live->view && !live__take_keys(live))
			cause = STOP_KEYBOARD;
	}
	return cause;
}

/* --- Before and after --- */

/* Blocks the signals that end tracing. Returns the descriptor that they arrive on, or -1. */
static int take_signals(void)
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

static void print_notes(struct process_group *group)
{
	struct execprof_snapshot *snapshot = process_group__snapshot(group, NULL, NULL);
	const char *note;

	for (size_t i = 0; snapshot && (note = execprof_snapshot__note(snapshot, i)); i++)
		fprintf(stderr, PROGRAM ": note: %s\n", note);
	execprof_snapshot__free(snapshot);
}

/* Says that tracing has begun: by opening the view, which it returns, or else in a line. */
static struct view *announce(const struct options *options, const struct group_plan *plan)
{
	/* A command or interval reports may need it, or we may be in the background. */
	const bool terminal_is_taken = options->command ||
				       (options->interval_ns && !options->output) ||
				       !options__have_terminal();
	struct view *view =
		terminal_is_taken || options->no_tui ? NULL : view__open(options->style.unit);
	char pids[SNAPSHOT_TEXT_MAX] = "";

	if (view)
		return view;
	for (size_t i = 0; i < plan->count; i++)
		text__append(pids, sizeof(pids), "%s%d", i ? ", " : "", plan->pids[i]);
	fprintf(stderr, PROGRAM ": tracing process%s %s%s; Ctrl-C to report\n",
		plan->count > 1 ? "es" : "", pids, plan->follow ? " and all descendants" : "");
	return NULL;
}

/* Before Linux 6.6, each probe takes two descriptors. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int open_group(struct run *run, struct execprof_error *error)
{
	const struct options *options = run->options;

	if (options->blocking && setenv("CUDA_LAUNCH_BLOCKING", "1", true))
		return error__no_memory(error);
	/* First, so that the command inherits nothing else that we change. */
	if (options->command && command__prepare(&run->command, options->command, error))
		return -1;
	if (options->action == ACTION_TRACE && (run->signals = take_signals()) < 0)
		return error__set(error, "cannot take signals: %s", strerror(errno));
	allow_many_descriptors();
	run->plan = (struct group_plan){
		.options = {
			.program = run->command.program,
			.preset = options->preset,
			.py = options->py,
			.native = options->native,
			.engine = options->engine,
			.cuda = options->cuda,
			.tensor_ops = options->tensor_ops,
		},
		.pids = options->command ? &run->command.pid : options->pids.items,
		.count = options->command ? 1 : options->pids.count,
		.follow = options->follow,
		.may_follow = options->pids.count == 1 && !options->py[0] && !options->native[0] &&
 !options->dump_limit,
		.skip = options->skip,
		.note = options->note,
		.by_instruction = options->instructions,
		.dump_limit = options->dump_limit,
	};
	run->group = process_group__open(&run->plan, error);
	if (!run->group)
		return -1;
	print_notes(run->group);
	return 0;
}

/*
 * The command is never signalled: Ctrl-C has reached it too, and after -d it runs on. Returns its
 * exit status if it failed, and otherwise `status`.
 */
static int await_command(struct run *run, enum stop_cause cause, int status)
{
	process_group__close(run->group);
	run->group = NULL;
	if (cause == STOP_DURATION || cause == STOP_KEYBOARD) {
		while (!sleep_until(NEVER, run->command.exit_fd, run->signals, -1))
			continue;
	}
	if (command__has_ended(&run->command))
		return command__wait(&run->command) ?: status;
	fprintf(stderr, PROGRAM ": the command was left running, as process %d\n",
		run->command.pid);
	return status;
}

static int start(struct run *run, struct execprof_error *error)
{
	if (outputs__open(&run->outputs, run->options, error) || open_group(run, error))
		return -1;
	return outputs__start(&run->outputs, run->group, error);
}

/* A command for which no function or preset was named may end without rows. */
static bool expects_rows(const struct options *options)
{
	const char *preset = options->preset ?: "auto";

	return !options->command || options->py[0] || options->native[0] ||
	       (strcmp(preset, "auto") != 0 && strcmp(preset, "none") != 0);
}

static int trace(struct run *run)
{
	const struct options *options = run->options;
	struct execprof_error error;
	enum stop_cause cause;
	struct live live;
	bool empty, failed;
	int status;

	if (start(run, &error))
		return print_error(&error);
	live = (struct live){ announce(options, &run->plan), run->group };
	if (options->command)
		command__release(&run->command);
	cause = main_loop(&run->outputs, &live, run->signals);
	empty = process_group__stop(run->group, &error);
	live__close(&live); /* which waits for a stopped terminal */
	failed = empty && expects_rows(options);
	status = outputs__finish(&run->outputs, failed);
	if (empty)
		print_error(&error);
	if (failed)
		status = EXIT_FAILURE;
	return options->command ? await_command(run, cause, status) : status;
}

static int list(struct run *run)
{
	struct execprof_error error;

	if (open_group(run, &error))
		return print_error(&error);
	process_group__list(run->group, stdout);
	return EXIT_SUCCESS;
}

int action__trace(const struct options *options)
{
	struct run run = { options, .signals = -1 };
	const int status = options->action == ACTION_LIST ? list(&run) : trace(&run);

	process_group__close(run.group);
	outputs__close(&run.outputs);
	command__free(&run.command);
	return status;
}
