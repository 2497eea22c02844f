/* All that a run of tracing writes: the report, reports of intervals, metrics, timeline, tensors.
 */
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
	bool has_intervals;	/* one has been reported */
	struct marker interval; /* where the present one began */
	struct metrics metrics;
	bool metrics_fail; /* at present */
	struct execprof_error metrics_failure;
};

/* Before anything is traced, so that a wrong name costs nothing. */
int outputs__open(struct outputs *outputs, const struct options *options,
		  struct execprof_error *error);
/* Starts tracing, and with it the timeline. */
int outputs__start(struct outputs *outputs, struct process_group *group,
		   struct execprof_error *error);
/* False if the reports have nowhere to go any more, which ends tracing. */
bool outputs__report_interval(struct outputs *outputs);
/* Tracing goes on after a failure, since the next try may work. Returns a new one, or NULL. */
const struct execprof_error *outputs__update_metrics(struct outputs *outputs);
/*
 * Once tracing has stopped. Prints each failure, and returns an exit status. A run that `failed`,
 * having found nothing of what was asked for, replaces no old report or timeline.
 */
int outputs__finish(struct outputs *outputs, bool failed);
void outputs__close(struct outputs *outputs);
