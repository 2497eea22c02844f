/*
 * The sections on compiles: each compile, and the calls that they stalled beside the steady ones.
 */
#include "report/page.h"

#include "base/numbers.h"
#include "base/text.h"

static bool concerns(const struct snapshot_compile *compile, const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;

	return compile->row.pipeline == row->pipeline &&
	       (compile->row.name == row->name || compile->stage == row->name);
}

void section__compiles_of(struct page *page, const struct snapshot_row *entry)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 7 },
		{ "times", AS_NUMBER, 3 },
		{ "total", AS_NUMBER, 6 },
		{ "kind", AS_TEXT, 4 },
		{ "stalled", AS_TEXT, 2, true },
		{ "reason", AS_TEXT, 5, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Compiles (%s)");

	grid->order = "total";
	array__for_each(compile, &page->snapshot->compiles) {
		char key[CELL_MAX] = "";

		if ((entry && !concerns(compile, entry)) || !page__has_room(page, grid))
			continue;
		text__append(key, sizeof(key), "%s %s %s %s", compile->function, compile->kind,
			     compile->stage ?: "", compile->reason ?: "");
		grid__row(grid, GRID_NO_PARENT, key, 0);
		grid__text(grid, compile->function);
		grid__count(grid, compile->count);
		page__time(page, grid, (double)compile->total_ns);
		grid__text(grid, compile->kind);
		grid__text(grid, compile->stage);
		grid__text(grid, compile->reason);
	}
}

void section__compiles(struct page *page)
{
	section__compiles_of(page, NULL);
}

static void add_stalled_row(const struct page *page, struct grid *grid,
			    const struct snapshot_row *entry)
{
	const struct stalled_calls *stalled = &entry->stalled;
	const struct steady_calls *steady = &entry->steady;

	grid__row_about(grid, GRID_NO_PARENT, snapshot_row__name(entry), entry);
	grid__text(grid, entry->row.name);
	grid__count(grid, stalled->calls);
	page__time(page, grid, ratio(stalled->total_ns, stalled->calls));
	page__time(page, grid, (double)stalled->compile_ns);
	grid__count(grid, steady->calls);
	page__time_if_any(page, grid, ratio(steady->total_ns, steady->calls));
	page__time_if_any(page, grid, (double)steady->p50_ns);
	page__time_if_any(page, grid, (double)steady->p99_ns);
	page__pipeline(page, grid, entry->row.pipeline);
}

void section__stalls(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 9 },		  { "stalled", AS_NUMBER, 7 },
		{ "stalled_avg", AS_NUMBER, 5 },  { "compiling", AS_NUMBER, 4 },
		{ "steady", AS_NUMBER, 6 },	  { "steady_avg", AS_NUMBER, 8 },
		{ "~p50", AS_NUMBER, 1 },	  { "~p99", AS_NUMBER, 3 },
		{ "pipeline", AS_TEXT, 2, true }, { NULL },
	};
	struct grid *grid = page__grid(page, columns, "Steady state (%s)");

	snapshot__for_each_row(entry, page->snapshot) {
		if (entry->stalled.durations &&
		    !snapshot__repeats_component(page->snapshot, entry) &&
		    page__has_room(page, grid))
			add_stalled_row(page, grid, entry);
	}
}
