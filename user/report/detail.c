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

/* The first call often compiles, tunes or loads, so it is set beside the others; or those that
 * compiled are. */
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
	struct grid *grid = page__grid(page, columns, "Latency (%s)", unit__name(page->unit));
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

/* Its lines are runs of buckets, and so grow by one factor from each to the next. */
static void add_histogram(struct page *page, const struct histogram *durations)
{
	static const struct grid_column columns[] = {
		{ "from", AS_NUMBER, 4 },
		{ "to", AS_NUMBER, 1 },
		{ "calls", AS_NUMBER, 3 },
		{ "", AS_PICTURE, 2 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Histogram (%s)", unit__name(page->unit));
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

struct edges {
	struct page *page;
	struct grid *grid;
	struct map all; /* by the other row's name */
	uint64_t whole_ns;
};

static void count_edge(struct edges *edges, struct row_name other, const struct branch *callee)
{
	struct edge *edge = map__get(&edges->all, &other, sizeof(other))
				    ?: map__add(&edges->all, &other, sizeof(other), sizeof(*edge));

	edges->grid->incomplete |= !edge;
	if (edge)
		*edge = (struct edge){ other, edge->calls + callee->calls,
				       edge->total_ns + callee->total_ns };
}

static bool add_edge(void *value, void *context)
{
	const struct edge *edge = value;
	const struct edges *edges = context;
	const struct snapshot_row *other = snapshot__find(edges->page->snapshot, edge->other);

	grid__row_about(edges->grid, GRID_NO_PARENT, edge->other);
	grid__describe(edges->grid, other, snapshot_row__tone(other));
	grid__text(edges->grid, edge->other.name ?: "(untraced code)");
	grid__count(edges->grid, edge->calls);
	page__time(edges->page, edges->grid, (double)edge->total_ns);
	page__time_if_any(edges->page, edges->grid, ratio(edge->total_ns, edge->calls));
	page__share(edges->page, edges->grid,
		    edges->whole_ns ? ratio(edge->total_ns, edges->whole_ns) : -1);
	return true;
}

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
	struct edges edges = {
		page,
		page__grid(page, columns, "%s (%s)", callers ? "Callers" : "Callees",
			   unit__name(page->unit)),
		.whole_ns = entry->row.total_ns,
	};

	edges.grid->order = "total";
	edges.grid->aligned = true;
	array__for_each(branch, &page->snapshot->tree) {
		const struct row_name above =
			branch->nested ? tree[branch->parent].row : (struct row_name){ 0 };

		if (row_name__equals(callers ? branch->row : above, own))
			count_edge(&edges, callers ? above : branch->row, branch);
	}
	map__filter(&edges.all, add_edge, &edges);
	map__clear(&edges.all, free);
}

void sheet__detail(struct page *page, const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;

	page__paragraph(page, TONE_TITLE, "%s%s%s", row->name, row->pipeline ? " in " : "",
			row->pipeline ?: "");
	if (entry->file && entry->line)
		page__paragraph(page, TONE_PLAIN, "%s:%u", entry->file, entry->line);
	else if (entry->file)
		page__paragraph(page, TONE_PLAIN, "%s", entry->file);
	sheet__modules_of(page, entry);
	if (entry->durations) {
		add_first_and_steady(page, entry);
		add_histogram(page, entry->durations);
	}
	sheet__compiles_of(page, entry);
	sheet__row_by_process(page, entry);
	add_relatives(page, entry, true);
	add_relatives(page, entry, false);
	sheet__row(page, entry);
}
