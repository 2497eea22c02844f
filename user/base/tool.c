#include "base/tool.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void credentials__read_groups(struct credentials *credentials, const char *text)
{
	credentials->group_count = 0;
	for (char *end; credentials->group_count < CREDENTIALS_GROUPS_MAX; text = end) {
		const gid_t group = strtoul(text, &end, 10);

		if (end == text)
			break;
		credentials->groups[credentials->group_count++] = group;
	}
}

/* The kernel clears the ambient set with the inheritable. Root gets the others anew at an exec. */
int credentials__drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (!geteuid() && syscall(SYS_capget, &header, sets))
		return -1;
	for (size_t i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
		sets[i].inheritable = 0;
	return (int)syscall(SYS_capset, &header, sets);
}

int credentials__assume(const struct credentials *credentials)
{
	if (credentials->uid != geteuid() &&
	    (setgroups(credentials->group_count, credentials->groups) || setgid(credentials->gid) ||
	     setuid(credentials->uid)))
		return -1;
	return credentials__drop_capabilities();
}

static _Noreturn void run(char *const *argv, const struct credentials *credentials, int output)
{
	const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(output, STDOUT_FILENO);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDERR_FILENO);
	if (!credentials || !credentials__assume(credentials))
		execv(argv[0], argv);
	_exit(EXIT_FAILURE);
}

int tool__start(struct tool *tool, char *const *argv, const struct credentials *credentials)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	tool->output = fdopen(ends[0], "r");
	tool->pid = tool->output ? fork() : -1;
	if (!tool->pid)
		run(argv, credentials, ends[1]);
	close(ends[1]);
	if (tool->pid > 0)
		return 0;
	if (tool->output)
		fclose(tool->output);
	else
		close(ends[0]);
	return -1;
}

void tool__finish(struct tool *tool)
{
	fclose(tool->output);
	waitpid(tool->pid, NULL, 0);
}
