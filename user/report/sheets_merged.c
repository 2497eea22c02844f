/* The lists that only a merged report has: its processes, and the rows in which one lags. */
#include "report/page.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "snapshot/lag.h"

void sheet__processes(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "file", AS_TEXT },
		{ "host", AS_TEXT, .optional = true },
		{ "pid" },
		{ "seconds" },
		{ "requests" },
		{ "total" },
		{ "components", .optional = true },
		{ "other" },
		{ "lost" },
		{ "note", AS_TEXT, .optional = true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Processes (%s)", unit__name(page->unit));

	array__for_each(process, &page->snapshot->processes) {
		grid__row(grid, GRID_NO_PARENT, process->file, 0);
		grid__text(grid, process->file);
		grid__text(grid, process->host);
		grid__count(grid, (uint32_t)process->pid);
		grid__text(grid, unit__format(EXECPROF_S, process->duration_ns));
		if (process->requests) /* or else the report may be too old to say */
			grid__count(grid, process->requests);
		else
			grid__text(grid, NULL);
		page__time(page, grid, (double)process->total_ns);
		page__time_if_any(page, grid, (double)process->ops_ns);
		page__time(page, grid, (double)since(process->ops_ns, process->total_ns));
		grid__count(grid, process->lost_events);
		grid__text(grid, process->note);
	}
}

void sheet__stragglers(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT },
		{ "slowest", AS_TEXT },
		{ "avg" },
		{ "others" },
		{ "extra" },
		{ "pipeline", AS_TEXT, .optional = true },
		{ NULL },
	};
	const struct execprof_snapshot *snapshot = page->snapshot;
	struct grid *grid = page__grid(page, columns, "Stragglers (%s)", unit__name(page->unit));

	for (int table = 0; table < EXECPROF_CUDA; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			const struct lag lag = snapshot__find_lag(snapshot, entry);

			if (!lag.row.name)
				continue;
			grid__row_about(grid, GRID_NO_PARENT, lag.row);
			grid__text(grid, lag.row.name);
			grid__text(grid, snapshot->processes.items[lag.process].file);
			page__time(page, grid, (double)lag.avg_ns);
			page__time(page, grid, (double)lag.others_avg_ns);
			grid__cell(grid, 0, "+%.1f%%",
				   100 * ratio(lag.avg_ns - lag.others_avg_ns,
					       lag.others_avg_ns ?: 1));
			grid__text(grid, lag.row.pipeline);
		}
	}
}
