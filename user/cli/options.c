#include "cli/options.h"

#include <getopt.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"
#include "protocol.h"
#include "target/process.h"

#define NUMBER_MAX 1e9
#define INTERVAL_NS_MIN 10000000
#define NOTE_MAX 1000
#define DUMP_LIMIT_DEFAULT (16 << 20)

static const char *const subcommands[] = {
	[ACTION_REPORT] = "report",
	[ACTION_DIFF] = "diff",
	[ACTION_DOCTOR] = "doctor",
	[ACTION_INSPECT] = "inspect",
};

static bool is_subcommand(const struct options *options)
{
	return options->action < ARRAY_SIZE(subcommands) && subcommands[options->action];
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

static int add_pid(struct options *options, pid_t pid, struct execprof_error *error)
{
	pid_t *slot;

	array__for_each(known, &options->pids) {
		if (*known == pid)
			return 0;
	}
	slot = array__add(&options->pids);
	if (!slot)
		return error__no_memory(error);
	*slot = pid;
	return 0;
}

/* Spaces and line breaks part them too, as pidof and pgrep print them. */
static int parse_pids(struct options *options, const char *text, struct execprof_error *error)
{
	for (const char *next = text;;) {
		char *end;
		const long pid = strtol(next, &end, 10);

		if ((*end && !strchr(", \n", *end)) || pid <= 0 || pid > INT_MAX)
			return error__usage(
				error,
				"-p %s: expected one process ID, or several with commas, as pgrep -d, prints",
				text);
		if (add_pid(options, process__id_of((pid_t)pid), error))
			return -1;
		if (!*end)
			return 0;
		next = end + 1;
	}
}

static int parse_seconds(const struct flag *flag, const char *text, uint64_t *ns,
			 struct execprof_error *error)
{
	char *end;
	const double seconds = strtod(text, &end);

	if (*end || !(seconds > 0 && seconds < NUMBER_MAX))
		return error__usage(error, "--%s %s: expected seconds above 0, such as 30 or 0.5",
				    flag->name, text);
	*ns = (uint64_t)(seconds * 1e9) + 1;
	return 0;
}

static int parse_skip(struct options *options, const char *text, struct execprof_error *error)
{
	char *end;
	const long long count = strtoll(text, &end, 10);

	if (*end || end == text || count < 0 || count >= (long long)NUMBER_MAX)
		return error__usage(error, "--skip %s: expected a number of calls, such as 3",
				    text);
	options->skip = count;
	return 0;
}

static int parse_dump_limit(struct options *options, const char *text, struct execprof_error *error)
{
	char *end;
	const long long count = strtoll(text, &end, 10);
	const int shift = !strcasecmp(end, "M") ? 20 : !strcasecmp(end, "K") ? 10 : 0;

	if ((*end && !shift) || count < 1 || count > DUMP_TENSOR_BYTES_MAX >> shift)
		return error__usage(
			error, "--dump-limit %s: expected bytes up to %dM, such as 4096, 64K or 1M",
			text, DUMP_TENSOR_BYTES_MAX >> 20);
	options->dump_limit = count << shift;
	return 0;
}

static int parse_percent(struct options *options, const char *text, struct execprof_error *error)
{
	char *end;
	const double percent = strtod(text, &end);

	if (end == text || end[*end == '%'] || !(percent >= 0 && percent < NUMBER_MAX))
		return error__usage(error, "--fail-above %s: expected a percentage, such as 5",
				    text);
	options->fail_above = percent / 100;
	return 0;
}

static int parse_note(struct options *options, const char *text, struct execprof_error *error)
{
	char shown[SNAPSHOT_TEXT_MAX];

	text__escape(shown, sizeof(shown), text);
	if (strlen(shown) > NOTE_MAX)
		return error__usage(error, "--note is longer than %d bytes; give a link instead",
				    NOTE_MAX);
	options->note = *text ? text : NULL;
	return 0;
}

static void append(const char **list, const char *item)
{
	while (*list)
		list++;
	*list = item;
}

/* For the flags that take their value as it is. */
static void set(struct options *options, int key, const char *value, int choice)
{
	if (key == 'o')
		options->output = strcmp(value, "-") ? value : NULL;
	else if (key == 'h' || key == FLAG_VERSION || key == FLAG_LIST)
		options->action = key == 'h'	     ? ACTION_HELP
				  : key == FLAG_LIST ? ACTION_LIST
						     : ACTION_VERSION;
	else if (key == FLAG_PY || key == FLAG_NATIVE)
		append(key == FLAG_PY ? options->py : options->native, value);
	else if (key == FLAG_PRESET)
		options->preset = value;
	else if (key == FLAG_ENGINE)
		options->engine = value;
	else if (key == FLAG_CUDA)
		options->cuda = value;
	else if (key == FLAG_BLOCKING)
		options->blocking = true;
	else if (key == FLAG_TENSOR_OPS)
		options->tensor_ops = true;
	else if (key == FLAG_INSTRUCTIONS)
		options->instructions = true;
	else if (key == FLAG_DUMP_TENSORS)
		options->dump_tensors = value;
	else if (key == FLAG_SOURCE)
		options->source = true;
	else if (key == FLAG_FOLLOW)
		options->follow = true;
	else if (key == FLAG_NO_TUI)
		options->no_tui = true;
	else if (key == FLAG_TRACE)
		options->trace = value;
	else if (key == FLAG_METRICS)
		options->metrics = value;
	else if (key == FLAG_UNIT)
		options->style.unit = choice;
	else if (key == FLAG_FORMAT)
		options->style.format = choice;
}

static int apply(struct options *options, const struct flag *flag, const char *value,
		 struct execprof_error *error)
{
	const bool has_choices = flag->argument && strchr(flag->argument, '|');
	const int choice = has_choices ? choose(flag, value, error) : 0;

	if (choice < 0)
		return -1;
	if (!(flag->actions & 1U << options->action))
		return error__usage(error, "--%s does not go with %s", flag->name,
				    is_subcommand(options)     ? subcommands[options->action]
				    : flag->key == FLAG_SOURCE ? "tracing, but with inspect"
							       : "tracing, but with diff");
	switch (flag->key) {
	case 'p':
		return parse_pids(options, value, error);
	case 'd':
		return parse_seconds(flag, value, &options->duration_ns, error);
	case FLAG_INTERVAL:
		return parse_seconds(flag, value, &options->interval_ns, error);
	case FLAG_SKIP:
		return parse_skip(options, value, error);
	case FLAG_DUMP_LIMIT:
		return parse_dump_limit(options, value, error);
	case FLAG_FAIL_ABOVE:
		return parse_percent(options, value, error);
	case FLAG_NOTE:
		return parse_note(options, value, error);
	default:
		set(options, flag->key, value, choice);
		return 0;
	}
}

static bool only_prints(const struct options *options)
{
	return options->action == ACTION_HELP || options->action == ACTION_VERSION;
}

/* A subcommand's files and flags may come in any order. A command's own flags are not ours. */
static int parse_flags(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	const char *letters = options->files ? "-:p:d:o:h" : "+:p:d:o:h";
	struct option longs[FLAGS_MAX] = { 0 };
	int key;

	for (size_t i = 0; flags[i].name; i++)
		longs[i] =
			(struct option){ flags[i].name, !!flags[i].argument, NULL, flags[i].key };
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

static int check_tracing(struct options *options, int argc, char **argv,
			 struct execprof_error *error)
{
	const char *files[] = { options->output, options->trace, options->metrics };

	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		return error__usage(
			error, "unexpected %s: a process goes after -p, and a command after --",
			argv[optind]);
	options->command = optind < argc ? argv + optind : NULL;
	if (!options->pids.count == !options->command)
		return error__usage(error, "give either -p PID or -- COMMAND");
	if (options->blocking && !options->command)
		return error__usage(
			error,
			"--blocking needs -- COMMAND: a running process cannot be changed; or restart it with CUDA_LAUNCH_BLOCKING=1");
	if (options->interval_ns && options->interval_ns < INTERVAL_NS_MIN)
		return error__usage(error, "--interval must be at least 0.01 seconds");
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

static int check_looking(const struct options *options, struct execprof_error *error)
{
	if (options->file_count)
		return error__usage(error, "unexpected %s: a process goes after -p",
				    options->files[0]);
	if (options->action == ACTION_INSPECT && options->pids.count != 1)
		return error__usage(error, "inspect needs one process: -p PID");
	if (options->style.format == EXECPROF_CSV)
		return error__usage(error, "--format csv cannot hold a tree; use text or json");
	return 0;
}

static int check_files(struct options *options, int argc, char **argv, struct execprof_error *error)
{
	while (optind < argc) /* after -- */
		options->files[options->file_count++] = argv[optind++];
	if (options->action == ACTION_DOCTOR || options->action == ACTION_INSPECT)
		return check_looking(options, error);
	if (options->action == ACTION_DIFF && options->file_count != 2)
		return error__usage(error, "diff needs two reports: before and after");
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
	return (options->files ? check_files : check_tracing)(options, argc, argv, error);
}

void options__free(struct options *options)
{
	array__free(&options->pids);
	free(options->py);
	free(options->native);
	free(options->files);
}
