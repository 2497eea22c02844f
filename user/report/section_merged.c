/*
 * The sections of a merged report: its processes, each one's part of a stage, and the stragglers.
 */
#include "report/page.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "snapshot/straggler.h"

#define COMMAND_WIDTH 40
#define SPLIT_ROWS_MAX 10 /* of each table */

void section__processes(struct page *page)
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
	struct grid *grid = page__grid(page, columns, "Processes (%s)");
	char command[CELL_MAX];

	array__for_each(process, &page->snapshot->processes) {
		grid__row(grid, GRID_NO_PARENT, "process",
			  process - page->snapshot->processes.items);
		grid__text(grid, process->file);
		grid__text(grid, process->file ? process->host : NULL);
		grid__count(grid, (uint32_t)process->pid);
		grid__text(grid, unit__format(unit__of(EXECPROF_S, NULL), process->duration_ns));
		grid__count(grid, process->requests);
		page__time(page, grid, (double)process->total_ns);
		page__time_if_any(page, grid, (double)process->ops_ns);
		page__time(page, grid, (double)since(process->ops_ns, process->total_ns));
		grid__count(grid, process->lost_events);
		/* Processes that were traced together differ only in their commands. */
		grid__text(grid, process->file ? process->note : NULL);
		text__shorten(command, sizeof(command), process->command, COMMAND_WIDTH, "...",
			      true);
		grid__text(grid, process->file ? NULL : command);
	}
}

static struct grid *add_process_grid(struct page *page)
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
	struct grid *grid = page__grid(page, columns, "By process (%s)");

	grid->noun = " row";
	grid->why = ", which JSON has";
	return grid;
}

static void add_process_row(const struct page *page, struct grid *grid,
			    const struct process_row *part, double share)
{
	grid__count(grid, part->calls);
	page__time(page, grid, (double)part->total_ns);
	page__time(page, grid, ratio(since(part->sampled_ns, part->total_ns), part->calls));
	page__share(page, grid, share);
	if (part->estimated)
		grid__cell(grid, (double)part->estimate_ns, "~%s",
			   unit__format(page->unit, part->estimate_ns));
}

static void add_process_rows(const struct page *page, struct grid *grid, size_t parent,
			     const struct snapshot_row *entry)
{
	array__for_each(part, &entry->by_process) {
		const size_t process = part - entry->by_process.items;

		if (!part->calls && !part->unknown)
			continue;
		grid__row(grid, parent, "process", process);
		grid__cell(grid, 0, "%s%s", snapshot__process_name(page->snapshot, process),
			   part->unknown ? " (not listed)" : "");
		if (!part->unknown)
			add_process_row(page, grid, part,
					ratio(part->total_ns, entry->row.total_ns));
	}
}

void section__row_by_process(struct page *page, const struct snapshot_row *entry)
{
	add_process_rows(page, add_process_grid(page), GRID_NO_PARENT, entry);
}

void section__by_process(struct page *page)
{
	struct grid *grid = add_process_grid(page);

	for (int table = 0; table < TABLES && page->snapshot->processes.count > 1; table++) {
		size_t shown = 0;

		array__for_each(entry, &page->snapshot->tables[table]) {
			const struct execprof_row *row = &entry->row;
			size_t parent;

			if (!snapshot_row__is_stage(entry) ||
			    snapshot__repeats_component(page->snapshot, entry))
				continue;
			if (!row->calls || shown++ >= SPLIT_ROWS_MAX) {
				grid->left_out += row->calls != 0;
				continue;
			}
			parent = grid__row_about(grid, GRID_NO_PARENT, snapshot_row__name(entry),
						 entry);
			if (page->pipelines_differ && row->pipeline)
				grid__cell(grid, 0, "%s (%s)", row->name, row->pipeline);
			else
				grid__text(grid, row->name);
			add_process_row(page, grid,
					&(struct process_row){ row->calls, row->total_ns,
							       .sampled_ns = row->sampled_ns },
					-1);
			add_process_rows(page, grid, parent, entry);
		}
	}
}

void section__stragglers(struct page *page)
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
	struct grid *grid = page__grid(page, columns, "Stragglers (%s)");

	snapshot__for_each_row(entry, snapshot) {
		const struct straggler slow = snapshot__straggler_in(snapshot, entry);

		if (!slow.row.name)
			continue;
		grid__row_about(grid, GRID_NO_PARENT, slow.row, NULL);
		grid__text(grid, slow.row.name);
		grid__text(grid, snapshot__process_name(snapshot, slow.process));
		page__time(page, grid, (double)slow.avg_ns);
		page__time(page, grid, (double)slow.others_avg_ns);
		grid__cell(grid, 0, "+%.1f%%",
			   100 * ratio(slow.avg_ns - slow.others_avg_ns, slow.others_avg_ns ?: 1));
		grid__text(grid, slow.row.pipeline);
	}
}
