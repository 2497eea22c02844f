#include "cli/flags.h"

#include "base/error.h"
#include "base/text.h"
#include "presets/presets.h"
#include "protocol.h"
#include "target/process.h"

#define NUMBER_MAX 1e9
#define NOTE_MAX 1000

/* The index of `text` among the flag's choices, or -1. */
static int find_choice(const struct flag *flag, const char *text)
{
	const char *choice = flag->argument;

	for (int index = 0; *choice; index++) {
		const size_t length = strcspn(choice, "|");

		if (length == strlen(text) && !strncmp(choice, text, length))
			return index;
		choice += length + (choice[length] == '|');
	}
	return -1;
}

int flag__check_choice(const struct flag *flag, const char *text, struct execprof_error *error)
{
	if (!flag->argument || !strchr(flag->argument, '|') || find_choice(flag, text) >= 0)
		return 0;
	return error__usage(error, "--%s %s: expected %s", flag->name, text, flag->argument);
}

static int add_pid(struct pids *pids, pid_t pid, struct execprof_error *error)
{
	pid_t *slot;

	array__for_each(known, pids) {
		if (*known == pid)
			return 0;
	}
	slot = array__add(pids);
	if (!slot)
		return error__no_memory(error);
	*slot = pid;
	return 0;
}

/* Spaces and line breaks separate PIDs too, as pidof and pgrep print them. */
static int parse_pids(const struct flag *flag, const char *text, void *out,
		      struct execprof_error *error)
{
	for (const char *next = text;;) {
		char *end;
		const long pid = strtol(next, &end, 10);

		if ((*end && !strchr(", \n", *end)) || pid <= 0 || pid > INT_MAX)
			return error__usage(
				error,
				"-p %s: expected one process ID, or several with commas, as pgrep -d, prints",
				text);
		if (add_pid(out, process__id_of((pid_t)pid), error))
			return -1;
		if (!*end)
			return 0;
		next = end + 1;
	}
}

static int parse_seconds(const struct flag *flag, const char *text, void *out,
			 struct execprof_error *error)
{
	char *end;
	const double seconds = strtod(text, &end);

	if (*end || !(seconds > 0 && seconds < NUMBER_MAX))
		return error__usage(error, "--%s %s: expected seconds above 0, such as 30 or 0.5",
				    flag->name, text);
	*(uint64_t *)out = (uint64_t)(seconds * 1e9) + 1;
	return 0;
}

static int parse_skip(const struct flag *flag, const char *text, void *out,
		      struct execprof_error *error)
{
	char *end;
	const long long count = strtoll(text, &end, 10);

	if (*end || end == text || count < 0 || count >= (long long)NUMBER_MAX)
		return error__usage(error, "--skip %s: expected a number of calls, such as 3",
				    text);
	*(uint64_t *)out = count;
	return 0;
}

static int parse_dump_limit(const struct flag *flag, const char *text, void *out,
			    struct execprof_error *error)
{
	char *end;
	const long long count = strtoll(text, &end, 10);
	int shift = 0;

	if (!strcasecmp(end, "M"))
		shift = 20;
	else if (!strcasecmp(end, "K"))
		shift = 10;
	if ((*end && !shift) || count < 1 || count > DUMP_TENSOR_BYTES_MAX >> shift)
		return error__usage(
			error, "--dump-limit %s: expected bytes up to %dM, such as 4096, 64K or 1M",
			text, DUMP_TENSOR_BYTES_MAX >> 20);
	*(uint64_t *)out = count << shift;
	return 0;
}

static int parse_percent(const struct flag *flag, const char *text, void *out,
			 struct execprof_error *error)
{
	char *end;
	const double percent = strtod(text, &end);

	if (end == text || end[*end == '%'] || !(percent >= 0 && percent < NUMBER_MAX))
		return error__usage(error, "--fail-above %s: expected a percentage, such as 5",
				    text);
	*(double *)out = percent / 100;
	return 0;
}

static int parse_note(const struct flag *flag, const char *text, void *out,
		      struct execprof_error *error)
{
	char shown[SNAPSHOT_TEXT_MAX];

	text__escape(shown, sizeof(shown), text);
	if (strlen(shown) > NOTE_MAX)
		return error__usage(error, "--note is longer than %d bytes; give a link instead",
				    NOTE_MAX);
	*(const char **)out = *text ? text : NULL;
	return 0;
}

/* For the flags whose value cannot be wrong, once flag__check_choice() has passed it. */
static int store(const struct flag *flag, const char *text, void *out, struct execprof_error *error)
{
	if (!flag->argument)
		*(bool *)out = true;
	else
		*(const char **)out = flag->letter == 'o' && !strcmp(text, "-") ? NULL : text;
	return 0;
}

static int append(const struct flag *flag, const char *text, void *out,
		  struct execprof_error *error)
{
	const char **list = *(const char ***)out;

	while (*list)
		list++;
	*list = text;
	return 0;
}

static int parse_enum(const struct flag *flag, const char *text, void *out,
		      struct execprof_error *error)
{
	*(unsigned int *)out = find_choice(flag, text);
	return 0;
}

static int parse_action(const struct flag *flag, const char *text, void *out,
			struct execprof_error *error)
{
	if (flag->letter == 'h')
		*(enum action *)out = ACTION_HELP;
	else
		*(enum action *)out = strcmp(flag->name, "list") ? ACTION_VERSION : ACTION_LIST;
	return 0;
}

#define INTO(member) offsetof(struct options, member)
#define TRACING (1U << ACTION_TRACE | 1U << ACTION_LIST)
#define REPORTING (TRACING | 1U << ACTION_REPORT)
#define DIFFING (1U << ACTION_DIFF)
#define DOCTORING (1U << ACTION_DOCTOR)
#define INSPECTING (1U << ACTION_INSPECT)
#define WRITING (REPORTING | DIFFING)
#define ALWAYS (~0U)

/* clang-format off */
const struct flag flags[FLAGS_MAX] = {
	{ 'p', "pid", "PID[,PID...]", "the processes to trace", TRACING | DOCTORING | INSPECTING, parse_pids, INTO(pids) },
	{ 0, "follow", NULL, "trace their descendants too, old and new", TRACING, store, INTO(follow) },
	{ 'd', "duration", "SECONDS", "stop and report after this long", TRACING, parse_seconds, INTO(duration_ns) },
	{ 0, "py", "MODULE:QUALNAME[=LABEL]", "time a Python function; globs; repeatable", TRACING, append, INTO(py) },
	{ 0, "native", "[LIB:]SYMBOL[=LABEL]", "time a C, C++ or Rust one; likewise", TRACING, append, INTO(native) },
	{ 0, "preset", "NAME", "presets or files, with commas; auto by default", TRACING, store, INTO(preset) },
	{ 0, "tensor-ops", NULL, "also time tensors' conversion and movement", TRACING, store, INTO(tensor_ops) },
	{ 0, "instructions", NULL, "ExecuTorch: a row for each instruction", TRACING, store, INTO(instructions) },
	{ 0, "dump-tensors", "DIR", "ExecuTorch: save one execution's tensors", TRACING, store, INTO(dump_tensors) },
	{ 0, "dump-limit", "BYTES", "of each tensor; 16M unless given", TRACING, parse_dump_limit, INTO(dump_limit) },
	{ 0, "engine", "auto|uprobe|watch|sample", "how Python is traced", TRACING, store, INTO(engine) },
	{ 0, "cuda", "all|waits", "CUDA calls to trace; waits costs less", TRACING, store, INTO(cuda) },
	{ 0, "blocking", NULL, "run COMMAND with CUDA_LAUNCH_BLOCKING=1", TRACING, store, INTO(blocking) },
	{ 0, "skip", "N", "leave out N pipeline calls as warm-up", TRACING, parse_skip, INTO(skip) },
	{ 0, "list", NULL, "print what would be traced, and exit", TRACING, parse_action, INTO(action) },
	{ 0, "no-tui", NULL, "no live view, even on a terminal", TRACING, store, INTO(no_tui) },
	{ 0, "interval", "SECONDS", "also report on each interval, for logs", TRACING, parse_seconds, INTO(interval_ns) },
	{ 0, "trace", "FILE", "stream a timeline for Perfetto", TRACING, store, INTO(trace) },
	{ 0, "metrics", "FILE", "keep Prometheus metrics in this file", TRACING, store, INTO(metrics) },
	{ 0, "note", "TEXT", "a label or link for the summary", REPORTING, parse_note, INTO(note) },
	{ 0, "unit", "ms|us|s|cycles", "of the view, the text and the HTML page", WRITING, parse_enum, INTO(style.unit) },
	{ 0, "format", "text|json|csv|html|folded", "of the report", WRITING | INSPECTING, parse_enum, INTO(style.format) },
	{ 'o', "output", "FILE", "write the report here, not to stdout", WRITING | INSPECTING, store, INTO(output) },
	{ 0, "fail-above", "PERCENT", "diff: exit with 1 if a row slows by more", DIFFING, parse_percent, INTO(fail_above) },
	{ 0, "source", NULL, "inspect: also Inductor's generated source", INSPECTING, store, INTO(source) },
	{ 0, "strings", NULL, "inspect: show strings, which may be prompts", INSPECTING, store, INTO(strings) },
	{ 'h', "help", NULL, "print this help", ALWAYS, parse_action, INTO(action) },
	{ 0, "version", NULL, "print the version", ALWAYS, parse_action, INTO(action) },
};
/* clang-format on */

const struct flag *flags__find(int key)
{
	for (const struct flag *flag = flags; flag->name; flag++) {
		if (flag__key(flag) == key)
			return flag;
	}
	return NULL;
}

void flags__print_help(FILE *out)
{
	char presets[512];

	fputs("Usage: " PROGRAM " -p PID [options]\n"
	      "       " PROGRAM " [options]                   pick a process from a list\n"
	      "       " PROGRAM " [options] -- COMMAND [ARGUMENT...]\n"
	      "       " PROGRAM " report FILE... [options]    print or merge JSON reports\n"
	      "       " PROGRAM " diff A B [options]          compare two\n"
	      "       " PROGRAM
	      " inspect -p PID [NAME]       show what torch.compile has compiled\n"
	      "       " PROGRAM " doctor [-p PID]             check what tracing needs\n\n"
	      "Times the stages of an inference process from outside, without changing it.\n"
	      "Reports on Ctrl-C, on q in the live view, or when the process ends.\n\n",
	      out);
	for (const struct flag *flag = flags; flag->name; flag++) {
		char letter[8] = "", spelling[64];

		if (flag->letter)
			snprintf(letter, sizeof(letter), "-%c,", flag->letter);
		snprintf(spelling, sizeof(spelling), "--%s %s", flag->name, flag->argument ?: "");
		fprintf(out, "  %-3s %-33s %s\n", letter, spelling, flag->help);
	}
	presets__names(presets, sizeof(presets));
	fprintf(out, "\nPresets: %s\n", presets);
	fputs("\nExamples:\n"
	      "  sudo " PROGRAM " -p 4242                # a diffusers pipeline, live\n"
	      "  sudo " PROGRAM " -p 4242 -d 60 --format json -o minute.json\n"
	      "  sudo " PROGRAM " -p 4242 --py '__main__:Worker.*' --py json:dumps=serialise\n"
	      "  sudo " PROGRAM " --follow -- torchrun --nproc-per-node 8 serve.py\n"
	      "  sudo " PROGRAM " --native 'libfoo.so:foo::Model::run' -- ./serve\n"
	      "  " PROGRAM " diff before.json after.json --fail-above 5\n",
	      out);
}
