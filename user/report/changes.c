/* A diff in each format. */
#include "report/report.h"

#include <string.h>

#include "base/text.h"
#include "report/summary.h"

static void add_average(const struct page *page, struct grid *grid, const struct change *change,
			const struct side *side)
{
	if (side->timed)
		grid__cell(grid, 0, "%s%s", strcmp(change->measure, "host") ? "~" : "",
			   unit__format(page->unit, side->avg_ns));
	else
		grid__text(grid, NULL);
}

static void add_percent(struct grid *grid, bool known, const char *sign, double fraction)
{
	if (known)
		grid__cell(grid, 0, "%s%.1f%%", sign, 100 * fraction);
	else
		grid__text(grid, NULL);
}

static void add_table(struct page *page, const struct diff *diff, enum execprof_table table,
		      const char *title)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT },
		{ "calls A" },
		{ "calls B" },
		{ "avg A" },
		{ "avg B" },
		{ "change" },
		{ "spread" },
		{ "verdict", AS_TEXT },
		{ "pipeline", AS_TEXT, .optional = true },
		{ "coverage", AS_TEXT, .optional = true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "%s (%s)", title, unit__name(page->unit));
	bool pipelines_differ = false;

	grid->aligned = true;
	array__for_each(change, &diff->changes)
		pipelines_differ |=
			text__compare(change->row.pipeline, diff->changes.items->row.pipeline) != 0;
	array__for_each(change, &diff->changes) {
		if (change->row.table != table)
			continue;
		grid__row_about(grid, GRID_NO_PARENT, change->row);
		grid__text(grid, change->row.name);
		grid__count(grid, change->a.calls);
		grid__count(grid, change->b.calls);
		add_average(page, grid, change, &change->a);
		add_average(page, grid, change, &change->b);
		add_percent(grid, change->compared, change->change < 0 ? "" : "+", change->change);
		add_percent(grid, change->spread >= 0, "+-", change->spread);
		grid__cell(grid, 0, "%s%s", change->verdict, change->fails ? ", FAILS" : "");
		grid__text(grid, pipelines_differ ? change->row.pipeline : NULL);
		grid__coverage(grid, change->coverage);
	}
}

static void print_side(char letter, const struct execprof_snapshot *snapshot,
		       enum execprof_unit unit, FILE *out)
{
	char line[SUMMARY_MAX];

	summary__format(snapshot, unit, line);
	fprintf(out, "Summary %c: %s\n", letter, line);
	if (snapshot->note)
		fprintf(out, "Label %c: %s\n", letter, snapshot->note);
}

static bool print_diff(const struct diff *diff, enum execprof_unit unit, FILE *out)
{
	const struct execprof_overview *a = &diff->a->overview, *b = &diff->b->overview;
	bool whole, settled = false;
	struct page page;

	fprintf(out, "A: %s\nB: %s\n", a->command, b->command);
	page__init(&page, NULL, unit, NULL, 0);
	add_table(&page, diff, EXECPROF_COMPONENTS, "Components");
	add_table(&page, diff, EXECPROF_METHODS, "Methods");
	add_table(&page, diff, EXECPROF_CUDA, "CUDA");
	whole = report__page(&page, out);
	fputc('\n', out);
	print_side('A', diff->a, unit, out);
	print_side('B', diff->b, unit, out);
	fputs("Note: spread is the change that the scatter of the calls could explain, at 95%\n",
	      out);
	array__for_each(change, &diff->changes)
		settled |= strcmp(change->measure, "host") != 0;
	if (settled)
		fputs("Note: ~ marks an average of settled time, which holds the GPU work that a stage caused\n",
		      out);
	if (strcmp(a->engine, b->engine) != 0)
		fprintf(out,
			"Note: A ran under the engine %s and B under %s, which costs differently\n",
			a->engine, b->engine);
	return whole;
}

int report__diff(const struct diff *diff, struct report_style style, FILE *out)
{
	bool whole = true;

	if (style.format == EXECPROF_TEXT)
		whole = print_diff(diff, style.unit, out);
	else if (style.format == EXECPROF_JSON)
		whole = report__json(schema_diff, diff, false, out);
	else
		report__csv_list(schema_diff, diff, out);
	return report__flush(whole, out);
}
