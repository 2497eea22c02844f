/* The command line. */
#pragma once

#include "execprof.h"

#define PROGRAM "execprof-bpf"

struct options {
	enum {
		ACTION_TRACE,
		ACTION_LIST,
		ACTION_HELP,
		ACTION_VERSION,
	} action;
	pid_t pid;
	char **command; /* NULL with -p */
	const char **py;
	const char **native;
	const char *preset;
	const char *engine;
	const char *cuda;
	bool blocking;
	uint64_t duration_ns; /* 0 for no limit */
	bool no_tui;
	enum execprof_unit unit;
	enum execprof_format format;
	const char *output;
};

int options__parse(struct options *options, int argc, char **argv, struct execprof_error *error);
void options__print_help(FILE *out);
void options__free(struct options *options);
