#include "cli/outputs.h"

#include <string.h>

#include "base/error.h"
#include "cli/actions.h"
#include "presets/presets.h"

static int check_overlaps(const struct outputs *outputs, struct execprof_error *error)
{
	const struct output_file *files[] = { &outputs->report, &outputs->timeline,
					      &outputs->metrics.file };
	const struct options *options = outputs->options;
	const char *program = options->command ? options->command[0] : NULL;

	if (program && !strchr(program, '/')) /* it is looked for along PATH */
		program = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const char *presets = options->preset;
		char word[PATH_MAX];

		while (presets__next_word(&presets, word)) {
			if (!presets__is_name(word) &&
			    output_file__check_not_input(files[i], word, error))
				return -1;
		}
		if (output_file__check_not_input(files[i], program, error) ||
		    output_file__check_distinct(files[i], files[(i + 1) % ARRAY_SIZE(files)],
						error))
			return -1;
	}
	return 0;
}

int outputs__open(struct outputs *outputs, const struct options *options,
		  struct execprof_error *error)
{
	outputs->options = options;
	if (options->dump_tensors &&
	    dump_directory__open(&outputs->tensors, options->dump_tensors, error))
		return -1;
	if (options->metrics && metrics__open(&outputs->metrics, options->metrics, error))
		return -1;
	if (options->trace && output_file__open(&outputs->timeline, options->trace, error))
		return -1;
	if (output_file__open(&outputs->report, options->output, error))
		return -1;
	return check_overlaps(outputs, error);
}

/* A timeline is valid after each write, so it is committed at once unless it replaces a file. */
int outputs__start(struct outputs *outputs, struct process_group *group,
		   struct execprof_error *error)
{
	struct output_file *timeline = &outputs->timeline;

	outputs->group = group;
	if (timeline->path && (output_file__begin(timeline) ||
			       process_group__begin_timeline(group, timeline->stream)))
		return output_file__fail(timeline->path, "", error);
	if (process_group__start(group, error))
		return -1;
	if (timeline->path && !output_file__would_replace(timeline) &&
	    output_file__commit(timeline))
		return output_file__fail(timeline->path, "", error);
	return 0;
}

static struct report_style next_style(const struct outputs *outputs)
{
	struct report_style style = outputs->options->style;

	style.follows = outputs->has_intervals;
	return style;
}

/* Samples are not what a user who names functions is after. */
static bool has_rows(const struct options *options, const struct execprof_snapshot *snapshot)
{
	const bool has_names =
		(options->py && *options->py) || (options->native && *options->native);

	return execprof_snapshot__row(snapshot, EXECPROF_METHODS, 0) ||
	       execprof_snapshot__row(snapshot, EXECPROF_COMPONENTS, 0) ||
	       execprof_snapshot__row(snapshot, EXECPROF_CUDA, 0) ||
	       (snapshot->functions.count && !has_names);
}

/* The log replaces an old file only once it has a row, when the run can no longer fail. */
static int log_interval(struct outputs *outputs, const struct execprof_snapshot *snapshot)
{
	struct output_file *log = &outputs->report;

	if (output_file__begin(log) || report__write(snapshot, next_style(outputs), log->stream))
		return -1;
	outputs->has_intervals = true;
	if (output_file__would_replace(log) && !has_rows(outputs->options, snapshot))
		return 0;
	return output_file__commit(log);
}

/* The stream keeps its error, so the last report fails too, and says why. */
bool outputs__report_interval(struct outputs *outputs)
{
	struct marker next = { 0 };
	struct execprof_snapshot *snapshot =
		process_group__snapshot(outputs->group, &outputs->interval, &next);
	const bool failed = snapshot && log_interval(outputs, snapshot);

	marker__free(snapshot ? &outputs->interval : &next);
	if (snapshot)
		outputs->interval = next;
	execprof_snapshot__free(snapshot);
	return !failed;
}

const struct execprof_error *outputs__update_metrics(struct outputs *outputs)
{
	const bool failed_before = outputs->metrics_fail;

	outputs->metrics_fail = metrics__write(&outputs->metrics, outputs->group, true);
	if (outputs->metrics_fail)
		output_file__fail(outputs->options->metrics, "tracing goes on",
				  &outputs->metrics_failure);
	return outputs->metrics_fail && !failed_before ? &outputs->metrics_failure : NULL;
}

static int write_tensors(struct outputs *outputs, struct execprof_error *error)
{
	struct tensors tensors;
	const int status = process_group__tensors(outputs->group, &tensors)
				   ? dump_directory__write(&outputs->tensors, &tensors, error)
				   : error__no_memory(error);

	array__free(&tensors.list);
	return status;
}

/* Whether a failed run leaves the old file in place. If so, says so. */
static bool keeps_old(const struct output_file *file, bool failed)
{
	if (!failed || !output_file__would_replace(file))
		return false;
	fprintf(stderr, PROGRAM ": nothing was traced, so %s is left as it was\n", file->path);
	return true;
}

static int finish_report(struct outputs *outputs, struct execprof_error *error)
{
	struct execprof_snapshot *snapshot;
	int status;

	if (outputs->options->interval_ns) /* the last, partial interval */
		outputs__report_interval(outputs);
	snapshot = process_group__snapshot(outputs->group, NULL, NULL);
	if (!snapshot)
		return error__no_memory(error);
	status = output_file__write_report(&outputs->report, snapshot, next_style(outputs), error);
	execprof_snapshot__free(snapshot);
	return status;
}

static int finish_timeline(struct outputs *outputs, bool failed, struct execprof_error *error)
{
	struct output_file *timeline = &outputs->timeline;
	const char *consequence = output_file__would_replace(timeline) ? "it is left as it was"
								       : "the timeline ends early";

	if (process_group__end_timeline(outputs->group) ||
	    (!keeps_old(timeline, failed) && output_file__commit(timeline)))
		return output_file__fail(timeline->path, consequence, error);
	return 0;
}

int outputs__finish(struct outputs *outputs, bool failed)
{
	const struct options *options = outputs->options;
	struct execprof_error error;
	int status = EXIT_SUCCESS;

	if (!keeps_old(&outputs->report, failed) && finish_report(outputs, &error))
		status = print_error(&error);
	if (options->metrics && metrics__write(&outputs->metrics, outputs->group, false) &&
	    output_file__fail(options->metrics, "it holds older numbers", &error))
		status = print_error(&error);
	if (options->trace && finish_timeline(outputs, failed, &error))
		status = print_error(&error);
	if (options->dump_tensors && write_tensors(outputs, &error))
		status = print_error(&error);
	return status;
}

void outputs__close(struct outputs *outputs)
{
	marker__free(&outputs->interval);
	metrics__close(&outputs->metrics);
	output_file__close(&outputs->report);
	output_file__close(&outputs->timeline);
	dump_directory__close(&outputs->tensors);
}
