/* With no process named: lists those that look like inference, and traces the one picked. */
#include "cli/actions.h"

#include <inttypes.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "base/error.h"
#include "target/candidates.h"
#include "tui/picker.h"
#include "tui/terminal.h"

#define FIRST_INTERVAL_US                                                                          \
	300000 /* between the two readings of CPU time that the first list needs */
#define REFRESH_NS (2 * NS_PER_S)
#define NONE_FOUND "No process looks like inference. -p PID traces any process."

/* The program's directory is left out, so that a narrow terminal has room for the script. */
static const char *without_directory(const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash && command[0] == '/' ? slash + 1 : command;
}

/* Returns the page's one grid, which has a row for each candidate. */
static struct grid *fill_page(struct page *page, const struct candidates *candidates, bool in_brief)
{
	static const struct grid_column columns[] = {
		{ "PID", AS_NUMBER },	{ "framework", AS_TEXT },
		{ "CUDA", AS_TEXT },	{ "container", AS_TEXT },
		{ "CPU", AS_NUMBER },	{ "memory", AS_NUMBER },
		{ "command", AS_TEXT }, { NULL },
	};
	struct grid *grid;

	page__init(page, NULL, EXECPROF_MS, NULL, SIZE_MAX);
	grid = page__grid(page, columns, "Processes that look like inference");
	array__for_each(each, &candidates->list) {
		grid__row(grid, GRID_NO_PARENT, "process", each->pid);
		grid__count(grid, each->pid);
		grid__text(grid, each->framework);
		grid__text(grid, each->has_cuda ? "yes" : NULL);
		grid__text(grid, each->container);
		grid__cell(grid, each->cores, "%.0f%%", 100 * each->cores);
		grid__cell(grid, (double)each->resident_bytes, "%" PRIu64 " MiB",
			   each->resident_bytes >> 20);
		grid__cell(grid, 0, "%s",
			   in_brief ? without_directory(each->command) : each->command);
	}
	return grid;
}

static int print_list(const struct candidates *candidates, struct execprof_error *error)
{
	struct page page;

	fill_page(&page, candidates, false);
	if (!report__page(&page, stdout))
		return error__no_memory(error);
	if (candidates->list.count)
		puts("\nTrace one with -p PID. " PROGRAM " --help has the other options.");
	else
		puts(NONE_FOUND " " PROGRAM " --help has the other options.");
	if (candidates->hidden)
		printf("%zu more could not be looked into, for lack of privileges.\n",
		       candidates->hidden);
	fflush(stdout);
	return 0;
}

/* Keeps the list up to date on the open terminal until the user is done. `pid` may stay 0. */
static int ask(struct candidates *candidates, pid_t *pid, struct execprof_error *error)
{
	struct picker picker = { 0 };

	for (;;) {
		struct page page;
		struct grid *grid = fill_page(&page, candidates, true);
		const bool incomplete = grid->incomplete;
		enum pick pick = PICK_DECLINED;
		size_t row = 0;

		if (!incomplete) {
			grid__measure(grid);
			pick = picker__run(&picker, grid, NONE_FOUND, REFRESH_NS, &row);
		}
		page__free(&page);
		if (pick == PICK_MADE)
			*pid = candidates->list.items[row].pid;
		if (pick != PICK_NOT_YET)
			return incomplete ? error__no_memory(error) : 0;
		if (candidates__scan(candidates, error))
			return -1;
	}
}

static int pick_process(struct candidates *candidates, pid_t *pid, struct execprof_error *error)
{
	int status;

	if (candidates__scan(candidates, error))
		return -1;
	if (candidates->list.count) {
		usleep(FIRST_INTERVAL_US);
		if (candidates__scan(candidates, error))
			return -1;
	}
	if (kernel__check_privileges(error)) {
		print_list(candidates, error);
		return -1;
	}
	if (!options__have_terminal() || !terminal__open())
		return print_list(candidates, error);
	status = ask(candidates, pid, error);
	terminal__close();
	return status;
}

int action__pick(const struct options *options)
{
	struct candidates candidates = { 0 };
	struct options tracing = *options;
	struct execprof_error error;
	pid_t pid = 0;
	const int failed = pick_process(&candidates, &pid, &error);

	array__free(&candidates.list);
	if (failed)
		return print_error(&error);
	tracing.action = ACTION_TRACE;
	tracing.pids = (struct pids){ &pid, 1 };
	return pid ? action__trace(&tracing) : EXIT_SUCCESS;
}
