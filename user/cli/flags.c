#include "cli/flags.h"

#include "presets/presets.h"

#define TRACING (1U << ACTION_TRACE | 1U << ACTION_LIST)
#define REPORTING (TRACING | 1U << ACTION_REPORT)
#define DIFFING (1U << ACTION_DIFF)
#define DOCTORING (1U << ACTION_DOCTOR)
#define INSPECTING (1U << ACTION_INSPECT)
#define WRITING (REPORTING | DIFFING)
#define ALWAYS (~0U)

/* clang-format off */
const struct flag flags[FLAGS_MAX] = {
	{ 'p', "pid", "PID[,PID...]", "the processes to trace", TRACING | DOCTORING | INSPECTING },
	{ FLAG_FOLLOW, "follow", NULL, "trace their descendants too, old and new", TRACING },
	{ 'd', "duration", "SECONDS", "stop and report after this long", TRACING },
	{ FLAG_PY, "py", "MODULE:QUALNAME[=LABEL]", "time a Python function; globs; repeatable", TRACING },
	{ FLAG_NATIVE, "native", "[LIB:]SYMBOL[=LABEL]", "time a C, C++ or Rust one; likewise", TRACING },
	{ FLAG_PRESET, "preset", "NAME", "presets or files, with commas; auto by default", TRACING },
	{ FLAG_TENSOR_OPS, "tensor-ops", NULL, "also time tensors' conversion and movement", TRACING },
	{ FLAG_INSTRUCTIONS, "instructions", NULL, "ExecuTorch: a row for each instruction", TRACING },
	{ FLAG_DUMP_TENSORS, "dump-tensors", "DIR", "ExecuTorch: save one execution's tensors", TRACING },
	{ FLAG_DUMP_LIMIT, "dump-limit", "BYTES", "of each tensor; 16M unless given", TRACING },
	{ FLAG_ENGINE, "engine", "auto|uprobe|watch|sample", "how Python is traced", TRACING },
	{ FLAG_CUDA, "cuda", "all|waits", "CUDA calls to trace; waits costs less", TRACING },
	{ FLAG_BLOCKING, "blocking", NULL, "run COMMAND with CUDA_LAUNCH_BLOCKING=1", TRACING },
	{ FLAG_SKIP, "skip", "N", "leave out N pipeline calls as warm-up", TRACING },
	{ FLAG_LIST, "list", NULL, "print what would be traced, and exit", TRACING },
	{ FLAG_NO_TUI, "no-tui", NULL, "no live view, even on a terminal", TRACING },
	{ FLAG_INTERVAL, "interval", "SECONDS", "also report on each interval, for logs", TRACING },
	{ FLAG_TRACE, "trace", "FILE", "stream a timeline for Perfetto", TRACING },
	{ FLAG_METRICS, "metrics", "FILE", "keep Prometheus metrics in this file", TRACING },
	{ FLAG_NOTE, "note", "TEXT", "a label or link for the summary", REPORTING },
	{ FLAG_UNIT, "unit", "ms|us|s", "of the view and the text report", WRITING },
	{ FLAG_FORMAT, "format", "text|json|csv", "of the report", WRITING | INSPECTING },
	{ 'o', "output", "FILE", "write the report here, not to stdout", WRITING | INSPECTING },
	{ FLAG_FAIL_ABOVE, "fail-above", "PERCENT", "diff: exit with 1 if a row slows by more", DIFFING },
	{ FLAG_SOURCE, "source", NULL, "inspect: also Inductor's generated source", INSPECTING },
	{ 'h', "help", NULL, "print this help", ALWAYS },
	{ FLAG_VERSION, "version", NULL, "print the version", ALWAYS },
};
/* clang-format on */

const struct flag *flags__find(int key)
{
	for (const struct flag *flag = flags; flag->name; flag++) {
		if (flag->key == key)
			return flag;
	}
	return NULL;
}

void flags__print_help(FILE *out)
{
	char presets[512];

	fputs("Usage: " PROGRAM " -p PID [options]\n"
	      "       " PROGRAM " [options] -- COMMAND [ARGUMENT...]\n"
	      "       " PROGRAM " report FILE... [options]    print or merge JSON reports\n"
	      "       " PROGRAM " diff A B [options]          compare two\n"
	      "       " PROGRAM
	      " inspect -p PID [options]    show what torch.compile has compiled\n"
	      "       " PROGRAM " doctor [-p PID]             check what tracing needs\n\n"
	      "Times the stages of an inference process from outside, without changing it.\n"
	      "Reports on Ctrl-C, on q in the live view, or when the process ends.\n\n",
	      out);
	for (const struct flag *flag = flags; flag->name; flag++) {
		char letter[8] = "", spelling[64];

		if (flag->key <= UCHAR_MAX)
			snprintf(letter, sizeof(letter), "-%c,", flag->key);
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
