#include "cli/sudo_user.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/tool.h"

#define LINE_MAX_BYTES 16384
#define PASSWD_HOME 5

static bool read_id(const char *variable, unsigned int *id)
{
	const char *text = getenv(variable);
	unsigned long value;
	char *end;

	if (!text || *text < '0' || *text > '9')
		return false;
	value = strtoul(text, &end, 10);
	*id = value;
	return !*end && value < UINT_MAX;
}

static bool find(struct credentials *user)
{
	return !geteuid() && read_id("SUDO_UID", &user->uid) && read_id("SUDO_GID", &user->gid) &&
	       user->uid;
}

/* A static build cannot load the modules that know of LDAP's accounts, so it asks these tools. */
static bool ask(char *const *argv, char line[LINE_MAX_BYTES])
{
	struct tool tool;
	bool answered;

	if (tool__start(&tool, argv, NULL))
		return false;
	answered = fgets(line, LINE_MAX_BYTES, tool.output);
	tool__finish(&tool);
	return answered;
}

/* sudo has replaced USER, LOGNAME and HOME, by which programs find their model caches. */
static int restore_environment(char *account)
{
	const char *name = strsep(&account, ":"), *home = NULL;

	for (int field = 1; field <= PASSWD_HOME; field++)
		home = strsep(&account, ":");
	if (setenv("USER", name, true) || setenv("LOGNAME", name, true))
		return -1;
	return home ? setenv("HOME", home, true) : 0;
}

int sudo_user__become(void)
{
	struct credentials user = { 0 };
	char line[LINE_MAX_BYTES], uid[16];

	if (!find(&user))
		return credentials__drop_capabilities();
	snprintf(uid, sizeof(uid), "%u", user.uid);
	if (ask((char *[]){ "/usr/bin/id", "-G", uid, NULL }, line))
		credentials__read_groups(&user, line);
	if (ask((char *[]){ "/usr/bin/getent", "passwd", uid, NULL }, line) &&
	    restore_environment(line))
		return -1;
	return credentials__assume(&user);
}

bool sudo_user__chown(int fd)
{
	struct credentials user;

	return find(&user) && !fchown(fd, user.uid, user.gid);
}

uid_t sudo_user__uid(void)
{
	struct credentials user;

	return find(&user) ? user.uid : geteuid();
}

/* Runs in a child that becomes the user, so that groups and access control lists count. */
static bool could_write(int directory, const char *name)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
	return readlink(link, path, sizeof(path) - 1) > 0 && !sudo_user__become() &&
	       !access(path, X_OK) && !faccessat(directory, name, W_OK, 0);
}

/* The answer comes by a pipe, since an exit status is lost where SIGCHLD is ignored. */
bool sudo_user__may_write(int directory, const char *name)
{
	bool answer = false;
	int ends[2];
	pid_t child;

	if (sudo_user__uid() == geteuid())
		return true;
	if (pipe2(ends, O_CLOEXEC))
		return false;
	child = fork();
	if (!child) {
		answer = could_write(directory, name);
		_exit(write(ends[1], &answer, sizeof(answer)) < 0);
	}
	close(ends[1]);
	if (read(ends[0], &answer, sizeof(answer)) <= 0)
		answer = false;
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return answer;
}
