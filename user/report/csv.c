/*
 * The CSV report: a line for each row and function, then the summary's lines and the notes. All
 * lines have the same columns. A line fills in those for which its record has a field of that name.
 */
#include "report/report.h"

#include <string.h>

#define RECORD struct execprof_snapshot
/* Columns about the whole report, on every line, so that several reports can be concatenated. */
static const struct field context[] = {
	{ "started", FIELD_TEXT, AT(started), OR_NULL },
	{ "duration_ns", FIELD_NUMBER, AT(overview.duration_ns) },
	{ "interval", FIELD_FLAG, AT(interval) },
	{ "summary_coverage", FIELD_TEXT, AT(overview.coverage) },
	{ "summary_sampled_ns", FIELD_NUMBER, AT(overview.sampled_ns), NULL_IF,
	  .flag = AT(lacks_samples) },
	{ "framework_tax", FIELD_FRACTION, AT(overview.framework_tax), OR_NULL },
	{ "note", FIELD_TEXT, AT(note), OR_NULL },
	{ NULL },
};
#undef RECORD

/* A line of the summary, or a note. */
struct remark {
	const char *name;
	const char *coverage;
	uint64_t total_ns;
};

#define RECORD struct remark
static const struct field summary_fields[] = {
	{ "name", FIELD_TEXT, AT(name) },
	{ "coverage", FIELD_TEXT, AT(coverage) },
	{ "total_ns", FIELD_NUMBER, AT(total_ns) },
	{ NULL },
};

static const struct field note_fields[] = { { "name", FIELD_TEXT, AT(name) }, { NULL } };
#undef RECORD

/* The columns that only functions fill in. */
static const struct field function_columns[] = {
	{ "module" }, { "samples" }, { "error_ns" }, { NULL }
};

struct line {
	FILE *out;
	bool begun;
	const struct field *fields; /* NULL for the header */
	const void *record;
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

static const struct field *find_field(const struct field *fields, const char *name)
{
	while (fields->name && strcmp(fields->name, name) != 0)
		fields++;
	return fields->name ? fields : NULL;
}

/*
 * `outer` is the object that has the column as a member, or NULL. Without `field`, the cell is
 * empty.
 */
static void write_cell(struct line *line, const struct field *outer, const struct field *column,
		       const struct field *field)
{
	char number[FIELD_NUMBER_MAX];

	if (column->type == FIELD_LIST || column->type == FIELD_HISTOGRAM)
		return;
	fputs(line->begun ? "," : "", line->out);
	line->begun = true;
	if (!line->fields)
		fprintf(line->out, "%s%s%s", outer ? outer->name : "", outer ? "_" : "",
			column->name);
	else if (!field || field__is_null(field, line->record))
		return;
	else if (field__is_text(field))
		write_text(field__spell(field, line->record, number), line->out);
	else
		fputs(field__spell(field, line->record, number), line->out);
}

static void write_cells(struct line *line, const struct field *columns)
{
	for (const struct field *column = columns; column->name; column++) {
		const struct field *field = column;
		bool has_object;

		if (line->fields != columns)
			field = line->fields ? find_field(line->fields, column->name) : NULL;
		if (column->type != FIELD_OBJECT) {
			write_cell(line, NULL, column, field);
			continue;
		}
		has_object = field && !field__is_null(field, line->record);
		for (const struct field *member = column->members; member->name; member++)
			write_cell(line, column, member, has_object ? member : NULL);
	}
}

static void write_line(const struct execprof_snapshot *snapshot, const char *table,
		       const struct field *fields, const void *record, FILE *out)
{
	struct line line = { out, true, fields, record };

	fputs(table, out);
	write_cells(&line, schema_row);
	write_cells(&line, function_columns);
	write_cells(&(struct line){ out, true, fields ? context : NULL, snapshot }, context);
	fputc('\n', out);
}

void report__csv(const struct execprof_snapshot *snapshot, bool with_header, FILE *out)
{
	const struct execprof_overview *overview = &snapshot->overview;
	const struct remark summary[] = {
		{ "total", overview->coverage, overview->total_ns },
		{ "ops", overview->coverage, overview->ops_ns },
		{ "other", overview->coverage, snapshot->other_ns },
	};

	if (with_header)
		write_line(snapshot, "table", NULL, NULL, out);
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table])
			write_line(snapshot, schema_tables[table], schema_row, entry, out);
	}
	array__for_each(function, &snapshot->functions)
		write_line(snapshot, schema_tables[TABLE_FUNCTIONS], schema_function, function,
			   out);
	for (size_t i = 0; i < ARRAY_SIZE(summary); i++)
		write_line(snapshot, "summary", summary_fields, &summary[i], out);
	array__for_each(note, &snapshot->notes)
		write_line(snapshot, "notes", note_fields, &(struct remark){ *note }, out);
}

void report__csv_list(const struct field *list, const void *record, bool with_header, FILE *out)
{
	const struct records *records = field__in(list, record);

	if (with_header) {
		write_cells(&(struct line){ out }, list->members);
		fputc('\n', out);
	}
	for (size_t i = 0; i < records->count; i++) {
		write_cells(&(struct line){ out, false, list->members,
					    records->items + i * list->size },
			    list->members);
		fputc('\n', out);
	}
}
