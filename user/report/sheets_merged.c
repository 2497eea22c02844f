/* The lists that only a merged report has: its processes, their parts, and who lags. */
#include "report/page.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/lag.h"

#define COMMAND_WIDTH 40
#define SPLIT_ROWS_MAX 10 /* of each table */

void sheet__processes(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "file", AS_TEXT, 1, true },
		{ "host", AS_TEXT, 1, true },
		{ "pid", AS_NUMBER, 9 },
		{ "seconds", AS_NUMBER, 5 },
		{ "requests", AS_NUMBER, 7 },
		{ "total", AS_NUMBER, 8 },
		{ "components", AS_NUMBER, 4, true },
		{ "other", AS_NUMBER, 3 },
		{ "lost", AS_NUMBER, 6 },
		{ "note", AS_TEXT, 1, true },
		{ "command", AS_TEXT, 2, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Processes (%s)", unit__name(page->unit));
	char command[CELL_MAX];

	array__for_each(process, &page->snapshot->processes) {
		grid__row(grid, GRID_NO_PARENT, "process",
			  process - page->snapshot->processes.items);
		grid__text(grid, process->file);
		grid__text(grid, process->file ? process->host : NULL);
		grid__count(grid, (uint32_t)process->pid);
		grid__text(grid, unit__format(EXECPROF_S, process->duration_ns));
		grid__count(grid, process->requests);
		page__time(page, grid, (double)process->total_ns);
		page__time_if_any(page, grid, (double)process->ops_ns);
		page__time(page, grid, (double)since(process->ops_ns, process->total_ns));
		grid__count(grid, process->lost_events);
		/* Those that were traced together share a host and a note, and differ in what they
		 * run. */
		grid__text(grid, process->file ? process->note : NULL);
		text__shorten(command, sizeof(command), process->command, COMMAND_WIDTH, "...",
			      true);
		grid__text(grid, process->file ? NULL : command);
	}
}

static struct grid *add_split(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 7 },
		{ "calls", AS_NUMBER, 5 },
		{ "total", AS_NUMBER, 6 },
		{ "avg", AS_NUMBER, 4 },
		{ "share", AS_NUMBER, 3 },
		{ "", AS_PICTURE, 1, true },
		{ "settled", AS_NUMBER, 2, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "By process (%s)", unit__name(page->unit));

	grid->noun = " row";
	grid->why = ", which JSON has";
	return grid;
}

static void add_portion(const struct page *page, struct grid *grid, const struct portion *portion,
			double share)
{
	grid__count(grid, portion->calls);
	page__time(page, grid, (double)portion->total_ns);
	page__time(page, grid, ratio(portion__counted_ns(portion), portion->calls));
	page__share(page, grid, share);
	if (portion->estimated)
		grid__cell(grid, (double)portion->estimate_ns, "~%s",
			   unit__format(page->unit, portion->estimate_ns));
}

static void add_portions(const struct page *page, struct grid *grid, size_t parent,
			 const struct snapshot_row *entry)
{
	array__for_each(portion, &entry->by_process) {
		const size_t process = portion - entry->by_process.items;

		if (!portion->calls && !portion->unknown)
			continue;
		grid__row(grid, parent, "process", process);
		grid__cell(grid, 0, "%s%s", snapshot__process_name(page->snapshot, process),
			   portion->unknown ? " (not listed)" : "");
		if (portion->unknown)
			continue;
		add_portion(page, grid, portion, ratio(portion->total_ns, entry->row.total_ns));
	}
}

void sheet__row_by_process(struct page *page, const struct snapshot_row *entry)
{
	add_portions(page, add_split(page), GRID_NO_PARENT, entry);
}

void sheet__by_process(struct page *page)
{
	struct grid *grid = add_split(page);

	for (int table = 0; table < TABLES && page->snapshot->processes.count > 1; table++) {
		size_t shown = 0;

		array__for_each(entry, &page->snapshot->tables[table]) {
			const struct execprof_row *row = &entry->row;
			size_t parent;

			if (!snapshot_row__is_stage(entry) ||
			    snapshot__is_echo(page->snapshot, entry))
				continue;
			if (!row->calls || shown++ >= SPLIT_ROWS_MAX) {
				grid->left_out += row->calls != 0;
				continue;
			}
			parent = grid__row_about(grid, GRID_NO_PARENT, snapshot_row__name(entry));
			grid__describe(grid, entry, snapshot_row__tone(entry));
			if (page->pipelines_differ && row->pipeline)
				grid__cell(grid, 0, "%s (%s)", row->name, row->pipeline);
			else
				grid__text(grid, row->name);
			add_portion(page, grid,
				    &(struct portion){ row->calls, row->total_ns,
						       .sampled_ns = row->sampled_ns },
				    -1);
			add_portions(page, grid, parent, entry);
		}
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

	for (int table = 0; table < TABLES && snapshot->processes.count > 1; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			const struct lag lag = snapshot_row__is_stage(entry)
						       ? snapshot__find_lag(snapshot, entry)
						       : (struct lag){ 0 };

			if (!lag.row.name)
				continue;
			grid__row_about(grid, GRID_NO_PARENT, lag.row);
			grid__text(grid, lag.row.name);
			grid__text(grid, snapshot__process_name(snapshot, lag.process));
			page__time(page, grid, (double)lag.avg_ns);
			page__time(page, grid, (double)lag.others_avg_ns);
			grid__cell(grid, 0, "+%.1f%%",
				   100 * ratio(lag.avg_ns - lag.others_avg_ns,
					       lag.others_avg_ns ?: 1));
			grid__text(grid, lag.row.pipeline);
		}
	}
}
