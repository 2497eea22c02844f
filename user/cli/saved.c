/* report FILE... and diff A B. */
#include "cli/actions.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/error.h"
#include "cli/output_file.h"

static int report(const struct options *options, struct execprof_snapshot **parts,
		  struct output_file *output, struct execprof_error *error)
{
	struct execprof_snapshot *merged = NULL, *snapshot = parts[0];
	int result;

	if (options->file_count > 1)
		snapshot = merged = snapshot__merge((const struct execprof_snapshot *const *)parts,
						    options->files, options->file_count);
	if (!snapshot)
		return error__no_memory(error);
	if (options->note)
		snapshot->note = snapshot__keep(snapshot, options->note);
	result = output_file__write_report(output, snapshot, options->style, error);
	execprof_snapshot__free(merged);
	return result;
}

/* A gate that has compared nothing must not pass. */
static int judge(const struct diff *diff, struct execprof_error *error)
{
	if (diff->limit < 0)
		return 0;
	if (!diff->compared)
		return error__set(
			error,
			"no row has calls in both reports, so --fail-above has nothing to judge; trace the same functions in both");
	array__for_each(change, &diff->changes) {
		if (change->fails)
			return error__set(
				error,
				"%s is %.1f%% slower; rows above the limit of %g%%: %" PRIu64,
				change->row.name, 100 * change->change, 100 * diff->limit,
				diff->failures);
	}
	return 0;
}

static int diff(const struct options *options, struct execprof_snapshot **parts,
		struct output_file *output, struct execprof_error *error)
{
	struct diff changes = { parts[0], parts[1], options->fail_above };
	int result;

	if (!diff__compare(&changes)) {
		result = error__no_memory(error);
	} else if ((output_file__begin(output) ||
		    report__diff(&changes, options->style, output->stream) ||
		    output_file__commit(output)) &&
		   errno != EPIPE) {
		result = output_file__fail(output->path, "", error);
	} else {
		result = judge(&changes, error);
	}
	diff__free(&changes);
	return result;
}

static int open_output(const struct options *options, struct output_file *output,
		       struct execprof_error *error)
{
	int status = output_file__open(output, options->output, error);

	for (size_t i = 0; !status && i < options->file_count; i++)
		status = output_file__check_not_input(output, options->files[i], error);
	return status;
}

/* Cycles need one rate for all the reports. */
static int check_unit(const struct options *options, struct execprof_snapshot **parts,
		      struct execprof_error *error)
{
	if (options->style.unit != EXECPROF_CYCLES)
		return 0;
	for (size_t i = 0; i < options->file_count; i++) {
		if (!parts[i]->tsc_hz)
			return error__set(
				error,
				"%s has no rate of the time-stamp counter, which cycles need; give another --unit",
				options->files[i]);
		if (!tsc_rates_agree(parts[0]->tsc_hz, parts[i]->tsc_hz))
			return error__set(
				error,
				"the time-stamp counters of %s and %s ran at different rates; give another --unit",
				options->files[0], options->files[i]);
	}
	return 0;
}

int action__on_files(const struct options *options)
{
	struct execprof_snapshot **parts = calloc(options->file_count, sizeof(*parts));
	struct output_file output = { 0 };
	struct execprof_error error;
	bool failed = !parts && error__no_memory(&error);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; parts && !failed && i < options->file_count; i++) {
		parts[i] = snapshot__load(options->files[i], &error);
		failed = !parts[i];
	}
	failed = failed || !parts || check_unit(options, parts, &error) ||
		 open_output(options, &output, &error) ||
		 (options->action == ACTION_DIFF ? diff : report)(options, parts, &output, &error);
	output_file__close(&output);
	for (size_t i = 0; parts && i < options->file_count; i++)
		execprof_snapshot__free(parts[i]);
	free(parts);
	return failed ? print_error(&error) : EXIT_SUCCESS;
}
