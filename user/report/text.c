/* The report for people. */
#include "report/report.h"

#include <sys/param.h>

#include "base/text.h"
#include "report/columns.h"
#include "report/sheets.h"

#define NAME_WIDTH_MAX 60 /* a longer name pushes its own line out, and no other */
#define IDLE_ROWS_MAX 40

struct page {
	const struct execprof_snapshot *snapshot;
	struct cell_style style;
	int widths[COLUMNS];
	FILE *out;
};

/* The titles, if `row` is NULL. */
static void print_line(const struct page *page, enum execprof_table table,
		       const struct execprof_row *row)
{
	char cell[CELL_MAX];
	int gap = 0;

	for (int column = 0; column < COLUMNS; column++) {
		int padding;

		if (!page->widths[column] || !column__is_in(column, table))
			continue;
		if (row)
			column__format(column, row, &page->style, cell);
		else
			snprintf(cell, sizeof(cell), "%s", column__title(column));
		padding = MAX(page->widths[column] - text__width(cell), 0);
		fprintf(page->out, "%*s%s", gap + (column__is_text(column) ? 0 : padding), "",
			cell);
		gap = 2 + (column__is_text(column) ? padding : 0);
	}
	fputc('\n', page->out);
}

static void print_table(const struct page *page, enum execprof_table table)
{
	const struct execprof_row *row;
	size_t idle = 0;

	if (!execprof_snapshot__row(page->snapshot, table, 0))
		return;
	fprintf(page->out, "\n%s (%s)\n", table__title(table), unit__name(page->style.unit));
	print_line(page, table, NULL);
	for (size_t i = 0; (row = execprof_snapshot__row(page->snapshot, table, i)); i++) {
		if (row->calls || row->open_calls || ++idle <= IDLE_ROWS_MAX)
			print_line(page, table, row);
	}
	if (idle > IDLE_ROWS_MAX)
		fprintf(page->out, "and %zu more with no calls\n", idle - IDLE_ROWS_MAX);
}

static void print_sheet_line(enum sheet_line kind, const char *text, void *out)
{
	fprintf(out, "%s%s\n", kind == SHEET_TITLE ? "\n" : "", text);
}

static void print_heading(const struct page *page)
{
	const struct execprof_overview *overview = execprof_snapshot__overview(page->snapshot);
	const char *pipeline = page->style.pipeline;

	fprintf(page->out, "Process %d: %s\n", overview->pid, overview->command);
	fprintf(page->out, "Traced for %.3f s", (double)overview->duration_ns / 1e9);
	if (overview->python)
		fprintf(page->out, ", Python %s", overview->python);
	if (pipeline)
		fprintf(page->out, ", %s", pipeline);
	fputc('\n', page->out);
}

void report__text(const struct execprof_snapshot *snapshot, enum execprof_unit unit, FILE *out)
{
	const struct execprof_overview *overview = execprof_snapshot__overview(snapshot);
	struct page page = { snapshot, cell_style__for(snapshot, unit), .out = out };
	const char *note;
	char line[256];

	columns__measure(snapshot, &page.style, page.widths);
	page.widths[COLUMN_NAME] = MIN(page.widths[COLUMN_NAME], NAME_WIDTH_MAX);
	print_heading(&page);
	print_table(&page, EXECPROF_COMPONENTS);
	print_table(&page, EXECPROF_METHODS);
	sheet__groups(snapshot, unit, print_sheet_line, out);
	sheet__sites(snapshot, unit, print_sheet_line, out);
	print_table(&page, EXECPROF_CUDA);
	sheet__memory(snapshot, print_sheet_line, out);
	summary__format(overview, &page.style, line, sizeof(line));
	fprintf(out, "\nSummary: %s\n", line);
	health__format(overview, unit, line, sizeof(line));
	fprintf(out, "Health: %s\n", line);
	if (page.style.shown[COLUMN_OPEN])
		fputs("Note: open N:>=T is N calls cut by the start or end of tracing, which ran for at least T\n",
		      out);
	if (page.style.shown[COLUMN_SETTLED])
		fputs("Note: settled is a stage's time with the GPU work that it caused, and total is the host's alone; ~ marks an estimate, and + a high bound that may yet rise\n",
		      out);
	for (size_t i = 0; (note = execprof_snapshot__note(snapshot, i)); i++)
		fprintf(out, "Note: %s\n", note);
}
