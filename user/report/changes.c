/* Writes a diff as text, JSON or CSV. */
#include "report/report.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/summary.h"
#include "report/tables.h"

#define LAYERS_MAX 15
#define FUNCTIONS_MAX 15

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

static void add_calls(struct grid *grid, const struct side *side)
{
	if (side->counted)
		grid__count(grid, side->calls);
	else
		grid__text(grid, NULL);
}

/* The cells from the averages to the verdict. */
static void add_comparison(const struct page *page, struct grid *grid, const struct change *change)
{
	add_average(page, grid, change, &change->a);
	add_average(page, grid, change, &change->b);
	add_percent(grid, change->compared, change->change < 0 ? "" : "+", change->change);
	add_percent(grid, change->spread >= 0, "+-", change->spread);
	grid__cell(grid, 0, "%s%s", change->verdict, change->fails ? ", FAILS" : "");
}

static struct grid *add_grid(struct page *page, enum execprof_table table)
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
		{ "self change", .optional = true },
		{ "pipeline", AS_TEXT, .optional = true },
		{ "coverage", AS_TEXT, .optional = true },
		{ NULL },
	};

	return page__grid(page, columns, table__title(table));
}

static void add_change(const struct page *page, struct grid *grid, const struct change *change)
{
	grid__row_about(grid, GRID_NO_PARENT, change->row, NULL);
	grid__text(grid, change->row.name);
	add_calls(grid, &change->a);
	add_calls(grid, &change->b);
	add_comparison(page, grid, change);
	if (change->row.table == EXECPROF_MODULES && change->compared)
		page__time_change(page, grid, change->self_change_ns);
	else
		grid__text(grid, NULL);
	page__pipeline(page, grid, change->row.pipeline);
	grid__coverage(grid, change->coverage);
}

static void add_table(struct page *page, const struct diff *diff, enum execprof_table table)
{
	struct grid *grid = add_grid(page, table);

	grid->aligned = true;
	array__for_each(change, &diff->changes) {
		if (change->row.table == table)
			add_change(page, grid, change);
	}
}

/* Adds the root modules, and then the layers whose self time has changed the most. */
static void add_modules(struct page *page, const struct diff *diff)
{
	struct grid *grid = add_grid(page, EXECPROF_MODULES);
	ARRAY(struct change) layers = { 0 };

	grid->has_long_names = true;
	page__explain_omitted(page, grid, " module");
	array__for_each(change, &diff->changes) {
		struct change *layer;

		if (change->row.table != EXECPROF_MODULES)
			continue;
		if (row_name__is_root_module(change->row)) {
			add_change(page, grid, change);
			continue;
		}
		layer = array__add(&layers);
		grid->incomplete |= !layer;
		if (layer)
			*layer = *change;
	}
	array__sort(&layers, change__by_self_change);
	array__for_each(layer, &layers) {
		if (layer - layers.items < LAYERS_MAX)
			add_change(page, grid, layer);
		else
			grid->left_out++;
	}
	array__free(&layers);
}

static void add_functions(struct page *page, const struct diff *diff)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT },
		{ "self A" },
		{ "self B" },
		{ "change" },
		{ "spread" },
		{ "verdict", AS_TEXT },
		{ "module", AS_TEXT, .optional = true },
		{ NULL },
	};
	struct grid *grid;
	bool per_request;

	if (!diff->functions.count)
		return;
	per_request = !strcmp(diff->functions.items->measure, "request");
	grid = page__grid(page, columns,
			  per_request ? "Functions, sampled (%s per request)"
				      : "Functions, sampled (%s per second)");
	page__explain_omitted(page, grid, " function");
	array__for_each(change, &diff->functions) {
		if (!page__has_room(page, grid))
			continue;
		grid__row_about(grid, GRID_NO_PARENT, change->row, NULL);
		grid__text(grid, change->row.name);
		add_comparison(page, grid, change);
		grid__text(grid, change->module);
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

static void print_culprit(const struct diff *diff, struct unit unit, FILE *out)
{
	array__for_each(change, &diff->changes) {
		const bool is_host = !strcmp(change->measure, "host");
		const double ns = is_host ? change->self_change_ns / (double)change->b.calls
					  : change->change * (double)change->a.avg_ns;

		if (change->is_culprit)
			fprintf(out, "Most changed: %s, whose own %stime is %s %s %s a call\n",
				change->row.name, is_host ? "" : "settled ",
				unit__format(unit, fabs(ns)), unit__name(unit),
				ns > 0 ? "more" : "less");
	}
}

static bool print_diff(const struct diff *diff, enum execprof_unit unit, FILE *out)
{
	const struct execprof_overview *a = &diff->a->overview, *b = &diff->b->overview;
	bool ok, settled = false;
	struct page page;

	fprintf(out, "A: %s\nB: %s\n", a->command, b->command);
	page__init(&page, NULL, unit, NULL, FUNCTIONS_MAX);
	page.unit = unit__of(unit, diff->a);
	array__for_each(change, &diff->changes)
		page.pipelines_differ |=
			text__compare(change->row.pipeline, diff->changes.items->row.pipeline) != 0;
	add_table(&page, diff, EXECPROF_COMPONENTS);
	add_table(&page, diff, EXECPROF_METHODS);
	add_modules(&page, diff);
	add_table(&page, diff, EXECPROF_CUDA);
	add_functions(&page, diff);
	ok = report__page(&page, out);
	fputc('\n', out);
	print_side('A', diff->a, unit, out);
	print_side('B', diff->b, unit, out);
	print_culprit(diff, unit__of(unit, diff->a), out);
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
	return ok;
}

int report__diff(const struct diff *diff, struct report_style style, FILE *out)
{
	bool ok = true;

	if (style.format == EXECPROF_TEXT) {
		ok = print_diff(diff, style.unit, out);
	} else if (style.format == EXECPROF_JSON) {
		ok = report__json(schema_diff, diff, false, out);
	} else {
		report__csv_list(&schema_diff[0], diff, true, out);
		report__csv_list(&schema_diff[1], diff, false, out);
	}
	return report__flush(ok, out);
}
