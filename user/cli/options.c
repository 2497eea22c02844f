#include "cli/options.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"

#define INTERVAL_NS_MIN 10000000
#define DUMP_LIMIT_DEFAULT (16 << 20)

static const char *const subcommands[] = {
	[ACTION_REPORT] = "report",
	[ACTION_DIFF] = "diff",
	[ACTION_DOCTOR] = "doctor",
	[ACTION_INSPECT] = "inspect",
};

static int apply(struct options *options, const struct flag *flag, const char *value,
		 struct execprof_error *error)
{
	const char *action = "tracing, but with diff";

	if (flag__check_choice(flag, value, error))
		return -1;
	if (flag->actions & 1U << options->action)
		return flag->parse(flag, value, (char *)options + flag->member, error);
	if (options->files)
		action = subcommands[options->action];
	else if (flag->actions & 1U << ACTION_INSPECT)
		action = "tracing, but with inspect";
	return error__usage(error, "--%s does not go with %s", flag->name, action);
}

static bool only_prints(const struct options *options)
{
	return options->action == ACTION_HELP || options->action == ACTION_VERSION;
}

/* A subcommand's files and flags may come in any order. Flags after a command are its own. */
static int parse_flags(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	const char *letters = options->files ? "-:p:d:o:h" : "+:p:d:o:h";
	struct option longs[FLAGS_MAX] = { 0 };
	int key;

	for (size_t i = 0; flags[i].name; i++)
		longs[i] = (struct option){ flags[i].name, !!flags[i].argument, NULL,
					    flag__key(&flags[i]) };
	optind = 0;
	while (!only_prints(options) &&
	       (key = getopt_long(argc, argv, letters, longs, NULL)) != -1) {
		const struct flag *flag = flags__find(key == ':' ? optopt : key);

		if (key == 1 && options->files)
			options->files[options->file_count++] = optarg;
		else if (!flag && optopt && !flags__find(optopt))
			return error__usage(error, "unknown option -%c", optopt);
		else if (!flag)
			return error__usage(error, "unknown option %s", argv[optind - 1]);
		else if (key == ':')
			return error__usage(error, "%s needs %s", argv[optind - 1], flag->argument);
		else if (apply(options, flag, optarg, error))
			return -1;
	}
	return 0;
}

/* These formats have no form for a series of reports, nor for anything but a report. */
static bool holds_one_report(const struct options *options)
{
	return options->style.format == EXECPROF_HTML || options->style.format == EXECPROF_FOLDED;
}

static int check_dump(struct options *options, struct execprof_error *error)
{
	if (options->dump_limit && !options->dump_tensors)
		return error__usage(error, "--dump-limit needs --dump-tensors DIR");
	if (options->dump_tensors && (options->follow || options->pids.count > 1))
		return error__usage(error,
				    "--dump-tensors takes one process; name that alone with -p");
	if (options->dump_tensors && !options->dump_limit)
		options->dump_limit = DUMP_LIMIT_DEFAULT;
	return 0;
}

bool options__have_terminal(void)
{
	return isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* A script that gives options but no target has made a mistake, and must not get a list. */
static bool asks_for_a_list(const struct options *options, int argc, char **argv)
{
	if (options->action != ACTION_TRACE || options->pids.count || options->command)
		return false;
	return argc <= 1 ||
	       (options__have_terminal() && !options->no_tui && strcmp(argv[argc - 1], "--") != 0);
}

static int check_tracing(struct options *options, int argc, char **argv,
			 struct execprof_error *error)
{
	const char *files[] = { options->output, options->trace, options->metrics };

	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		return error__usage(
			error, "unexpected %s: a process goes after -p, and a command after --",
			argv[optind]);
	options->command = optind < argc ? argv + optind : NULL;
	if (asks_for_a_list(options, argc, argv))
		options->action = ACTION_PICK;
	else if (!options->pids.count == !options->command)
		return error__usage(error, "give either -p PID or -- COMMAND");
	if (options->blocking && !options->command)
		return error__usage(
			error,
			"--blocking needs -- COMMAND: a running process cannot be changed; or restart it with CUDA_LAUNCH_BLOCKING=1");
	if (options->interval_ns && options->interval_ns < INTERVAL_NS_MIN)
		return error__usage(error, "--interval must be at least 0.01 seconds");
	if (options->interval_ns && holds_one_report(options))
		return error__usage(
			error,
			"HTML and folded stacks hold one report, and --interval makes many; use text, json or csv");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i] && !text__compare(files[i], files[(i + 1) % ARRAY_SIZE(files)]))
			return error__usage(error,
					    "%s is named twice; give each output its own file",
					    files[i]);
		if (!text__compare(files[i], "-"))
			return error__usage(error,
					    "--trace and --metrics need a file's name, not -");
	}
	options->style.in_series = options->interval_ns;
	return check_dump(options, error);
}

static int check_doctor_or_inspect(const struct options *options, struct execprof_error *error)
{
	if (options->file_count && (options->action == ACTION_DOCTOR || !options->pids.count))
		return error__usage(error, "unexpected %s: a process goes after -p",
				    options->files[0]);
	if (options->file_count > 1)
		return error__usage(error, "inspect takes one name; quote a glob, such as '*'");
	if (options->action == ACTION_INSPECT && options->pids.count != 1)
		return error__usage(error, "inspect needs one process: -p PID");
	if (options->style.format == EXECPROF_CSV)
		return error__usage(error, "--format csv cannot hold a tree; use text or json");
	if (holds_one_report(options))
		return error__usage(error, "inspect has no HTML or folded form; use text or json");
	return 0;
}

static int check_files(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	while (optind < argc) /* after -- */
		options->files[options->file_count++] = argv[optind++];
	if (options->action == ACTION_DOCTOR || options->action == ACTION_INSPECT)
		return check_doctor_or_inspect(options, error);
	if (options->action == ACTION_DIFF && options->file_count != 2)
		return error__usage(error, "diff needs two reports: before and after");
	if (options->action == ACTION_DIFF && holds_one_report(options))
		return error__usage(error,
				    "diff has no HTML or folded form; use text, json or csv");
	if (!options->file_count)
		return error__usage(error, "report needs a file that --format json has saved");
	return 0;
}

int options__parse(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	*options = (struct options){
		.py = calloc(argc + 1, sizeof(*options->py)),
		.native = calloc(argc + 1, sizeof(*options->native)),
		.fail_above = DIFF_NO_LIMIT,
	};
	for (size_t action = 0; argc > 1 && action < ARRAY_SIZE(subcommands); action++) {
		if (!text__compare(argv[1], subcommands[action]))
			options->action = action;
	}
	if (options->action != ACTION_TRACE)
		options->files = calloc(argc--, sizeof(*options->files));
	if (!options->py || !options->native ||
	    (options->action != ACTION_TRACE && !options->files))
		return error__no_memory(error);
	argv += !!options->files;
	if (parse_flags(options, argc, argv, error))
		return -1;
	if (only_prints(options))
		return 0;
	if ((options->files ? check_files : check_tracing)(options, argc, argv, error))
		return -1;
	if (options->style.format == EXECPROF_HTML && !options->output && isatty(STDOUT_FILENO))
		return error__usage(error, "a terminal cannot show HTML; add -o FILE.html");
	return 0;
}

void options__free(struct options *options)
{
	array__free(&options->pids);
	free(options->py);
	free(options->native);
	free(options->files);
}
