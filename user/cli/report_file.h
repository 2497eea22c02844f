/* The last report of a run or of `report`, which must not be lost if its file cannot be written. */
#pragma once

#include "cli/output_file.h"
#include "report/report.h"

/* Writes it and commits the file. If that fails, the report goes to the terminal as text. */
int report_file__finish(struct output_file *file, const struct execprof_snapshot *snapshot,
			struct report_style style, struct execprof_error *error);
