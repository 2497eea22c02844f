/* Tracing a process or a command, from the options to the exit status. */
#include "cli/actions.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/complain.h"
#include "cli/watch.h"

struct run {
	const struct options *options;
	struct outputs outputs;
	struct command command;
	struct execprof *session;
	pid_t pid;
	int signals;
};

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
	const struct options *options = run->options;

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

/* We never signal the command. Ctrl-C has reached it too, and after -d it runs on in peace. */
static int await_command(struct run *run, enum ending ending, int status)
{
	const int exit_fd = fcntl(execprof__exit_fd(run->session), F_DUPFD_CLOEXEC, 0);

	execprof__close(run->session);
	run->session = NULL;
	if (ending == ENDING_DURATION || ending == ENDING_KEYBOARD)
		ending = watch__wait(exit_fd, run->signals);
	close(exit_fd);
	if (ending == ENDING_TARGET)
		return command__wait(&run->command);
	fprintf(stderr, PROGRAM ": the command was left running, as process %d\n", run->pid);
	return status;
}

static int start(struct run *run, struct execprof_error *error)
{
	if (outputs__open(&run->outputs, run->options, error) || open_session(run, error))
		return -1;
	session__skip(run->session, run->options->skip);
	session__set_note(run->session, run->options->note);
	if (outputs__begin(&run->outputs, run->session, error))
		return -1;
	return execprof__start(run->session, error);
}

static int trace(struct run *run)
{
	const struct options *options = run->options;
	struct execprof_error error;
	enum ending ending;
	struct live live;
	bool empty;
	int status;

	if (start(run, &error))
		return complain(&error);
	live = (struct live){ watch__announce(options, run->pid), run->session };
	if (options->command)
		command__release(&run->command);
	ending = watch__trace(&run->outputs, &live, run->signals);
	empty = execprof__stop(run->session, &error);
	live__close(&live); /* which waits for a stopped terminal */
	status = outputs__finish(&run->outputs);
	if (empty)
		status = complain(&error);
	return options->command ? await_command(run, ending, status) : status;
}

static int list(struct run *run)
{
	struct execprof_error error;

	if (open_session(run, &error))
		return complain(&error);
	execprof__list(run->session, stdout);
	return EXIT_SUCCESS;
}

int action__trace(const struct options *options)
{
	struct run run = { options, .signals = -1 };
	const int status = options->action == ACTION_LIST ? list(&run) : trace(&run);

	execprof__close(run.session);
	outputs__close(&run.outputs);
	command__free(&run.command);
	return status;
}
