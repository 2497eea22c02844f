/* All that a run writes: the report, interval reports, metrics, the timeline and tensors. */
#pragma once

#include "cli/dump.h"
#include "cli/metrics.h"
#include "cli/output_file.h"

struct outputs {
	const struct options *options;
	struct process_group *group;
	struct output_file report;
	struct output_file timeline;
	struct dump_directory tensors;
	bool has_intervals;	/* an interval has been reported */
	struct marker interval; /* where the current interval began */
	struct metrics metrics;
	bool metrics_fail; /* the last write failed */
	struct execprof_error metrics_failure;
};

/* Checks every output before anything is traced, so that a wrong name costs nothing. */
int outputs__open(struct outputs *outputs, const struct options *options,
		  struct execprof_error *error);
/* Starts tracing, and with it the timeline. */
int outputs__start(struct outputs *outputs, struct process_group *group,
		   struct execprof_error *error);
/* False if the reports have nowhere to go any more, which ends tracing. */
bool outputs__report_interval(struct outputs *outputs);
/* Returns the error if writing has just begun to fail, or NULL. Tracing goes on either way. */
const struct execprof_error *outputs__update_metrics(struct outputs *outputs);
/*
 * Writes the final outputs, prints each failure, and returns an exit status. A run that `failed` to
 * find what was asked for replaces no old report or timeline.
 */
int outputs__finish(struct outputs *outputs, bool failed);
void outputs__close(struct outputs *outputs);
