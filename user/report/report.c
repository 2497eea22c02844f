#include "report/report.h"

#include <errno.h>

int execprof_snapshot__write(const struct execprof_snapshot *s, enum execprof_format format,
			     enum execprof_unit unit, FILE *out)
{
	if (format == EXECPROF_TEXT) {
		report__text(s, unit, out);
	} else if (report__json(s, out)) {
		errno = ENOMEM;
		return -1;
	}
	return fflush(out) || ferror(out) ? -1 : 0;
}
