/* Running another program to read what it prints. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#define CREDENTIALS_GROUPS_MAX 1024

struct credentials {
	uid_t uid;
	gid_t gid;
	gid_t groups[CREDENTIALS_GROUPS_MAX];
	size_t group_count;
};

/* Sets the groups from a list of numbers. */
void credentials__read_groups(struct credentials *credentials, const char *text);
/* Keeps our capabilities from the next program that we run. Returns -1, with errno, on failure. */
int credentials__drop_capabilities(void);
/* Becomes that user for good, without our capabilities. Returns -1, with errno, on failure. */
int credentials__assume(const struct credentials *credentials);

struct tool {
	pid_t pid;
	FILE *output;
};

/* `argv[0]` is a path. With NULL `credentials` the tool runs as we do. Its stderr is dropped. */
int tool__start(struct tool *tool, char *const *argv, const struct credentials *credentials);
void tool__finish(struct tool *tool);
