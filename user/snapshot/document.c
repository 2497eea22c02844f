#include "snapshot/document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"

#define BYTES_MAX ((size_t)DOCUMENT_MIB_MAX << 20)
#define REMEDY "save a report with --format json"

static void explain(const char *path, const char *text, const json_error_t *fault,
		    struct execprof_error *error)
{
	const enum json_error_code code = json_error_code(fault);
	const char *rest = text + MAX(fault->position, 1) - 1; /* from the last byte read */
	/* Cut within a word or a character, it seems misspelt. */
	const bool cut = code == json_error_premature_end_of_input ||
			 (code != json_error_end_of_input_expected && !strchr(rest, '}'));

	if (code == json_error_out_of_memory)
		error__no_memory(error);
	else if (code == json_error_end_of_input_expected && text__begins(rest, "{"))
		error__set(
			error,
			"%s holds several reports, as --interval writes; take one line of it, such as the last with tail -n 1",
			path);
	else if (cut)
		error__set(
			error,
			"%s is truncated: it ends in line %d, in mid-report; copy or save it again",
			path, fault->line);
	else
		error__set(error, "%s is damaged in line %d, column %d: %s; copy or save it again",
			   path, fault->line, fault->column, fault->text);
}

static json_t *parse(const char *path, const char *text, size_t size, struct execprof_error *error)
{
	const char *first = text + strspn(text, " \t\r\n");
	json_error_t fault;
	json_t *document;

	if (*first != '{') {
		error__set(error, "%s is %s; " REMEDY, path,
			   first == text + size ? "empty"
			   : text__begins(first, "\x1f\x8b")
				   ? "compressed, and not a report as it stands"
			   : *first == '[' ? "a JSON array, such as a timeline, and not a report"
					   : "not a JSON report");
		return NULL;
	}
	document = json_loadb(text, size, JSON_REJECT_DUPLICATES, &fault);
	if (!document)
		explain(path, text, &fault, error);
	return document;
}

json_t *document__read(const char *path, struct execprof_error *error)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	json_t *document = NULL;
	size_t size;
	char *text;

	if (!file) {
		error__set(error, "cannot read %s: %s; check its name and permissions", path,
			   strerror(errno));
		return NULL;
	}
	text = text_file__read(file, BYTES_MAX, &size);
	if (text)
		document = parse(path, text, size, error);
	else if (errno == EFBIG)
		error__set(error,
			   "%s is larger than %d MiB, which no report is; check the file's name",
			   path, DOCUMENT_MIB_MAX);
	else
		error__set(error, "cannot read %s: %s; give a saved report", path, strerror(errno));
	if (file != stdin)
		fclose(file);
	free(text);
	return document;
}
