#include "cli/command.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/sudo_user.h"
#include "cli/options.h"
#include "target/program.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_SIGNALLED 128

static _Noreturn void run_when_released(const char *program, char **argv, int gate)
{
	const int cause = sudo_user__become() ? errno : 0;
	char go;

	if (send(gate, &cause, sizeof(cause), MSG_NOSIGNAL) > 0 && !cause &&
	    read(gate, &go, 1) == 1) {
		execvp(program, argv);
		fprintf(stderr, PROGRAM ": cannot run %s: %s\n", argv[0], strerror(errno));
	}
	_exit(STATUS_CANNOT_RUN);
}

int command__prepare(struct command *command, char **argv, struct execprof_error *error)
{
	int ends[2], cause = ECHILD;

	*command = (struct command){ .program = program__find(argv[0]), .exit_fd = -1, .gate = -1 };
	if (!command->program)
		return error__set(error,
				  "cannot run %s: %s; give its path, since sudo changes PATH",
				  argv[0], strerror(errno));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error__set(error, "cannot start %s: %s", argv[0], strerror(errno));
	command->pid = fork();
	if (!command->pid) {
		close(ends[1]);
		run_when_released(command->program, argv, ends[0]);
	}
	close(ends[0]);
	command->gate = ends[1];
	if (command->pid < 0)
		return error__set(error, "cannot start %s: %s", argv[0], strerror(errno));
	signal(SIGCHLD, SIG_DFL); /* while SIGCHLD is ignored, the status is discarded */
	if (recv(command->gate, &cause, sizeof(cause), MSG_WAITALL) < 0 || cause)
		return error__set(
			error,
			"cannot run %s as the user who ran sudo: %s; to run it as root, unset SUDO_UID",
			argv[0], strerror(cause));
	command->exit_fd = (int)syscall(SYS_pidfd_open, command->pid, 0);
	return 0;
}

void command__release(struct command *command)
{
	send(command->gate, "", 1, MSG_NOSIGNAL);
}

bool command__has_ended(const struct command *command)
{
	return poll(&(struct pollfd){ command->exit_fd, POLLIN }, 1, 0) > 0;
}

int command__wait(struct command *command)
{
	int status;

	if (waitpid(command->pid, &status, 0) < 0)
		return EXIT_FAILURE;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

void command__free(struct command *command)
{
	if (command->program && command->gate >= 0)
		close(command->gate);
	if (command->program && command->exit_fd >= 0)
		close(command->exit_fd);
	free(command->program);
}
