/* The lines about a whole snapshot, which the text report, the view and a diff share. */
#pragma once

#include "snapshot/snapshot.h"

#define SUMMARY_MAX 2048

/* Whether sampled functions are all that the snapshot has to show. */
bool summary__is_only_sampled(const struct execprof_snapshot *snapshot);
/* The line that says where the time went. */
void summary__format(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		     char out[SUMMARY_MAX]);
/* That line, less the clauses that do not fit in `columns`. The total always stays. */
void summary__fit(const struct execprof_snapshot *snapshot, enum execprof_unit unit, int columns,
		  char out[SUMMARY_MAX]);
/* The class names of the snapshot's pipelines, separated by commas; or "". */
void summary__pipelines(const struct execprof_snapshot *snapshot, char out[SUMMARY_MAX]);
/* What tracing has cost, as a percentage of the time traced. */
double summary__overhead(const struct execprof_snapshot *snapshot);
/* The figures of the pipeline that has generated the most tokens. False if none has. */
bool summary__tokens(const struct execprof_snapshot *snapshot, enum execprof_unit wanted,
		     char out[SUMMARY_MAX]);
