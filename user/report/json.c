/* Records as JSON, member by member as their fields say. A histogram keeps to one line. */
#include "report/report.h"

#include <inttypes.h>
#include <jansson.h>
#include <sys/param.h>

#define INDENT 2

struct writer {
	FILE *out;
	bool one_line;
	int depth;
	bool ok;
};

bool report__json_string(const char *text, FILE *out)
{
	json_t *string = json_string(text);

	if (string)
		json_dumpf(string, out, JSON_ENCODE_ANY);
	json_decref(string);
	return string;
}

static void break_line(const struct writer *writer, bool comma)
{
	if (writer->one_line)
		fputs(comma ? ", " : "", writer->out);
	else
		fprintf(writer->out, "%s\n%*s", comma ? "," : "", INDENT * writer->depth, "");
}

static void write_histogram(const struct histogram *histogram, FILE *out)
{
	struct bucket bucket = { 0 };

	fprintf(out, "{\"sum_ns\": %" PRIu64 ", \"buckets\": [", MIN(histogram->sum, INT64_MAX));
	for (const char *comma = ""; histogram__next(histogram, &bucket); comma = ", ")
		fprintf(out, "%s[%" PRIu64 ", %" PRIu64 ", %" PRIu64 "]", comma, bucket.low,
			bucket.high, bucket.count);
	fputs("]}", out);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the schema */

static void write_value(struct writer *writer, const struct field *field, const void *record);

static void write_members(struct writer *writer, const struct field *fields, const void *record,
			  bool comma)
{
	for (const struct field *field = fields; field->name; field++) {
		break_line(writer, comma || field > fields);
		fprintf(writer->out, "\"%s\": ", field->name);
		write_value(writer, field, record);
	}
	writer->depth--;
	break_line(writer, false);
	fputc('}', writer->out);
}

static void write_record(struct writer *writer, const struct field *fields, const void *record)
{
	if (!fields->name[0]) {
		write_value(writer, fields, record);
		return;
	}
	fputc('{', writer->out);
	writer->depth++;
	write_members(writer, fields, record, false);
}

static void write_list(struct writer *writer, const struct field *field, const struct records *list)
{
	fputc('[', writer->out);
	writer->depth++;
	for (size_t i = 0; i < list->count; i++) {
		break_line(writer, i);
		write_record(writer, field->members, list->items + i * field->size);
	}
	writer->depth--;
	if (list->count)
		break_line(writer, false);
	fputc(']', writer->out);
}

static void write_value(struct writer *writer, const struct field *field, const void *record)
{
	const void *value = field__in(field, record);
	char number[FIELD_NUMBER_MAX];

	if (field__is_null(field, record))
		fputs("null", writer->out);
	else if (field->type == FIELD_OBJECT)
		write_record(writer, field->members, record);
	else if (field->type == FIELD_LIST)
		write_list(writer, field, value);
	else if (field->type == FIELD_HISTOGRAM)
		write_histogram(*(const struct histogram *const *)value, writer->out);
	else if (field__is_text(field))
		writer->ok &=
			report__json_string(field__spell(field, record, number) ?: "", writer->out);
	else
		fputs(field__spell(field, record, number), writer->out);
}

/* NOLINTEND(misc-no-recursion) */

bool report__json(const struct field *fields, const void *record, bool one_line, FILE *out)
{
	struct writer writer = { out, one_line, .depth = 1, .ok = true };

	fputc('{', out);
	break_line(&writer, false);
	fprintf(out, "\"schema\": %d", SCHEMA_VERSION);
	write_members(&writer, fields, record, true);
	fputc('\n', out);
	return writer.ok;
}
