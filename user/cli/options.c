#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

#define SECONDS_MAX 1e9

enum {
	OPTION_PY = UCHAR_MAX + 1,
	OPTION_NATIVE,
	OPTION_PRESET,
	OPTION_ENGINE,
	OPTION_CUDA,
	OPTION_BLOCKING,
	OPTION_LIST,
	OPTION_NO_TUI,
	OPTION_UNIT,
	OPTION_FORMAT,
	OPTION_VERSION,
};

/* An argument of the form a|b|c is also the list of valid values, in the order of their enum. */
static const struct flag {
	int key;
	const char *name;
	const char *argument;
	const char *help;
} flags[] = {
	{ 'p', "pid", "PID", "the process to trace" },
	{ 'd', "duration", "SECONDS", "stop and report after this long" },
	{ OPTION_PY, "py", "MODULE:QUALNAME[=LABEL]", "time a Python function; globs; repeatable" },
	{ OPTION_NATIVE, "native", "[LIB:]SYMBOL[=LABEL]", "time a C or C++ function; likewise" },
	{ OPTION_PRESET, "preset", "NAME", "auto (default), none or diffusers" },
	{ OPTION_ENGINE, "engine", "auto|uprobe|watch", "how Python is traced" },
	{ OPTION_CUDA, "cuda", "all|waits", "CUDA calls to trace; waits costs less" },
	{ OPTION_BLOCKING, "blocking", NULL, "run COMMAND with CUDA_LAUNCH_BLOCKING=1" },
	{ OPTION_LIST, "list", NULL, "print what would be traced, and exit" },
	{ OPTION_NO_TUI, "no-tui", NULL, "no live view, even on a terminal" },
	{ OPTION_UNIT, "unit", "ms|us|s", "of the view and the text report" },
	{ OPTION_FORMAT, "format", "text|json", "of the report" },
	{ 'o', "output", "FILE", "write the report here, not to stdout" },
	{ 'h', "help", NULL, "print this help" },
	{ OPTION_VERSION, "version", NULL, "print the version" },
};

void options__print_help(FILE *out)
{
	fputs("Usage: " PROGRAM " -p PID [options]\n"
	      "       " PROGRAM " [options] -- COMMAND [ARGUMENT...]\n\n"
	      "Times the stages of an inference process from outside, without changing it.\n"
	      "Reports on Ctrl-C, on q in the live view, or when the process ends.\n\n",
	      out);
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
		char letter[8] = "", spelling[64];

		if (flag->key <= UCHAR_MAX)
			snprintf(letter, sizeof(letter), "-%c,", flag->key);
		snprintf(spelling, sizeof(spelling), "--%s %s", flag->name,
			 flag->argument ? flag->argument : "");
		fprintf(out, "  %-3s %-30s %s\n", letter, spelling, flag->help);
	}
	fputs("\nExamples:\n"
	      "  sudo " PROGRAM " -p 4242                # a diffusers pipeline, live\n"
	      "  sudo " PROGRAM " -p 4242 -d 60 --format json -o minute.json\n"
	      "  sudo " PROGRAM " -p 4242 --py '__main__:Worker.*' --py json:dumps=serialise\n"
	      "  sudo " PROGRAM " --native 'libfoo.so:foo::Model::run' -- ./serve\n",
	      out);
}

/* The place of `value` among the flag's choices, or -1. */
static int choose(const struct flag *flag, const char *value, struct execprof_error *error)
{
	const char *choice = flag->argument;

	for (int index = 0; *choice; index++) {
		const size_t length = strcspn(choice, "|");

		if (length == strlen(value) && !strncmp(choice, value, length))
			return index;
		choice += length + (choice[length] == '|');
	}
	return error__usage(error, "--%s %s: expected %s", flag->name, value, flag->argument);
}

static int parse_pid(struct options *options, const char *text, struct execprof_error *error)
{
	char *end;
	const long pid = strtol(text, &end, 10);

	if (options->pid)
		return error__usage(error, "-p is given twice; trace one process at a time");
	if (*end || pid <= 0 || pid > INT_MAX)
		return error__usage(error,
				    "-p %s: expected one process ID, a number such as pgrep prints",
				    text);
	options->pid = (pid_t)pid;
	return 0;
}

static int parse_duration(struct options *options, const char *text, struct execprof_error *error)
{
	char *end;
	const double seconds = strtod(text, &end);

	if (*end || !(seconds > 0 && seconds < SECONDS_MAX))
		return error__usage(error, "-d %s: expected seconds above 0, such as 30 or 0.5",
				    text);
	options->duration_ns = (uint64_t)(seconds * 1e9) + 1;
	return 0;
}

static void append(const char **list, const char *item)
{
	while (*list)
		list++;
	*list = item;
}

static int apply(struct options *options, const struct flag *flag, const char *value,
		 struct execprof_error *error)
{
	const bool has_choices = flag->argument && strchr(flag->argument, '|');
	const int choice = has_choices ? choose(flag, value, error) : 0;

	if (choice < 0)
		return -1;
	switch (flag->key) {
	case 'p':
		return parse_pid(options, value, error);
	case 'd':
		return parse_duration(options, value, error);
	case 'o':
		options->output = strcmp(value, "-") ? value : NULL;
		break;
	case 'h':
		options->action = ACTION_HELP;
		break;
	case OPTION_VERSION:
		options->action = ACTION_VERSION;
		break;
	case OPTION_LIST:
		options->action = ACTION_LIST;
		break;
	case OPTION_PY:
		append(options->py, value);
		break;
	case OPTION_NATIVE:
		append(options->native, value);
		break;
	case OPTION_PRESET:
		options->preset = value;
		break;
	case OPTION_NO_TUI:
		options->no_tui = true;
		break;
	case OPTION_UNIT:
		options->unit = choice;
		break;
	case OPTION_FORMAT:
		options->format = choice;
		break;
	case OPTION_ENGINE:
		options->engine = value;
		break;
	case OPTION_CUDA:
		options->cuda = value;
		break;
	case OPTION_BLOCKING:
		options->blocking = true;
		break;
	}
	return 0;
}

static const struct flag *flag_for(int key)
{
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
		if (flag->key == key)
			return flag;
	}
	return NULL;
}

static int parse_flags(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	struct option longs[ARRAY_SIZE(flags) + 1] = { 0 };
	int key;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		longs[i] =
			(struct option){ flags[i].name, !!flags[i].argument, NULL, flags[i].key };
	optind = 0;
	while ((key = getopt_long(argc, argv, "+:p:d:o:h", longs, NULL)) != -1) {
		const struct flag *flag = flag_for(key == ':' ? optopt : key);

		if (!flag && optopt && !flag_for(optopt))
			return error__usage(error, "unknown option -%c", optopt);
		if (!flag)
			return error__usage(error, "unknown option %s", argv[optind - 1]);
		if (key == ':')
			return error__usage(error, "%s needs %s", argv[optind - 1], flag->argument);
		if (apply(options, flag, optarg, error))
			return -1;
		if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
			break;
	}
	return 0;
}

int options__parse(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	*options = (struct options){
		.py = calloc(argc + 1, sizeof(*options->py)),
		.native = calloc(argc + 1, sizeof(*options->native)),
	};
	if (!options->py || !options->native)
		return error__no_memory(error);
	if (parse_flags(options, argc, argv, error))
		return -1;
	if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
		return 0;
	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		return error__usage(
			error, "unexpected %s: a process goes after -p, and a command after --",
			argv[optind]);
	options->command = optind < argc ? argv + optind : NULL;
	if (!options->pid == !options->command)
		return error__usage(error, "give either -p PID or -- COMMAND");
	if (options->blocking && options->pid)
		return error__usage(
			error,
			"--blocking needs -- COMMAND: a running process cannot be changed; or restart it with CUDA_LAUNCH_BLOCKING=1");
	return 0;
}

void options__free(struct options *options)
{
	free(options->py);
	free(options->native);
}
