/* The report for spreadsheets: a line for each row, then the summary's and the notes'. */
#include "report/report.h"

#include <string.h>

/* What each line says of the whole report, so that the lines of several can be put together. */
static const struct field context[] = {
	{ "started", FIELD_TEXT, offsetof(struct execprof_snapshot, started), OR_NULL },
	{ "duration_ns", FIELD_NUMBER, offsetof(struct execprof_snapshot, overview.duration_ns) },
	{ "interval", FIELD_FLAG, offsetof(struct execprof_snapshot, interval) },
	{ "framework_tax", FIELD_FRACTION,
	  offsetof(struct execprof_snapshot, overview.framework_tax), OR_NULL },
	{ "note", FIELD_TEXT, offsetof(struct execprof_snapshot, note), OR_NULL },
	{ NULL },
};

struct line {
	FILE *out;
	enum {
		LINE_HEADER,
		LINE_WHOLE,
		LINE_TIME, /* only a name and a total */
		LINE_NAME,
	} kind;
	bool begun;
};

/* A spreadsheet takes text that begins like a formula for one, unless an apostrophe comes first. */
static void write_text(const char *text, FILE *out)
{
	const char first = text[strspn(text, " ")];

	fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static bool is_left_empty(const struct line *line, const struct field *field)
{
	if (line->kind == LINE_WHOLE || !strcmp(field->name, "name"))
		return false;
	return line->kind == LINE_NAME || strcmp(field->name, "total_ns") != 0;
}

/* `outer` is the object that the field is a member of, or NULL. */
static void write_cell(struct line *line, const struct field *outer, const struct field *field,
		       const void *record)
{
	char number[FIELD_NUMBER_MAX];

	if (field->type == FIELD_LIST || field->type == FIELD_HISTOGRAM)
		return;
	fputs(line->begun ? "," : "", line->out);
	line->begun = true;
	if (line->kind == LINE_HEADER)
		fprintf(line->out, "%s%s%s", outer ? outer->name : "", outer ? "_" : "",
			field->name);
	else if (is_left_empty(line, field) || (outer && field__is_null(outer, record)) ||
		 field__is_null(field, record))
		return;
	else if (field__is_text(field))
		write_text(field__spell(field, record, number), line->out);
	else
		fputs(field__spell(field, record, number), line->out);
}

static void write_cells(struct line *line, const struct field *fields, const void *record)
{
	for (const struct field *field = fields; field->name; field++) {
		if (field->type != FIELD_OBJECT) {
			write_cell(line, NULL, field, record);
			continue;
		}
		for (const struct field *member = field->members; member->name; member++)
			write_cell(line, field, member, record);
	}
}

static void write_line(struct line line, const char *table, const struct snapshot_row *entry,
		       const struct execprof_snapshot *snapshot)
{
	fputs(table, line.out);
	line.begun = true;
	write_cells(&line, schema_row, entry);
	line.kind = line.kind == LINE_HEADER ? LINE_HEADER : LINE_WHOLE;
	write_cells(&line, context, snapshot);
	fputc('\n', line.out);
}

void report__csv(const struct execprof_snapshot *snapshot, bool with_header, FILE *out)
{
	const struct snapshot_row summary[] = {
		{ { "total", .total_ns = snapshot->overview.total_ns } },
		{ { "ops", .total_ns = snapshot->overview.ops_ns } },
		{ { "other", .total_ns = snapshot->other_ns } },
	};

	if (with_header)
		write_line((struct line){ out, LINE_HEADER }, "table", summary, snapshot);
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table])
			write_line((struct line){ out, LINE_WHOLE }, schema_tables[table], entry,
				   snapshot);
	}
	for (size_t i = 0; i < ARRAY_SIZE(summary); i++)
		write_line((struct line){ out, LINE_TIME }, "summary", &summary[i], snapshot);
	array__for_each(note, &snapshot->notes)
		write_line((struct line){ out, LINE_NAME }, "notes",
			   &(struct snapshot_row){ { *note } }, snapshot);
}

void report__csv_list(const struct field *list, const void *record, FILE *out)
{
	const struct records *records = field__in(list, record);

	write_cells(&(struct line){ out, LINE_HEADER }, list->members, NULL);
	fputc('\n', out);
	for (size_t i = 0; i < records->count; i++) {
		write_cells(&(struct line){ out, LINE_WHOLE }, list->members,
			    records->items + i * list->size);
		fputc('\n', out);
	}
}
