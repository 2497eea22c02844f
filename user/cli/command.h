/* -- COMMAND: a child that waits, before its exec, until the probes are in place. */
#pragma once

#include "execprof.h"

struct command {
	char *program;
	pid_t pid;
	int exit_fd; /* readable once the child has ended */
	int gate;    /* a byte releases the child; a close makes it exit without running anything */
};

/* Forks the child. On return, it has become the user that it will run as. */
int command__prepare(struct command *command, char **argv, struct execprof_error *error);
void command__release(struct command *command);
bool command__has_ended(const struct command *command);
/* Waits for the child, and returns its exit status as a shell would. */
int command__wait(struct command *command);
void command__free(struct command *command);
