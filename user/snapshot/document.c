#include "snapshot/document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

#define BYTES_MAX ((size_t)DOCUMENT_MIB_MAX << 20)
#define REMEDY "save a report with --format json"

struct bytes {
	char *data; /* ends in a NUL that is not counted */
	size_t size;
};

static int too_large(const char *path, struct execprof_error *error)
{
	return error__set(error,
			  "%s is larger than %d MiB, which no report is; check the file's name",
			  path, DOCUMENT_MIB_MAX);
}

static int read_all(FILE *file, const char *path, struct bytes *bytes, struct execprof_error *error)
{
	FILE *copy;
	struct stat status;
	char chunk[65536];
	size_t total = 0, got;
	int cause;

	if (!fstat(fileno(file), &status) && (size_t)status.st_size > BYTES_MAX)
		return too_large(path, error);
	copy = open_memstream(&bytes->data, &bytes->size);
	if (!copy)
		return error__no_memory(error);
	while ((got = fread(chunk, 1, sizeof(chunk), file)) && (total += got) <= BYTES_MAX)
		fwrite(chunk, 1, got, copy);
	cause = errno;
	if (fclose(copy))
		return error__no_memory(error);
	if (ferror(file))
		return error__set(error, "cannot read %s: %s; give a saved report", path,
				  strerror(cause));
	if (total > BYTES_MAX)
		return too_large(path, error);
	return bytes->size == total ? 0 : error__no_memory(error);
}

static uint32_t unit_at(const struct bytes *bytes, size_t at)
{
	const unsigned char *data = (const unsigned char *)bytes->data;
	const bool big_endian = data[0] == 0xfe;

	return at + 1 < bytes->size ? data[at + big_endian] | data[at + !big_endian] << 8 : 0;
}

/*
 * PowerShell and Notepad save text that way. iconv() would load a module of the host's, which a
 * static build cannot count on. A lone surrogate makes invalid UTF-8, which the parser reports.
 */
static bool convert_from_utf16(struct bytes *bytes)
{
	char *converted = malloc(2 * bytes->size + 1), *out = converted;

	if (!converted)
		return false;
	for (size_t at = 2; at + 1 < bytes->size; at += 2) {
		uint32_t code_point = unit_at(bytes, at);

		if ((code_point & 0xfc00) == 0xd800 && (unit_at(bytes, at + 2) & 0xfc00) == 0xdc00)
			code_point = 0x10000 + ((code_point & 0x3ff) << 10) +
				     (unit_at(bytes, at += 2) & 0x3ff);
		out += text__encode(out, code_point);
	}
	*out = '\0';
	free(bytes->data);
	*bytes = (struct bytes){ converted, out - converted };
	return true;
}

static bool begins_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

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
	else if (code == json_error_end_of_input_expected && begins_with(rest, "{"))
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

static json_t *parse(const char *path, struct bytes *bytes, struct execprof_error *error)
{
	const char *text, *first;
	json_error_t fault;
	json_t *document;
	size_t size;

	if ((begins_with(bytes->data, "\xff\xfe") || begins_with(bytes->data, "\xfe\xff")) &&
	    !convert_from_utf16(bytes)) {
		error__no_memory(error);
		return NULL;
	}
	text = bytes->data + (begins_with(bytes->data, "\xef\xbb\xbf") ? 3 : 0);
	size = bytes->data + bytes->size - text;
	first = text + strspn(text, " \t\r\n");
	if (*first != '{') {
		error__set(error, "%s is %s; " REMEDY, path,
			   first == text + size ? "empty"
			   : begins_with(first, "\x1f\x8b")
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
	struct bytes bytes = { 0 };
	json_t *document = NULL;

	if (!file) {
		error__set(error, "cannot read %s: %s; check its name and permissions", path,
			   strerror(errno));
		return NULL;
	}
	if (!read_all(file, path, &bytes, error) && bytes.data)
		document = parse(path, &bytes, error);
	if (file != stdin)
		fclose(file);
	free(bytes.data);
	return document;
}
