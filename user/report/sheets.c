#include "report/sheets.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "report/columns.h"

#define SHEET_COLUMNS 8
#define SHEET_ROWS_MAX 40
#define PATH_PARTS_SHOWN 2

typedef char sheet_cells[SHEET_COLUMNS][CELL_MAX];

struct sheet {
	const struct execprof_snapshot *snapshot;
	enum execprof_unit unit;
	const char *title;
	const char *measure;
	const char *headings[SHEET_COLUMNS]; /* with a < in front for text */
	/* Fills in a row. False past the last. */
	bool (*fill)(const struct sheet *sheet, size_t index, sheet_cells cells);
};

static void join(const struct sheet *sheet, sheet_cells cells, const int *widths, char *out,
		 size_t size)
{
	size_t used = 0;
	int gap = 0;

	for (int i = 0; i < SHEET_COLUMNS && sheet->headings[i] && used < size; i++) {
		const int padding = MAX(widths[i] - text__width(cells[i]), 0);
		const bool is_text = sheet->headings[i][0] == '<';

		used += snprintf(out + used, size - used, "%*s%s", gap + (is_text ? 0 : padding),
				 "", cells[i]);
		gap = 2 + (is_text ? padding : 0);
	}
}

static void emit_sheet(const struct sheet *sheet, sheet_line_fn *emit, void *context)
{
	char line[2 * sizeof(sheet_cells)];
	int widths[SHEET_COLUMNS] = { 0 };
	sheet_cells headings = { "" }, cells = { "" };
	size_t count;

	for (count = 0; sheet->fill(sheet, count, cells); count++) {
		for (int i = 0; i < SHEET_COLUMNS && count < SHEET_ROWS_MAX; i++)
			widths[i] = MAX(widths[i], text__width(cells[i]));
	}
	if (!count)
		return;
	for (int i = 0; i < SHEET_COLUMNS && sheet->headings[i]; i++) {
		snprintf(headings[i], CELL_MAX, "%s",
			 sheet->headings[i] + (sheet->headings[i][0] == '<'));
		widths[i] = MAX(widths[i], text__width(headings[i]));
	}
	snprintf(line, sizeof(line), "%s (%s)", sheet->title, sheet->measure);
	emit(SHEET_TITLE, line, context);
	join(sheet, headings, widths, line, sizeof(line));
	emit(SHEET_HEADING, line, context);
	for (size_t index = 0; index < MIN(count, SHEET_ROWS_MAX); index++) {
		sheet->fill(sheet, index, cells);
		join(sheet, cells, widths, line, sizeof(line));
		emit(SHEET_ROW, line, context);
	}
	snprintf(line, sizeof(line), "and %zu more", count - SHEET_ROWS_MAX);
	if (count > SHEET_ROWS_MAX)
		emit(SHEET_ROW, line, context);
}

/* What does not fit is cut between characters. */
__attribute__((format(printf, 2, 3))) static void put(char cell[CELL_MAX], const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text__vformat(cell, CELL_MAX, format, args);
	va_end(args);
}

static bool fill_group(const struct sheet *sheet, size_t index, sheet_cells cells)
{
	const struct execprof_group *group = execprof_snapshot__group(sheet->snapshot, index);
	const struct execprof_member *member;
	char so_far[CELL_MAX] = "";

	if (!group)
		return false;
	put(cells[0], "%" PRIu64, group->count);
	unit__format(sheet->unit, (double)group->total_ns, cells[1], CELL_MAX);
	unit__format(sheet->unit, (double)group->total_ns / (double)group->count, cells[2],
		     CELL_MAX);
	for (size_t i = 0; (member = execprof_snapshot__member(sheet->snapshot, index, i)); i++) {
		put(cells[3], "%s%s%s (%" PRIu64 ")", so_far, i ? " + " : "",
		    member->name ?: "other code", member->launches);
		memcpy(so_far, cells[3], CELL_MAX);
	}
	return true;
}

void sheet__groups(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		   sheet_line_fn *emit, void *context)
{
	emit_sheet(&(struct sheet){ snapshot,
				    unit,
				    "Groups that no sync sets apart",
				    unit__name(unit),
				    { "times", "total", "avg", "<stages (launches)" },
				    fill_group },
		   emit, context);
}

static const char *end_of_path(const char *path)
{
	const char *start = path + strlen(path);

	for (int parts = 0; start > path; start--) {
		if (start[-1] == '/' && ++parts == PATH_PARTS_SHOWN)
			break;
	}
	return start;
}

static bool fill_site(const struct sheet *sheet, size_t index, sheet_cells cells)
{
	const struct execprof_site *site = execprof_snapshot__site(sheet->snapshot, index);

	if (!site)
		return false;
	if (site->line)
		put(cells[0], "%s:%u", end_of_path(site->file ?: "?"), site->line);
	else
		put(cells[0], "%s", end_of_path(site->file ?: "?"));
	put(cells[1], "%" PRIu64, site->calls);
	unit__format(sheet->unit, (double)site->wait_ns, cells[2], CELL_MAX);
	put(cells[3], "%s", site->function ?: "?");
	put(cells[4], "%s", site->call);
	put(cells[5], "%s", site->stage ?: "-");
	return true;
}

void sheet__sites(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		  sheet_line_fn *emit, void *context)
{
	emit_sheet(&(struct sheet){ snapshot,
				    unit,
				    "Sync sites",
				    unit__name(unit),
				    { "<place", "calls", "wait", "<function", "<call", "<stage" },
				    fill_site },
		   emit, context);
}

/* Among those that copy or allocate: the stages, then CUDA's calls. */
static const struct execprof_row *memory_row(const struct execprof_snapshot *snapshot, size_t index)
{
	const struct execprof_row *row;

	for (int table = 0; table < TABLES; table++) {
		for (size_t i = 0; (row = execprof_snapshot__row(snapshot, table, i)); i++) {
			if ((row->bytes_to_device || row->bytes_to_host || row->bytes_on_device ||
			     row->bytes_undirected || row->allocations) &&
			    !index--)
				return row;
		}
	}
	return NULL;
}

static bool fill_memory(const struct sheet *sheet, size_t index, sheet_cells cells)
{
	const struct execprof_row *row = memory_row(sheet->snapshot, index);

	if (row) {
		const uint64_t numbers[] = { row->bytes_to_device, row->bytes_to_host,
					     row->bytes_on_device, row->bytes_undirected,
					     row->allocations,	   row->bytes_allocated };

		put(cells[0], "%s", row->name);
		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			put(cells[i + 1], "%" PRIu64, numbers[i]);
		put(cells[ARRAY_SIZE(numbers) + 1], "%s", row->pipeline ?: "-");
	}
	return row;
}

void sheet__memory(const struct execprof_snapshot *snapshot, sheet_line_fn *emit, void *context)
{
	emit_sheet(&(struct sheet){ snapshot,
				    EXECPROF_MS,
				    "Copies and allocations",
				    "bytes",
				    { "<name", "to_device", "to_host", "on_device", "undirected",
				      "allocations", "allocated", "<pipeline" },
				    fill_memory },
		   emit, context);
}
