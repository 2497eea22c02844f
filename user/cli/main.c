/* The command: a client of libexecprof, and the one place where errors are printed. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/watch.h"

#define STATUS_USAGE 2

struct run {
	struct options options;
	struct output output;
	struct command command;
	struct execprof *session;
	pid_t pid;
	int signals;
};

static int fail(const struct execprof_error *error)
{
	fprintf(stderr, PROGRAM ": %s\n", error->message);
	if (error->usage)
		fputs("Try '" PROGRAM " --help'.\n", stderr);
	return error->usage ? STATUS_USAGE : EXIT_FAILURE;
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

static int open_session(struct run *run, struct execprof_error *error)
{
	const struct options *options = &run->options;

	if (options->blocking && setenv("CUDA_LAUNCH_BLOCKING", "1", true))
		return error__no_memory(error);
	/* First, so that the command inherits nothing else that we change. */
	if (options->command && command__prepare(&run->command, options->command, error))
		return -1;
	if (options->action == ACTION_TRACE && (run->signals = watch__take_signals()) < 0)
		return error__set(error, "cannot take signals: %s", strerror(errno));
	run->pid = options->command ? run->command.pid : options->pid;
	allow_many_descriptors();
	run->session = execprof__open(
		&(struct execprof_options){
			.size = sizeof(struct execprof_options),
			.pid = run->pid,
			.program = run->command.program,
			.preset = options->preset,
			.py = options->py,
			.native = options->native,
			.engine = options->engine,
			.cuda = options->cuda,
		},
		error);
	if (!run->session)
		return -1;
	watch__print_notes(run->session);
	return 0;
}

static int report(struct run *run)
{
	struct execprof_error emptiness, error;
	const bool empty = execprof__stop(run->session, &emptiness);
	struct execprof_snapshot *snapshot = execprof__snapshot(run->session);
	const bool failed = snapshot ? output__write(&run->output, snapshot, &run->options, &error)
				     : error__no_memory(&error);

	execprof_snapshot__free(snapshot);
	if (failed)
		return fail(&error);
	return empty ? fail(&emptiness) : EXIT_SUCCESS;
}

/* We never signal the command. Ctrl-C has reached it too, and after -d it runs on in peace. */
static int await_command(struct run *run, enum ending ending, int status)
{
	const int exit_fd = fcntl(execprof__exit_fd(run->session), F_DUPFD_CLOEXEC, 0);

	execprof__close(run->session);
	run->session = NULL;
	if (ending == ENDING_DURATION || ending == ENDING_KEYBOARD)
		ending = watch__wait(exit_fd, run->signals, 0, NULL, NULL);
	close(exit_fd);
	if (ending == ENDING_TARGET)
		return command__wait(&run->command);
	fprintf(stderr, PROGRAM ": the command was left running, as process %d\n", run->pid);
	return status;
}

static int trace(struct run *run)
{
	const struct options *options = &run->options;
	struct execprof_error error;
	enum ending ending;
	struct view *view;
	int status;

	if (output__open(&run->output, options->output, &error) || open_session(run, &error))
		return fail(&error);
	if (execprof__start(run->session, &error))
		return fail(&error);
	view = watch__announce(options, run->pid);
	if (options->command)
		command__release(&run->command);
	ending = watch__wait(execprof__exit_fd(run->session), run->signals, options->duration_ns,
			     run->session, view);
	status = report(run);
	return options->command ? await_command(run, ending, status) : status;
}

static int list(struct run *run)
{
	struct execprof_error error;

	if (open_session(run, &error))
		return fail(&error);
	execprof__list(run->session, stdout);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct execprof_error error;
	struct run run = { .signals = -1 };
	int status = EXIT_SUCCESS;

	setlocale(LC_CTYPE, "");
	if (options__parse(&run.options, argc, argv, &error))
		status = fail(&error);
	else if (run.options.action == ACTION_HELP)
		options__print_help(stdout);
	else if (run.options.action == ACTION_VERSION)
		puts(PROGRAM " " EXECPROF_VERSION);
	else
		status = run.options.action == ACTION_LIST ? list(&run) : trace(&run);
	output__close(&run.output);
	execprof__close(run.session);
	command__free(&run.command);
	options__free(&run.options);
	return status;
}
