#include "cli/outputs.h"

#include "base/error.h"
#include "cli/complain.h"

int outputs__open(struct outputs *outputs, const struct options *options,
		  struct execprof_error *error)
{
	outputs->options = options;
	if (options->metrics && metrics__open(&outputs->metrics, options->metrics, error))
		return -1;
	if (options->trace && output__open(&outputs->timeline, options->trace, error))
		return -1;
	if (options->dump_tensors &&
	    dump_directory__open(&outputs->tensors, options->dump_tensors, error))
		return -1;
	return output__open(&outputs->report, options->output, error);
}

int outputs__begin(struct outputs *outputs, struct family *family, struct execprof_error *error)
{
	struct output *timeline = &outputs->timeline;

	outputs->family = family;
	if (!timeline->path)
		return 0;
	if (output__begin(timeline) || family__begin_timeline(family, timeline->file))
		return output__fail(timeline->path, "", error);
	timeline->created = false;
	return 0;
}

/* The stream keeps its error, so the last report fails too, and says why. */
bool outputs__report_interval(struct outputs *outputs)
{
	struct marker next = { 0 };
	struct execprof_snapshot *snapshot =
		family__snapshot(outputs->family, &outputs->interval, &next);
	const bool failed =
		snapshot && output__append(&outputs->report, snapshot, outputs->options->style);

	marker__free(snapshot ? &outputs->interval : &next);
	if (snapshot)
		outputs->interval = next;
	execprof_snapshot__free(snapshot);
	return !failed;
}

const struct execprof_error *outputs__update_metrics(struct outputs *outputs)
{
	const bool failed_before = outputs->metrics_fail;

	outputs->metrics_fail = metrics__write(&outputs->metrics, outputs->family, true);
	if (outputs->metrics_fail)
		output__fail(outputs->metrics.path, "tracing goes on", &outputs->metrics_failure);
	return outputs->metrics_fail && !failed_before ? &outputs->metrics_failure : NULL;
}

static int write_tensors(struct outputs *outputs, struct execprof_error *error)
{
	struct tensors tensors;
	const int status = family__tensors(outputs->family, &tensors)
				   ? dump_directory__write(&outputs->tensors, &tensors, error)
				   : error__no_memory(error);

	array__free(&tensors.list);
	return status;
}

int outputs__finish(struct outputs *outputs)
{
	const struct options *options = outputs->options;
	struct execprof_snapshot *snapshot;
	struct execprof_error error;
	int status = EXIT_SUCCESS;

	if (options->interval_ns) /* what is left of the last */
		outputs__report_interval(outputs);
	snapshot = family__snapshot(outputs->family, NULL, NULL);
	if (snapshot ? output__finish(&outputs->report, snapshot, options->style, &error)
		     : error__no_memory(&error))
		status = complain(&error);
	if (options->metrics && metrics__write(&outputs->metrics, outputs->family, false) &&
	    output__fail(options->metrics, "it holds older numbers", &error))
		status = complain(&error);
	if (family__end_timeline(outputs->family) &&
	    output__fail(options->trace, "the timeline ends early", &error))
		status = complain(&error);
	if (options->dump_tensors && write_tensors(outputs, &error))
		status = complain(&error);
	execprof_snapshot__free(snapshot);
	return status;
}

void outputs__close(struct outputs *outputs)
{
	marker__free(&outputs->interval);
	metrics__close(&outputs->metrics);
	output__close(&outputs->report);
	output__close(&outputs->timeline);
	dump_directory__close(&outputs->tensors);
}
