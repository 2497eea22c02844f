#include "report/page.h"

#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"

#define PATH_PARTS_SHOWN 2
#define SHARE_BAR_WIDTH 8
#define SPARKLINE_HEADROOM 2.3 /* so that steady calls make a low, even line */

static bool do_pipelines_differ(const struct execprof_snapshot *snapshot)
{
	const struct execprof_row *first = NULL;

	snapshot__for_each_row(entry, snapshot) {
		first = first ?: &entry->row;
		if (entry->row.pipeline != first->pipeline)
			return true;
	}
	return false;
}

void page__init(struct page *page, const struct execprof_snapshot *snapshot,
		enum execprof_unit unit, const struct glyphs *glyphs, size_t rows_max)
{
	*page = (struct page){ snapshot, unit__of(unit, snapshot), glyphs, rows_max, snapshot };
	page->has_pipelines = snapshot && snapshot__has_pipelines(snapshot);
	page->pipelines_differ = snapshot && do_pipelines_differ(snapshot);
}

static struct grid *add_grid(struct page *page, const char *title)
{
	struct grid *grid = calloc(1, sizeof(*grid));
	struct grid **slot = grid ? array__add(&page->grids) : NULL;

	if (!slot) {
		free(grid);
		page->fallback.incomplete = true;
		return &page->fallback;
	}
	grid->title = strdup(title);
	grid->incomplete = !grid->title;
	return *slot = grid;
}

struct grid *page__grid(struct page *page, const struct grid_column *columns, const char *title)
{
	const char *unit = strstr(title, "%s");
	char text[CELL_MAX];
	struct grid *grid;

	if (unit)
		snprintf(text, sizeof(text), "%.*s%s%s", (int)(unit - title), title,
			 unit__name(page->unit), unit + 2);
	grid = add_grid(page, unit ? text : title);
	grid__add_columns(grid, columns);
	return grid;
}

void page__paragraph(struct page *page, enum tone tone, const char *format, ...)
{
	char text[2 * CELL_MAX];
	va_list args;

	va_start(args, format);
	text__vformat(text, sizeof(text), format, args);
	va_end(args);
	add_grid(page, text)->tone = tone;
}

/* The first pass widens the first grid to the widest, and the second the others to that. */
void page__align(const struct page *page)
{
	for (int pass = 0; pass < 2; pass++) {
		struct grid *first = NULL;

		array__for_each(grid, &page->grids) {
			if ((*grid)->aligned)
				grid__align(first = first ?: *grid, *grid);
		}
	}
}

bool page__finish(struct page *page)
{
	bool ok = !page->fallback.incomplete;
	size_t kept = 0;

	array__for_each(slot, &page->grids) {
		struct grid *grid = *slot;

		ok &= !grid->incomplete;
		if (grid->incomplete || (grid->columns.count && !grid->rows.count)) {
			grid__free(grid);
			free(grid);
			continue;
		}
		grid__measure(grid);
		page->grids.items[kept++] = grid;
	}
	page->grids.count = kept;
	page__align(page);
	return ok;
}

void page__free(struct page *page)
{
	array__for_each(grid, &page->grids) {
		grid__free(*grid);
		free(*grid);
	}
	array__free(&page->grids);
	grid__free(&page->fallback);
}

bool page__has_room(const struct page *page, struct grid *grid)
{
	grid->left_out += grid->rows.count >= page->rows_max;
	return !grid->left_out;
}

void page__explain_omitted(const struct page *page, struct grid *grid, const char *noun)
{
	grid->noun = noun;
	grid->why = page->glyphs ? "; / finds any" : ", which JSON and CSV have";
}

struct unit unit__of(enum execprof_unit unit, const struct execprof_snapshot *snapshot)
{
	if (unit == EXECPROF_CYCLES && snapshot && snapshot->tsc_hz)
		return (struct unit){ "cycles", ratio(NS_PER_S, snapshot->tsc_hz), 0 };
	if (unit == EXECPROF_US)
		return (struct unit){ "us", 1e3, 3 };
	if (unit == EXECPROF_S)
		return (struct unit){ "s", 1e9, 3 };
	return (struct unit){ "ms", 1e6, 3 };
}

const char *unit__name(struct unit unit)
{
	return unit.name;
}

const char *unit__write(struct unit unit, double ns, char out[32])
{
	snprintf(out, 32, "%.*f", unit.decimals, ns / unit.ns);
	return out;
}

void page__time(const struct page *page, struct grid *grid, double ns)
{
	grid__cell(grid, ns, "%s", unit__format(page->unit, ns));
}

void page__estimate(const struct page *page, struct grid *grid, double ns, bool is_estimate)
{
	grid__cell(grid, ns, "%s%s", is_estimate ? "~" : "", unit__format(page->unit, ns));
}

void page__time_if_any(const struct page *page, struct grid *grid, double ns)
{
	if (ns > 0)
		page__time(page, grid, ns);
	else
		grid__text(grid, NULL);
}

void page__time_change(const struct page *page, struct grid *grid, double ns)
{
	grid__cell(grid, ns, "%s%s", ns < 0 ? "" : "+", unit__format(page->unit, ns));
}

void page__pipeline(const struct page *page, struct grid *grid, const char *pipeline)
{
	grid__text(grid, page->pipelines_differ ? pipeline : NULL);
}

void page__bar(const struct page *page, struct grid *grid, double share, int width)
{
	char text[CELL_MAX] = "", *end = text;
	int eighths = (int)(8 * width * MIN(MAX(share, 0), 1) + 0.5);

	for (; page->glyphs && share >= 0 && width--; eighths -= 8)
		end = stpcpy(end, eighths > 0 ? page->glyphs->bar[MIN(eighths, 8) - 1] : " ");
	grid__cell(grid, share, "%s", text);
}

void page__estimated_share(const struct page *page, struct grid *grid, double share,
			   bool is_estimate)
{
	if (share < 0)
		grid__cell(grid, share, "%s", "");
	else
		grid__cell(grid, share, "%s%.1f%%", is_estimate ? "~" : "", 100 * MIN(share, 1));
	page__bar(page, grid, share, SHARE_BAR_WIDTH);
}

void page__share(const struct page *page, struct grid *grid, double share)
{
	page__estimated_share(page, grid, share, false);
}

void page__share_of_total(const struct page *page, struct grid *grid, double share)
{
	const struct execprof_snapshot *snapshot = page->snapshot;

	page__estimated_share(page, grid, share,
			      snapshot->settled.estimated ||
				      !coverage__is_exact(snapshot->overview.coverage));
}

void page__sparkline(const struct page *page, struct grid *grid, const struct snapshot_row *entry,
		     size_t width)
{
	const uint64_t *ns = entry->recent_ns.items;
	const size_t count = page->glyphs ? entry->recent_ns.count : 0;
	char text[CELL_MAX] = "", *end = text;
	const size_t first = count - MIN(count, width);
	uint64_t top_ns = 1, sum_ns = 0;

	for (size_t i = first; i < count; i++) {
		top_ns = MAX(top_ns, ns[i]);
		sum_ns += ns[i];
	}
	top_ns = MAX(top_ns, (uint64_t)(SPARKLINE_HEADROOM * ratio(sum_ns, count - first)));
	for (size_t i = count; count && i < width; i++)
		end = stpcpy(end, " ");
	for (size_t i = first; i < count; i++)
		end = stpcpy(end, page->glyphs->spark[(7 * ns[i] + top_ns / 2) / top_ns]);
	grid__cell(grid, 0, "%s", text);
}

double page__share_of(const struct page *page, const char *pipeline, double ns)
{
	const uint64_t whole_ns = page->snapshot->settled.total_ns + page->snapshot->probes_ns;

	if (!whole_ns || (!pipeline && page->has_pipelines))
		return -1;
	return MAX(ns, 0) / (double)whole_ns;
}

const char *page__end_of_path(const char *path)
{
	const char *start = path + strlen(path);

	for (int parts = 0; start > path; start--) {
		if (start[-1] == '/' && ++parts == PATH_PARTS_SHOWN)
			break;
	}
	return start;
}

void section__overview(struct page *page)
{
	section__generation(page);
	section__components(page);
	section__methods(page);
	section__hot_modules(page);
	section__runtimes(page);
	section__compiles(page);
	section__stalls(page);
	section__groups(page);
	section__sites(page);
	section__kernels(page);
	section__cuda_calls(page);
	section__memory(page);
	section__hot_functions(page);
}
