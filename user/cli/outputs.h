/* All that a run of tracing writes: the report, reports of intervals, metrics, timeline, tensors.
 */
#pragma once

#include "cli/dump.h"
#include "cli/metrics.h"
#include "cli/output.h"

struct outputs {
	const struct options *options;
	struct family *family;
	struct output report;
	struct output timeline;
	struct dump_directory tensors;
	struct marker interval; /* where the present one began */
	struct metrics metrics;
	bool metrics_fail; /* at present */
	struct execprof_error metrics_failure;
};

/* Before anything is traced, so that a wrong name costs nothing. */
int outputs__open(struct outputs *outputs, const struct options *options,
		  struct execprof_error *error);
/* Just before tracing starts. */
int outputs__begin(struct outputs *outputs, struct family *family, struct execprof_error *error);
/* False if the reports have nowhere to go any more, which ends tracing. */
bool outputs__report_interval(struct outputs *outputs);
/* Tracing goes on after a failure, since the next try may work. Returns a new one, or NULL. */
const struct execprof_error *outputs__update_metrics(struct outputs *outputs);
/* Once tracing has stopped. Prints each failure, and returns an exit status. */
int outputs__finish(struct outputs *outputs);
void outputs__close(struct outputs *outputs);
