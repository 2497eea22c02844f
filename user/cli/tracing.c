/* Tracing a process or a command, from the options to the exit status. */
#include "cli/actions.h"

#include <errno.h>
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
	struct group_plan plan;
	struct process_group *group;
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

static int open_group(struct run *run, struct execprof_error *error)
{
	const struct options *options = run->options;

	if (options->blocking && setenv("CUDA_LAUNCH_BLOCKING", "1", true))
		return error__no_memory(error);
	/* First, so that the command inherits nothing else that we change. */
	if (options->command && command__prepare(&run->command, options->command, error))
		return -1;
	if (options->action == ACTION_TRACE && (run->signals = watch__take_signals()) < 0)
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
		.skip = options->skip,
		.note = options->note,
		.by_instruction = options->instructions,
		.dump_limit = options->dump_limit,
	};
	run->group = process_group__open(&run->plan, error);
	if (!run->group)
		return -1;
	watch__print_notes(run->group);
	return 0;
}

/*
 * We never signal the command. Ctrl-C has reached it too, and after -d it runs on in peace. Returns
 * its exit status if it failed, and else ours.
 */
static int await_command(struct run *run, enum ending ending, int status)
{
	process_group__close(run->group);
	run->group = NULL;
	if (ending == ENDING_DURATION || ending == ENDING_KEYBOARD)
		watch__wait(run->command.exit_fd, run->signals);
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

/* A command that was only looked at, with no function or framework named, need not have any. */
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
	enum ending ending;
	struct live live;
	bool empty, failed;
	int status;

	if (start(run, &error))
		return complain(&error);
	live = (struct live){ watch__announce(options, &run->plan), run->group };
	if (options->command)
		command__release(&run->command);
	ending = watch__trace(&run->outputs, &live, run->signals);
	empty = process_group__stop(run->group, &error);
	live__close(&live); /* which waits for a stopped terminal */
	failed = empty && expects_rows(options);
	status = outputs__finish(&run->outputs, failed);
	if (empty)
		complain(&error);
	if (failed)
		status = EXIT_FAILURE;
	return options->command ? await_command(run, ending, status) : status;
}

static int list(struct run *run)
{
	struct execprof_error error;

	if (open_group(run, &error))
		return complain(&error);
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
