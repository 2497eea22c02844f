/* The tables of rows: components, methods, CUDA's calls and modules. One list has their columns. */
#include "report/tables.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"

#define NOTICEABLE_INFLATION 0.1
#define NOTICEABLE_SHARE 0.01
#define SPARKLINE_WIDTH 8
#define AT(member) offsetof(struct snapshot_row, member)

enum content {
	SHOW_TEXT,
	SHOW_COUNT,
	SHOW_LAUNCHES,
	SHOW_TIME,
	SHOW_TIME_IF_ANY,
	SHOW_TIME_OF_A_CALL, /* there is none without a call */
	SHOW_AVERAGE,
	SHOW_SHARE, /* and its bar, in the next column */
	SHOW_NOTHING,
	SHOW_SPARKLINE,
	SHOW_OPEN,
	SHOW_INFLATION,
	SHOW_SETTLED,
	SHOW_SETTLED_SELF,
	SHOW_ERROR,
	SHOW_STATUS,
	SHOW_BOUNDS,
};

/* The conditions under which a column is shown. */
enum need {
	IF_CUDA = 1 << 0,
	IF_SETTLED = 1 << 1,
	IF_NOT_SETTLED = 1 << 2,
	IF_STAGES = 1 << 3, /* and not in the table of CUDA's calls */
	IF_OPEN = 1 << 4,
	IF_OVERDUE = 1 << 5,
	IF_INFLATED = 1 << 6,
	IF_PIPELINES_DIFFER = 1 << 7,
	IF_MARKED = 1 << 8,
	IF_PICTURES = 1 << 9,
	IF_WHOLE_RUN = 1 << 10,
	IF_INTERVAL = 1 << 11, /* then the extremes come from the histogram */
	IF_MODULES = 1 << 12,
	IF_NOT_MODULES = 1 << 13,
	IF_SUSPENDED = 1 << 14,
	IF_SAMPLED = 1 << 15,
	IF_SETTLED_STAGES = IF_SETTLED | IF_STAGES,
};

static const struct column {
	struct grid_column heading;
	enum content content;
	size_t member;
	unsigned int needs;
} columns[] = {
	/* clang-format off */
	{ { "name", AS_TEXT, 22 }, SHOW_TEXT, AT(row.name) },
	{ { "calls", AS_NUMBER, 19 }, SHOW_COUNT, AT(row.calls) },
	{ { "total", AS_NUMBER, 17 }, SHOW_TIME, AT(row.total_ns) },
	{ { "self", AS_NUMBER, 18 }, SHOW_TIME, AT(row.self_ns), IF_MODULES },
	{ { "avg", AS_NUMBER, 8 }, SHOW_AVERAGE, AT(row.total_ns), IF_MODULES },
	{ { "avg", AS_NUMBER, 15 }, SHOW_AVERAGE, AT(row.total_ns), IF_NOT_MODULES },
	{ { "settled", AS_NUMBER, 18 }, SHOW_SETTLED, AT(rank_ns), IF_SETTLED_STAGES },
	{ { "error", AS_NUMBER, 14 }, SHOW_ERROR, AT(row.settled_error_ns), IF_SETTLED_STAGES },
	{ { "settled_self", AS_NUMBER, 16 }, SHOW_SETTLED_SELF, AT(settled_self_ns), IF_SETTLED | IF_MODULES },
	{ { "share", AS_NUMBER, 13 }, SHOW_SHARE, AT(row.total_ns) },
	{ { "", AS_PICTURE, 12, true }, SHOW_NOTHING, AT(row.total_ns) },
	{ { "recent", AS_PICTURE, 10 }, SHOW_SPARKLINE, AT(row.total_ns), IF_PICTURES | IF_NOT_MODULES },
	{ { "known", AS_TEXT, 9 }, SHOW_STATUS, AT(row.settled.status), IF_SETTLED_STAGES },
	{ { "bounds", AS_NUMBER, 7 }, SHOW_BOUNDS, AT(row.settled.high_ns), IF_SETTLED_STAGES },
	{ { "bound_by", AS_TEXT, 11 }, SHOW_TEXT, AT(row.bound_by), IF_SETTLED_STAGES },
	{ { "cuda_wait", AS_NUMBER, 11 }, SHOW_TIME, AT(row.cuda_wait_ns), IF_CUDA },
	{ { "launches", AS_NUMBER, 6 }, SHOW_LAUNCHES, AT(row.launches), IF_SETTLED_STAGES },
	{ { "self", AS_NUMBER, 5 }, SHOW_TIME, AT(row.self_ns), IF_NOT_MODULES },
	{ { "suspended", AS_NUMBER, 5 }, SHOW_TIME_IF_ANY, AT(row.suspended_ns), IF_SUSPENDED },
	{ { "~sampled", AS_NUMBER, 5 }, SHOW_TIME_IF_ANY, AT(row.sampled_ns), IF_SAMPLED },
	{ { "min", AS_NUMBER, 0 }, SHOW_TIME_OF_A_CALL, AT(row.min_ns), IF_NOT_SETTLED | IF_NOT_MODULES | IF_WHOLE_RUN },
	{ { "~min", AS_NUMBER, 0 }, SHOW_TIME_OF_A_CALL, AT(row.min_ns), IF_NOT_SETTLED | IF_NOT_MODULES | IF_INTERVAL },
	{ { "~p50", AS_NUMBER, 1 }, SHOW_TIME_OF_A_CALL, AT(row.p50_ns), IF_NOT_SETTLED },
	{ { "~p99", AS_NUMBER, 4 }, SHOW_TIME_OF_A_CALL, AT(row.p99_ns) },
	{ { "max", AS_NUMBER, 3 }, SHOW_TIME_OF_A_CALL, AT(row.max_ns), IF_WHOLE_RUN },
	{ { "~max", AS_NUMBER, 3 }, SHOW_TIME_OF_A_CALL, AT(row.max_ns), IF_INTERVAL },
	{ { "open", AS_NUMBER, 2 }, SHOW_OPEN, AT(row.open_ns), IF_OPEN },
	{ { "overdue", AS_NUMBER, 20 }, SHOW_TIME_IF_ANY, AT(overdue_ns), IF_OVERDUE },
	{ { "~inflated", AS_NUMBER, 9 }, SHOW_INFLATION, AT(row.overhead_ns), IF_INFLATED },
	{ { "pipeline", AS_TEXT, 14 }, SHOW_TEXT, AT(row.pipeline), IF_PIPELINES_DIFFER },
	{ { "coverage", AS_TEXT, 21 }, SHOW_TEXT, AT(row.coverage), IF_MARKED },
	/* clang-format on */
};

/* The probes' cost, as a fraction of what the row would have taken untraced. */
static double inflation_of(const struct execprof_row *row)
{
	return (double)row->overhead_ns /
	       MAX((double)row__counted_ns(row) - (double)row->overhead_ns, 1);
}

static unsigned int conditions_of_row(const struct page *page, const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;
	const bool noticeable =
		ratio(row->total_ns, page->snapshot->overview.total_ns) >= NOTICEABLE_SHARE;
	unsigned int met = row->settled.status ? IF_SETTLED : 0;

	met |= row->open_calls ? IF_OPEN : 0;
	met |= row->suspended_ns ? IF_SUSPENDED : 0;
	met |= row->sampled_ns ? IF_SAMPLED : 0;
	met |= entry->overdue_ns ? IF_OVERDUE : 0;
	met |= noticeable && inflation_of(row) >= NOTICEABLE_INFLATION ? IF_INFLATED : 0;
	return met | (coverage__is_exact(row->coverage) ? 0 : IF_MARKED);
}

/* Finds the conditions that hold. All tables but the modules' line up, and so share columns. */
static unsigned int conditions_of(const struct page *page, enum execprof_table which)
{
	const struct execprof_snapshot *snapshot = page->snapshot;
	unsigned int met = snapshot->interval ? IF_INTERVAL : IF_WHOLE_RUN;

	met |= snapshot->tables[EXECPROF_CUDA].count ? IF_CUDA : 0;
	met |= page->pipelines_differ ? IF_PIPELINES_DIFFER : 0;
	met |= page->glyphs ? IF_PICTURES : 0;
	met |= which == EXECPROF_CUDA ? 0 : IF_STAGES;
	met |= which == EXECPROF_MODULES ? IF_MODULES : IF_NOT_MODULES;
	for (int table = 0; table < TABLES; table++) {
		if ((table == EXECPROF_MODULES) != (which == EXECPROF_MODULES))
			continue;
		array__for_each(entry, &snapshot->tables[table])
			met |= conditions_of_row(page, entry);
	}
	return met | (met & IF_SETTLED ? 0 : IF_NOT_SETTLED);
}

static bool is_exact(const struct execprof_settled *settled)
{
	return settled->low_ns == settled->high_ns && !settled->unbounded;
}

/* The settled time: plain if exact, ~ for an estimate, or ? until something has waited for it. */
static void add_settled(const struct page *page, struct grid *grid,
			const struct snapshot_row *entry)
{
	const struct execprof_settled *settled = &entry->row.settled;

	if (settled->estimated)
		page__estimate(page, grid, (double)settled->estimate_ns, !is_exact(settled));
	else
		grid__cell(grid, (double)entry->rank_ns, "?");
}

/*
 * The row's share of the total, or -1. Under CUDA, a stage's share goes by its settled time,
 * and that of a call of CUDA by the host's.
 */
static double share_of(const struct page *page, const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;
	const uint64_t ns = row__settled_ns(row);

	if (row->settled.status && row->calls && !row->settled.estimated)
		return -1;
	if (entry->table == EXECPROF_CUDA && page->snapshot->settled.estimated)
		return page->has_pipelines && !row->pipeline
			       ? -1
			       : ratio(ns, page->snapshot->overview.total_ns);
	return page__share_of(page, row->pipeline,
			      (double)ns + (double)row->open_ns - (double)entry->earlier_ns -
				      (double)row->suspended_ns);
}

static void add_cell(const struct page *page, struct grid *grid, const struct column *column,
		     const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;
	const struct execprof_settled *settled = &row->settled;
	const enum content content = column->content;
	const void *member = (const char *)entry + column->member;
	const uint64_t number = column->heading.kind == AS_TEXT ? 0 : *(const uint64_t *)member;
	const double value = (double)number;

	if (content == SHOW_STATUS && settled->pending)
		grid__text(grid, "pending");
	else if (content == SHOW_TEXT || content == SHOW_STATUS)
		grid__text(grid, *(const char *const *)member);
	else if (content == SHOW_COUNT || (content == SHOW_LAUNCHES && !entry->lacks_gpu_work))
		grid__count(grid, number);
	else if (content == SHOW_TIME || (content == SHOW_TIME_OF_A_CALL && row->calls))
		page__time(page, grid, value);
	else if (content == SHOW_AVERAGE && row->calls)
		page__time(page, grid, ratio(row__counted_ns(row), row->calls));
	else if (content == SHOW_SHARE)
		page__share_of_total(page, grid, share_of(page, entry));
	else if (content == SHOW_SPARKLINE)
		page__sparkline(page, grid, entry, SPARKLINE_WIDTH);
	else if (content == SHOW_OPEN && row->open_calls)
		grid__cell(grid, value, "%" PRIu64 ":>=%s", row->open_calls,
			   unit__format(page->unit, value));
	else if (content == SHOW_TIME_IF_ANY)
		page__time_if_any(page, grid, value);
	else if (content == SHOW_INFLATION && row->calls && inflation_of(row) < 10)
		grid__cell(grid, inflation_of(row), "+%.0f%%", 100 * inflation_of(row));
	else if (content == SHOW_INFLATION && row->calls)
		grid__cell(grid, inflation_of(row), ">1000%%");
	else if (content == SHOW_SETTLED && settled->status)
		add_settled(page, grid, entry);
	else if (content == SHOW_SETTLED_SELF && entry->has_settled_self)
		page__estimate(page, grid, value, !is_exact(settled));
	else if (content == SHOW_ERROR && number && !entry->lacks_settled_error)
		grid__cell(grid, value, "+-%s", unit__format(page->unit, value));
	else if (content == SHOW_BOUNDS && (settled->unbounded || settled->low_ns != number))
		grid__cell(grid, value, "%s..%s%s", unit__format(page->unit, settled->low_ns),
			   unit__format(page->unit, value), settled->unbounded ? "+" : "");
	else if (content != SHOW_NOTHING)
		grid__text(grid, NULL);
}

static void add_headings(struct grid *grid, unsigned int met)
{
	for (const struct column *column = columns; column < columns + ARRAY_SIZE(columns);
	     column++) {
		if (!(column->needs & ~met))
			grid__add_columns(grid,
					  (struct grid_column[]){ column->heading, { NULL } });
	}
}

size_t table__add_row(const struct table *table, size_t parent, const struct snapshot_row *entry)
{
	const size_t index = grid__row_about(table->grid, parent, snapshot_row__name(entry), entry);

	for (const struct column *column = columns; column < columns + ARRAY_SIZE(columns);
	     column++) {
		if (!(column->needs & ~table->met))
			add_cell(table->page, table->grid, column, entry);
	}
	return index;
}

const char *table__title(enum execprof_table which)
{
	static const char *const titles[TABLES] = {
		[EXECPROF_COMPONENTS] = "Components (%s)",
		[EXECPROF_METHODS] = "Methods (%s)",
		[EXECPROF_CUDA] = "CUDA (%s)",
		[EXECPROF_MODULES] = "Modules (%s)",
	};

	return titles[which];
}

struct table table__begin(struct page *page, enum execprof_table which)
{
	const unsigned int met = conditions_of(page, which);
	struct grid *grid =
		page__grid(page, (struct grid_column[]){ { NULL } }, table__title(which));

	add_headings(grid, met);
	grid->order = (met & IF_SETTLED_STAGES) == IF_SETTLED_STAGES ? "settled" : "total";
	return (struct table){ page, grid, met };
}

static void add_table(struct page *page, enum execprof_table which)
{
	const struct table table = table__begin(page, which);
	size_t idle = 0;

	table.grid->aligned = true;
	table.grid->why = " with no calls";
	array__for_each(entry, &page->snapshot->tables[which]) {
		if (row__has_run(&entry->row) || ++idle <= page->rows_max)
			table__add_row(&table, GRID_NO_PARENT, entry);
		else
			table.grid->left_out++;
	}
}

void section__components(struct page *page)
{
	add_table(page, EXECPROF_COMPONENTS);
}

void section__methods(struct page *page)
{
	add_table(page, EXECPROF_METHODS);
}

void section__cuda_calls(struct page *page)
{
	add_table(page, EXECPROF_CUDA);
}

void section__row(struct page *page, const struct snapshot_row *entry)
{
	struct grid grid = { 0 };
	const struct table table = { page, &grid,
				     conditions_of(page, entry->table) | IF_INFLATED | IF_MARKED };
	char text[CELL_MAX];

	add_headings(&grid, table.met);
	table__add_row(&table, GRID_NO_PARENT, entry);
	grid__spell_out(&grid, 0, 1, text, sizeof(text));
	page__paragraph(page, TONE_PLAIN, "%s", text);
	grid__free(&grid);
}
