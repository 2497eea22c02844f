/*
 * Most of a large report is histogram buckets, and Jansson would need a hundred times their size to
 * hold them all. So before parsing, each array of buckets is turned into a string in place, by
 * overwriting its brackets with quotes. document__buckets() parses one such string at a time. The
 * remaining values are counted first, which bounds the parser's memory.
 */
#include "snapshot/document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"

#define BYTES_MAX ((size_t)DOCUMENT_MIB_MAX << 20)
#define BUCKETS_KEY "\"buckets\""
#define BUCKETS_BYTES_MAX (1 << 20) /* enough for a full histogram, however indented */
#define SPACES " \t\r\n"
#define HIDDEN_BREAK '\x7f' /* stands for a line break in a string, which cannot hold one */
#define REMEDY "save a report with --format json"

/* The last character of the string that begins here, or of the text if the string never ends. */
static char *end_of_string(char *quote)
{
	char *at = quote + 1;

	while (*(at += strcspn(at, "\"\\")) == '\\' && at[1])
		at += 2;
	return *at ? at : at - 1;
}

/* The bracket that closes this array, if it holds only numbers and arrays of them; or NULL. */
static char *end_of_numbers(char *bracket)
{
	const size_t length = strspn(bracket, "0123456789[],.eE+-" SPACES);
	int depth = 0;

	for (char *at = bracket; at < bracket + MIN(length, BUCKETS_BYTES_MAX); at++) {
		depth += (*at == '[') - (*at == ']');
		if (!depth)
			return at;
	}
	return NULL;
}

/* After the key "buckets": makes a string of the array that follows, by changing its brackets. */
static void hide_buckets(char *at)
{
	char *end;

	at += strspn(at, SPACES);
	if (*at != ':')
		return;
	at += 1 + strspn(at + 1, SPACES);
	end = *at == '[' ? end_of_numbers(at) : NULL;
	if (!end)
		return;
	for (*at = *end = '"'; at < end; at++) {
		if (*at < ' ')
			*at = *at == '\n' ? HIDDEN_BREAK : ' ';
	}
}

json_t *document__buckets(const json_t *histogram)
{
	json_t *buckets = json_object_get(histogram, "buckets");
	char *text;

	if (!json_is_string(buckets))
		return json_incref(buckets);
	if (json_string_length(buckets) > BUCKETS_BYTES_MAX ||
	    asprintf(&text, "[%s]", json_string_value(buckets)) < 0)
		return NULL;
	for (char *at = text; (at = strchr(at, HIDDEN_BREAK));)
		*at = ' ';
	buckets = json_loads(text, 0, NULL);
	free(text);
	return buckets;
}

/* Hides the buckets, and counts the values that are left, up to just past the limit. */
static size_t prepare(char *text)
{
	size_t values = 1;

	for (char *at = text; *at && values <= DOCUMENT_VALUES_MAX; at++) {
		/* Each value comes after one of these, and an empty container counts twice. */
		values += *at == ',' || *at == '[' || *at == '{';
		if (*at != '"')
			continue;
		if (!strncmp(at, BUCKETS_KEY, strlen(BUCKETS_KEY)))
			hide_buckets(at + strlen(BUCKETS_KEY));
		at = end_of_string(at);
	}
	return values;
}

static int line_of(const char *text, const json_error_t *fault)
{
	int line = fault->line;

	for (int i = 0; i < fault->position; i++)
		line += text[i] == HIDDEN_BREAK;
	return line;
}

static void explain(const char *path, const char *text, const json_error_t *fault,
		    struct execprof_error *error)
{
	const enum json_error_code code = json_error_code(fault);
	const char *rest = text + MAX(fault->position, 1) - 1; /* from the last byte read */
	/* A file that is cut within a token gives a syntax error, not a premature end. */
	const bool cut = code == json_error_premature_end_of_input ||
			 (code != json_error_end_of_input_expected && !strchr(rest, '}'));

	if (code == json_error_out_of_memory || fault->line < 0)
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
			path, line_of(text, fault));
	else
		error__set(error, "%s is damaged in line %d, column %d: %s; copy or save it again",
			   path, line_of(text, fault), fault->column, fault->text);
}

/* Describes a file whose first character, after spaces, is not a brace. */
static const char *describe(const char *first, const char *end)
{
	if (first == end)
		return "empty";
	if (text__begins(first, "\x1f\x8b"))
		return "compressed, and not a report as it stands";
	if (*first == '[')
		return "a JSON array, such as a timeline, and not a report";
	return "not a JSON report";
}

static json_t *parse(const char *path, char *text, size_t size, struct execprof_error *error)
{
	const char *first = text + strspn(text, SPACES);
	json_error_t fault = { 0 };
	json_t *document;

	if (*first != '{') {
		error__set(error, "%s is %s; " REMEDY, path, describe(first, text + size));
		return NULL;
	}
	if (prepare(text) > DOCUMENT_VALUES_MAX) {
		error__set(
			error,
			"%s is past the limit of %d JSON values in a report; check the file's name, or merge fewer reports into one",
			path, DOCUMENT_VALUES_MAX);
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
		error__set(
			error,
			"%s is larger than %d MiB, the limit for a report; check the file's name",
			path, DOCUMENT_MIB_MAX);
	else
		error__set(error, "cannot read %s: %s; give a saved report", path,
			   text_file__cause(errno));
	if (file != stdin)
		fclose(file);
	free(text);
	return document;
}
