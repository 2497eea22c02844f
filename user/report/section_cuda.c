/* The sections on CUDA: kernels, groups of stages, sync sites, copies and allocations. */
#include "report/page.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

#define KERNEL_NAME_MAX 60

/* A template's arguments can fill pages. JSON has the whole name. */
static const char *shorten(char *name)
{
	size_t length = KERNEL_NAME_MAX - strlen("...");

	if (strlen(name) <= KERNEL_NAME_MAX)
		return name;
	while ((name[length] & 0xc0) == 0x80) /* inside a UTF-8 character */
		length--;
	memcpy(name + length, "...", sizeof("..."));
	return name;
}

void section__kernels(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 6 },
		{ "launches", AS_NUMBER, 3 },
		{ "time", AS_NUMBER, 5 },
		{ "error", AS_NUMBER, 2 },
		{ "stage", AS_TEXT, 4 },
		{ "pipeline", AS_TEXT, 1, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Kernels (%s)");

	grid->order = "time";
	array__for_each(kernel, &page->snapshot->kernels) {
		char name[CELL_MAX] = "", key[CELL_MAX] = "";

		if (!page__has_room(page, grid))
			continue;
		if (kernel->name)
			text__append(name, sizeof(name), "%s", kernel->name);
		else
			text__append(name, sizeof(name), "(%s%s%s)",
				     kernel->is_graph ? "graph" : "unnamed",
				     kernel->launcher ? ", from " : "", kernel->launcher ?: "");
		text__append(key, sizeof(key), "%s %s %s", kernel->pipeline ?: "",
			     kernel->stage ?: "", name);
		grid__row(grid, GRID_NO_PARENT, key, kernel->pending);
		grid__cell(grid, 0, "%s", shorten(name));
		grid__count(grid, kernel->launches);
		if (kernel->pending) {
			grid__cell(grid, 0, "?");
			grid__text(grid, NULL);
		} else {
			page__estimate(page, grid, (double)kernel->estimate_ns, true);
			grid__cell(grid, (double)kernel->error_ns, "+-%s",
				   unit__format(page->unit, kernel->error_ns));
		}
		grid__text(grid, kernel->stage);
		page__pipeline(page, grid, kernel->pipeline);
	}
}

void section__groups(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "times", AS_NUMBER, 2 },
		{ "total", AS_NUMBER, 3 },
		{ "avg", AS_NUMBER, 1 },
		{ "stages (launches)", AS_TEXT, 4 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Groups that no sync sets apart (%s)");

	grid->order = "total";
	array__for_each(group, &page->snapshot->groups) {
		char stages[CELL_MAX] = "";

		if (!page__has_room(page, grid))
			continue;
		array__for_each(member, &group->members)
			text__append(stages, sizeof(stages), "%s%s (%" PRIu64 ")",
				     stages[0] ? " + " : "", member->name ?: "other code",
				     member->launches);
		grid__row(grid, GRID_NO_PARENT, "group", grid->rows.count);
		grid__count(grid, group->group.count);
		page__time(page, grid, (double)group->group.total_ns);
		page__time(page, grid, ratio(group->group.total_ns, group->group.count));
		grid__text(grid, stages);
	}
}

void section__sites(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "place", AS_TEXT, 6 },
		{ "calls", AS_NUMBER, 4 },
		{ "wait", AS_NUMBER, 5 },
		{ "function", AS_TEXT, 3 },
		{ "call", AS_TEXT, 2 },
		{ "stage", AS_TEXT, 1 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Sync sites (%s)");

	grid->order = "wait";
	array__for_each(site, &page->snapshot->sites) {
		char key[CELL_MAX] = "";

		if (!page__has_room(page, grid))
			continue;
		text__append(key, sizeof(key), "%s %s %s", site->call, site->stage ?: "",
			     site->function ?: "");
		grid__row(grid, GRID_NO_PARENT, key, site->line);
		if (site->line)
			grid__cell(grid, 0, "%s:%u", page__end_of_path(site->file ?: "?"),
				   site->line);
		else
			grid__text(grid, page__end_of_path(site->file ?: "?"));
		grid__count(grid, site->calls);
		page__time(page, grid, (double)site->wait_ns);
		grid__text(grid, site->function ?: "?");
		grid__text(grid, site->call);
		grid__text(grid, site->stage);
	}
}

static void add_memory_row(const struct page *page, struct grid *grid,
			   const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;
	const uint64_t numbers[] = { row->bytes_to_device, row->bytes_to_host,
				     row->bytes_on_device, row->bytes_undirected,
				     row->allocations,	   row->bytes_allocated };
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		any |= numbers[i] != 0;
	if (!any || snapshot__repeats_component(page->snapshot, entry) ||
	    !page__has_room(page, grid))
		return;
	grid__row_about(grid, GRID_NO_PARENT, snapshot_row__name(entry), entry);
	grid__set_tone(grid, TONE_PLAIN);
	grid__text(grid, row->name);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		grid__count(grid, numbers[i]);
	grid__text(grid, row->pipeline);
}

void section__memory(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 8 },
		{ "to_device", AS_NUMBER, 7 },
		{ "to_host", AS_NUMBER, 6 },
		{ "on_device", AS_NUMBER, 3 },
		{ "undirected", AS_NUMBER, 2 },
		{ "allocations", AS_NUMBER, 5 },
		{ "allocated", AS_NUMBER, 4 },
		{ "pipeline", AS_TEXT, 1 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Copies and allocations (bytes)");

	snapshot__for_each_row(entry, page->snapshot)
		add_memory_row(page, grid, entry);
}
