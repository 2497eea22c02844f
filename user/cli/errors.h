/* Printing the command's errors. */
#pragma once

#include "execprof.h"

#define STATUS_USAGE 2

/*
 * Keeps the command line, so that an error whose remedy is sudo can give the line to run. `command`
 * points to the part after "--", or is NULL.
 */
void errors__keep_arguments(char **argv, char **command);
/* Prints an error, and returns the exit status that goes with it. */
int print_error(const struct execprof_error *error);
/* Prints the command line under sudo, unless we are root, to whom that is no help. */
void print_sudo_line(void);
