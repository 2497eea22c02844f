/*
 * The report as one HTML file that needs no network.
 *
 * The Makefile joins the files of html/ into a template, which has two slots. One takes the text
 * report, which is also what a viewer without scripts shows. The other takes the document of
 * html_data.c, from which the scripts draw all else. That is compressed, to keep the page small,
 * and in base64, in which no text of the target's can be taken for markup.
 */
#include "report/report.h"

#include <sys/param.h>
#include <zlib.h>

#include "report/html_data.h"

#define TEXT_SLOT "@TEXT@"
#define DATA_SLOT "@DATA@"
#define REAL_DIGITS 7 /* of sort keys and the unit; times are integers */

static const char template[] =
#include "html_template.inc"
	;

static void print_escaped(const char *text, FILE *out)
{
	for (; *text; text++) {
		if (*text == '<')
			fputs("&lt;", out);
		else if (*text == '&')
			fputs("&amp;", out);
		else
			fputc(*text, out);
	}
}

static void print_base64(const unsigned char *bytes, size_t size, FILE *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		const size_t count = MIN(size - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			fputc(i <= count ? digits[bits >> (18 - 6 * i) & 0x3f] : '=', out);
	}
}

/* Returns the page's document, compressed, for free(). NULL when out of memory. */
static unsigned char *pack_data(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
				uLongf *size)
{
	json_t *data = html_data__build(snapshot, unit);
	char *json = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));
	unsigned char *packed;

	json_decref(data);
	if (!json)
		return NULL;
	*size = compressBound(strlen(json));
	packed = malloc(*size);
	if (packed && compress(packed, size, (const Bytef *)json, strlen(json)) != Z_OK) {
		free(packed);
		packed = NULL;
	}
	free(json);
	return packed;
}

/* Prints the template from `at` up to the slot, and returns what follows the slot. */
static const char *print_up_to(const char *at, const char *slot, FILE *out)
{
	const char *end = strstr(at, slot);

	fwrite(at, 1, end - at, out);
	return end + strlen(slot);
}

bool report__html(const struct execprof_snapshot *snapshot, enum execprof_unit unit, FILE *out)
{
	char *text = execprof_snapshot__format(snapshot, EXECPROF_TEXT, unit);
	uLongf size = 0;
	unsigned char *data = pack_data(snapshot, unit, &size);
	const bool ok = text && data;

	if (ok) {
		const char *rest = print_up_to(template, TEXT_SLOT, out);

		print_escaped(text, out);
		rest = print_up_to(rest, DATA_SLOT, out);
		print_base64(data, size, out);
		fputs(rest, out);
	}
	free(text);
	free(data);
	return ok;
}
