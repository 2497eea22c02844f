/* The command line. */
#pragma once

#include "report/report.h"

#define PROGRAM "execprof-bpf"

struct options {
	enum action {
		ACTION_TRACE,
		ACTION_REPORT,
		ACTION_DIFF,
		ACTION_DOCTOR,
		ACTION_INSPECT,
		ACTION_LIST,
		ACTION_PICK, /* as ACTION_TRACE, once the user has picked a process */
		ACTION_HELP,
		ACTION_VERSION,
	} action;

	struct pids {
		pid_t *items;
		size_t count, capacity;
	} pids;
	bool follow;
	char **command; /* NULL with -p */
	const char **py;
	const char **native;
	const char *preset;
	bool tensor_ops;
	bool instructions;
	const char *dump_tensors;
	uint64_t dump_limit; /* 0 without dump_tensors */
	const char *engine;
	const char *cuda;
	bool blocking;
	uint64_t duration_ns; /* 0 for no limit */
	uint64_t skip;
	bool no_tui;
	uint64_t interval_ns; /* 0 for none */
	const char *trace;
	const char *metrics;

	const char **files; /* of report and diff; or the name that inspect selects */
	size_t file_count;
	double fail_above;    /* a fraction, or DIFF_NO_LIMIT */
	bool source, strings; /* of inspect */

	struct report_style style;
	const char *note;
	const char *output; /* NULL for standard output */
};

int options__parse(struct options *options, int argc, char **argv, struct execprof_error *error);
void options__free(struct options *options);
/* Whether we are in the foreground of a terminal that has our input and output. */
bool options__have_terminal(void);
