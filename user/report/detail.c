/* All that is known of one row: where it is defined, how long its calls take, who calls it. */
#include "report/page.h"

#include <sys/param.h>

#include "base/numbers.h"

#define HISTOGRAM_LINES 8
#define HISTOGRAM_BAR_WIDTH 36
#define SPARKLINE_WIDTH 16

static void add_latencies(const struct page *page, struct grid *grid, const char *name,
			  const struct histogram *durations)
{
	grid__row(grid, GRID_NO_PARENT, name, 0);
	grid__text(grid, name);
	grid__count(grid, durations->count);
	page__time(page, grid, ratio(durations->sum, durations->count));
	page__time(page, grid, (double)histogram__percentile(durations, 50));
	page__time(page, grid, (double)histogram__percentile(durations, 99));
	page__time(page, grid, (double)durations->max);
}

/*
 * Sets the calls that compiled, or else the first, which often loads or tunes, beside the others.
 */
static void add_first_and_steady(struct page *page, const struct snapshot_row *entry)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 7 },
		{ "calls", AS_NUMBER, 5 },
		{ "avg", AS_NUMBER, 6 },
		{ "~p50", AS_NUMBER, 4 },
		{ "~p99", AS_NUMBER, 3 },
		{ "~max", AS_NUMBER, 1 },
		{ "recent", AS_PICTURE, 2, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Latency (%s)");
	struct histogram later = { 0 };

	grid->incomplete |= !histogram__merge(&later, entry->durations);
	if (entry->stalled.durations) {
		struct histogram stalled = *entry->stalled.durations;

		histogram__subtract(&later, &stalled);
		stalled.max = entry->row.max_ns;
		histogram__narrow(&stalled);
		add_latencies(page, grid, "with a compile", &stalled);
	} else if (entry->first_ns) {
		histogram__remove(&later, entry->first_ns);
		grid__row(grid, GRID_NO_PARENT, "first", 0);
		grid__text(grid, "first call");
		grid__count(grid, 1);
		page__time(page, grid, (double)entry->first_ns);
	}
	if (later.count) {
		add_latencies(page, grid, "steady state", &later);
		page__sparkline(page, grid, entry, SPARKLINE_WIDTH);
	}
	histogram__free(&later);
}

/* Each line covers the same number of buckets, so the scale is logarithmic. */
static void add_histogram(struct page *page, const struct histogram *durations)
{
	static const struct grid_column columns[] = {
		{ "from", AS_NUMBER, 4 },
		{ "to", AS_NUMBER, 1 },
		{ "calls", AS_NUMBER, 3 },
		{ "", AS_PICTURE, 2 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Histogram (%s)");
	uint64_t counts[HISTOGRAM_LINES] = { 0 }, most = 0;
	unsigned int first = 0, last, step;
	struct bucket bucket = { 0 };

	while (histogram__next(durations, &bucket))
		first = first ?: bucket.number + 1;
	last = bucket.number + 1;
	step = (last - first) / HISTOGRAM_LINES + 1;
	for (bucket = (struct bucket){ 0 }; histogram__next(durations, &bucket);) {
		uint64_t *count = &counts[(bucket.number + 1 - first) / step];

		*count += bucket.count;
		most = MAX(most, *count);
	}
	for (unsigned int line = 0; first && first + line * step <= last; line++) {
		const unsigned int number = first - 1 + line * step;

		grid__row(grid, GRID_NO_PARENT, "bucket", line);
		page__time(page, grid, (double)bucket__at(number).low);
		page__time(page, grid, (double)bucket__at(MIN(number + step, last) - 1).high);
		grid__count(grid, counts[line]);
		/* The rare calls are the ones that are looked for, so none is rounded away. */
		page__bar(page, grid,
			  counts[line] ? MAX(ratio(counts[line], most), 0.125 / HISTOGRAM_BAR_WIDTH)
				       : 0,
			  HISTOGRAM_BAR_WIDTH);
	}
}

/* All calls from one row to another, wherever in the tree they are. */
struct edge {
	struct row_name other;
	uint64_t calls;
	uint64_t total_ns;
};

/* `edges` is keyed by the other row's name. False when out of memory. */
static bool count_edge(struct map *edges, struct row_name other, const struct branch *callee)
{
	struct edge *edge = map__get(edges, &other, sizeof(other));

	if (!edge && !(edge = map__add(edges, &other, sizeof(other), sizeof(*edge))))
		return false;
	*edge = (struct edge){ other, edge->calls + callee->calls,
			       edge->total_ns + callee->total_ns };
	return true;
}

/* Adds the row's callers, or else its callees. */
static void add_relatives(struct page *page, const struct snapshot_row *entry, bool callers)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 6 },
		{ "calls", AS_NUMBER, 4 },
		{ "total", AS_NUMBER, 5 },
		{ "avg", AS_NUMBER, 3 },
		{ "share", AS_NUMBER, 2 },
		{ "", AS_PICTURE, 1, true },
		{ NULL },
	};
	const struct branch *tree = page->snapshot->tree.items;
	const struct row_name own = snapshot_row__name(entry);
	struct grid *grid = page__grid(page, columns, callers ? "Callers (%s)" : "Callees (%s)");
	const uint64_t total_ns = entry->row.total_ns;
	struct map edges = { 0 };

	grid->order = "total";
	grid->aligned = true;
	array__for_each(branch, &page->snapshot->tree) {
		const struct row_name above =
			branch->nested ? tree[branch->parent].row : (struct row_name){ 0 };

		if (row_name__equals(callers ? branch->row : above, own))
			grid->incomplete |=
				!count_edge(&edges, callers ? above : branch->row, branch);
	}
	map__for_each(const struct edge, edge, &edges) {
		grid__row_about(grid, GRID_NO_PARENT, edge->other,
				snapshot__find(page->snapshot, edge->other));
		grid__text(grid, edge->other.name ?: "(untraced code)");
		grid__count(grid, edge->calls);
		page__time(page, grid, (double)edge->total_ns);
		page__time_if_any(page, grid, ratio(edge->total_ns, edge->calls));
		page__share(page, grid, total_ns ? ratio(edge->total_ns, total_ns) : -1);
	}
	map__clear(&edges, free);
}

void section__detail(struct page *page, const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;

	page__paragraph(page, TONE_TITLE, "%s%s%s", row->name, row->pipeline ? " in " : "",
			row->pipeline ?: "");
	if (entry->file && entry->line)
		page__paragraph(page, TONE_PLAIN, "%s:%u", entry->file, entry->line);
	else if (entry->file)
		page__paragraph(page, TONE_PLAIN, "%s", entry->file);
	section__split(page, entry);
	section__modules_of(page, entry);
	if (entry->durations) {
		add_first_and_steady(page, entry);
		add_histogram(page, entry->durations);
	}
	section__compiles_of(page, entry);
	section__row_by_process(page, entry);
	add_relatives(page, entry, true);
	add_relatives(page, entry, false);
	section__row(page, entry);
}
