/* The text report. */
#include "report/report.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "report/summary.h"

#define GAP 2
#define FIRST_WIDTH_MAX 60 /* a longer name pushes its own line out, and no other */
#define LONG_FIRST_WIDTH_MAX 100
#define ROWS_MAX 40
#define HEADING SIZE_MAX

static void print_line(const struct grid *grid, size_t row, FILE *out)
{
	const int first_max = grid->has_long_names ? LONG_FIRST_WIDTH_MAX : FIRST_WIDTH_MAX;
	int gap = row == HEADING ? 0 : GRID_INDENT * grid->rows.items[row].depth;

	for (size_t index = 0; index < grid->columns.count; index++) {
		const struct grid_column *column = &grid->columns.items[index];
		const char *text = row == HEADING ? column->title : grid__shown(grid, row, index);
		const int width = index ? column->width : MIN(column->width, first_max) - gap;
		const int padding = MAX(width - text__width(text), 0);

		if (!column->width)
			continue;
		fprintf(out, "%*s%s", gap + (column->kind == AS_NUMBER ? padding : 0), "", text);
		gap = GAP + (column->kind == AS_NUMBER ? 0 : padding);
	}
	fputc('\n', out);
}

bool report__page(struct page *page, FILE *out)
{
	const bool ok = page__finish(page);

	array__for_each(slot, &page->grids) {
		const struct grid *grid = *slot;

		/* Paragraphs that follow each other are one block. */
		if (grid->columns.count || slot == page->grids.items || slot[-1]->columns.count)
			fputc('\n', out);
		fprintf(out, "%s\n", grid->title);
		if (grid->columns.count)
			print_line(grid, HEADING, out);
		for (size_t row = 0; row < grid->rows.count; row++)
			print_line(grid, row, out);
		if (grid->left_out)
			fprintf(out, "%s\n", grid__more(grid).text);
	}
	page__free(page);
	return ok;
}

static void print_heading(const struct execprof_snapshot *snapshot, FILE *out)
{
	const struct execprof_overview *overview = &snapshot->overview;
	char pipelines[SUMMARY_MAX];

	if (snapshot->processes.count)
		fprintf(out, "%zu process%s: %s\n", snapshot->processes.count,
			snapshot->processes.count > 1 ? "es" : "", overview->command);
	else
		fprintf(out, "Process %d: %s\n", overview->pid, overview->command);
	fprintf(out, "%s %.3f s", snapshot->interval ? "Interval of" : "Traced for",
		(double)overview->duration_ns / 1e9);
	if (snapshot->started)
		fprintf(out, " from %s", snapshot->started);
	if (snapshot->skipped)
		fprintf(out, ", after %" PRIu64 " skipped", snapshot->skipped);
	if (overview->python)
		fprintf(out, ", Python %s", overview->python);
	summary__pipelines(snapshot, pipelines);
	fprintf(out, "%s%s\n", pipelines[0] ? ", " : "", pipelines);
}

static void print_summary(const struct execprof_snapshot *snapshot, enum execprof_unit wanted,
			  FILE *out)
{
	const struct execprof_overview *overview = &snapshot->overview;
	const struct straggler *slow = &snapshot->straggler;
	const struct unit unit = unit__of(wanted, snapshot);
	char line[SUMMARY_MAX];

	summary__format(snapshot, wanted, line);
	fprintf(out, "\nSummary: %s\n", line);
	if (snapshot->note)
		fprintf(out, "Label: %s\n", snapshot->note);
	if (slow->row.name)
		fprintf(out, "Straggler: %s, where %s takes %s %s a call against the others' %s\n",
			snapshot__process_name(snapshot, slow->process), slow->row.name,
			unit__format(unit, slow->avg_ns), unit__name(unit),
			unit__format(unit, slow->others_avg_ns));
	else if (snapshot->processes.count > 1)
		fputs("Straggler: none stands out\n", out);
	fprintf(out,
		"Health: engine %s, %" PRIu64 " lost, %" PRIu64 " incomplete, %" PRIu64
		" probe hits, cost ~%s %s (%.1f%%)",
		overview->engine, overview->lost_events, overview->incomplete_calls,
		overview->probe_hits, unit__format(unit, overview->overhead_ns), unit__name(unit),
		summary__overhead(snapshot));
	/* That share is of all the time traced, in most of which a process may be idle. */
	if (snapshot->probes_ns && overview->total_ns)
		fprintf(out, ", which makes a request ~%.0f%% longer",
			100 * ratio(snapshot->probes_ns, overview->total_ns));
	fputc('\n', out);
	if (wanted == EXECPROF_CYCLES && snapshot->tsc_hz)
		fprintf(out, "Note: cycles are those of the time-stamp counter, at %.1f MHz\n",
			(double)snapshot->tsc_hz / 1e6);
}

static void print_notes(const struct execprof_snapshot *snapshot, FILE *out)
{
	bool open = false, overdue = false, settled = false;

	snapshot__for_each_row(entry, snapshot) {
		open |= entry->row.open_calls != 0;
		overdue |= entry->overdue_ns != 0;
		settled |= entry->row.settled.status != NULL;
	}
	if (open)
		fputs("Note: open N:>=T is N calls cut by the start or end of tracing, which ran for at least T\n",
		      out);
	if (overdue)
		fputs("Note: overdue is the age of a call that is still running, and has taken far longer than usual\n",
		      out);
	if (settled)
		fputs("Note: settled is a stage's time with the GPU work that it caused, and total is the host's alone; ~ marks an estimate, ? one that nothing has waited for, and + a high bound that may yet rise\n",
		      out);
	if (!coverage__is_exact(snapshot->overview.coverage))
		fprintf(out,
			"Note: the summary and the shares marked ~ rest on rows that are [%s]\n",
			snapshot->overview.coverage);
	if (snapshot->functions.count)
		fprintf(out,
			"Note: the functions' times are wall time, estimated from %" PRIu64
			" samples of busy threads; error is that of ~total, at 95%%\n",
			snapshot->overview.samples);
	if (snapshot->overview.lost_calls)
		fprintf(out,
			"Note: %" PRIu64
			" calls are missing from the tables, since their events were lost\n",
			snapshot->overview.lost_calls);
	array__for_each(note, &snapshot->notes)
		fprintf(out, "Note: %s\n", *note);
}

bool report__text(const struct execprof_snapshot *snapshot, enum execprof_unit unit, FILE *out)
{
	struct page page;
	bool ok;

	page__init(&page, snapshot, unit, NULL, ROWS_MAX);
	section__overview(&page);
	section__slowest_in_brief(&page);
	section__causes_in_brief(&page);
	section__processes(&page);
	section__by_process(&page);
	section__stragglers(&page);
	print_heading(snapshot, out);
	ok = report__page(&page, out);
	print_summary(snapshot, unit, out);
	print_notes(snapshot, out);
	array__for_each(finding, &snapshot->findings)
		fprintf(out, "Finding: %s\n", finding->text);
	return ok;
}
