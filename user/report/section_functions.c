/* The section on sampled functions. */
#include "report/page.h"

#include <sys/param.h>

#include "base/numbers.h"

/*
 * The brief section has the functions with the most self time, and then those with the most total
 * time: a step such as loading a model has little of its own, and spreads it over many callees.
 */
#define HOTTEST 10
#define HOTTEST_SHARE_MIN 0.005
#define LONGEST 15
#define LONGEST_SHARE_MIN 0.1

static struct grid *add_grid(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 10 },
		{ "~self", AS_NUMBER, 9 },
		{ "share", AS_NUMBER, 8 },
		{ "", AS_PICTURE, 2, true },
		{ "~total", AS_NUMBER, 6 },
		{ "error", AS_NUMBER, 5 },
		{ "total_share", AS_NUMBER, 4 },
		{ "samples", AS_NUMBER, 1 },
		{ "place", AS_TEXT, 7, true, .keeps_end = true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Functions, sampled (%s)");

	grid->order = "~self";
	page__explain_omitted(page, grid, " function");
	return grid;
}

static double share_of(const struct page *page, uint64_t ns)
{
	return MIN(ratio(ns, page->snapshot->overview.sampled_ns), 1);
}

static void add_times(const struct page *page, struct grid *grid,
		      const struct execprof_function *function)
{
	const double total_share = share_of(page, function->total_ns);

	grid__row_of_function(grid, function);
	grid__text(grid, function->name);
	page__time(page, grid, (double)function->self_ns);
	page__share(page, grid, share_of(page, function->self_ns));
	page__time(page, grid, (double)function->total_ns);
	grid__cell(grid, (double)function->error_ns, "+-%s",
		   unit__format(page->unit, function->error_ns));
	grid__cell(grid, total_share, "%.1f%%", 100 * total_share);
	grid__count(grid, function->samples);
}

static void add_function(const struct page *page, struct grid *grid,
			 const struct execprof_function *function)
{
	add_times(page, grid, function);
	if (function->file)
		grid__cell(grid, 0, "%s:%u",
			   page->glyphs ? page__end_of_path(function->file) : function->file,
			   function->line);
}

void section__function(struct page *page, const struct execprof_function *function)
{
	page__paragraph(page, TONE_TITLE, "%s%s%s", function->name, function->module ? " in " : "",
			function->module ?: "");
	if (function->file)
		page__paragraph(page, TONE_PLAIN, "%s:%u", function->file, function->line);
	add_times(page, add_grid(page), function);
}

void section__functions(struct page *page)
{
	struct grid *grid = add_grid(page);

	array__for_each(function, &page->snapshot->functions) {
		if (page__has_room(page, grid))
			add_function(page, grid, function);
	}
}

/* Whether fewer than LONGEST others have more total time. */
static bool is_among_longest(const struct page *page, const struct execprof_function *function)
{
	size_t longer = 0;

	if (share_of(page, function->total_ns) < LONGEST_SHARE_MIN)
		return false;
	array__for_each(other, &page->snapshot->functions) {
		longer += (COMPARE(other->total_ns, function->total_ns)
				   ?: COMPARE(function, other)) > 0;
		if (longer == LONGEST)
			return false;
	}
	return true;
}

void section__hot_functions(struct page *page)
{
	struct grid *grid;

	if (page->filter) {
		section__functions(page);
		return;
	}
	grid = add_grid(page);
	array__for_each(function, &page->snapshot->functions) {
		const bool is_hot = function - page->snapshot->functions.items < HOTTEST &&
				    share_of(page, function->self_ns) >= HOTTEST_SHARE_MIN;

		if (is_hot || !grid->rows.count || is_among_longest(page, function))
			add_function(page, grid, function);
		else
			grid->left_out++;
	}
}
