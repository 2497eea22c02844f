#include "report/report.h"

#include <errno.h>

int report__flush(bool ok, FILE *out)
{
	if (fflush(out) || ferror(out))
		return -1;
	errno = ok ? errno : ENOMEM;
	return ok ? 0 : -1;
}

int report__write(const struct execprof_snapshot *snapshot, struct report_style style, FILE *out)
{
	bool ok = true;

	if (style.format == EXECPROF_TEXT && style.follows)
		fputc('\n', out);
	if (style.format == EXECPROF_TEXT)
		ok = report__text(snapshot, style.unit, out);
	else if (style.format == EXECPROF_JSON)
		ok = report__json(schema, snapshot, style.in_series, out);
	else if (style.format == EXECPROF_HTML)
		ok = report__html(snapshot, style.unit, out);
	else if (style.format == EXECPROF_FOLDED)
		ok = report__folded(snapshot, out);
	else
		report__csv(snapshot, !style.follows, out);
	return report__flush(ok, out);
}

int execprof_snapshot__write(const struct execprof_snapshot *s, enum execprof_format format,
			     enum execprof_unit unit, FILE *out)
{
	return report__write(s, (struct report_style){ format, unit }, out);
}

char *execprof_snapshot__format(const struct execprof_snapshot *s, enum execprof_format format,
				enum execprof_unit unit)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	const bool written = out && !execprof_snapshot__write(s, format, unit, out);

	if (out && !fclose(out) && written)
		return text;
	free(text);
	return NULL;
}
