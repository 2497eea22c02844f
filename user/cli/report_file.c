#include "cli/report_file.h"

#include <errno.h>

int report_file__finish(struct output_file *file, const struct execprof_snapshot *snapshot,
			struct report_style style, struct execprof_error *error)
{
	if (!output_file__begin(file) && !report__write(snapshot, style, file->stream) &&
	    !output_file__commit(file))
		return 0;
	if (!file->path && errno == EPIPE) /* the reader has seen enough, as head does */
		return 0;
	output_file__fail(file->path,
			  file->path ? "the report went to standard output instead"
				     : "the report went to standard error instead",
			  error);
	execprof_snapshot__write(snapshot, EXECPROF_TEXT, style.unit, file->path ? stdout : stderr);
	return -1;
}
