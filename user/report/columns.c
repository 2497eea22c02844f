#include "report/columns.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

#define NOTICEABLE_INFLATION 0.1
#define NOTICEABLE_SHARE 0.01
#define MEMBER(name) offsetof(struct execprof_row, name)

enum cell_kind {
	CELL_TEXT,
	CELL_COUNT,
	CELL_TIME,
	CELL_TIME_OF_A_CALL, /* there is none without a call */
	CELL_AVERAGE,
	CELL_SHARE,
	CELL_OPEN,
	CELL_INFLATION,
	CELL_SETTLED,
	CELL_BOUNDS,
};

static const struct column {
	const char *title;
	enum cell_kind kind;
	int rank;
	size_t member;
} columns[COLUMNS] = {
	[COLUMN_NAME] = { "name", CELL_TEXT, 19, MEMBER(name) },
	[COLUMN_CALLS] = { "calls", CELL_COUNT, 17, MEMBER(calls) },
	[COLUMN_TOTAL] = { "total", CELL_TIME, 15, MEMBER(total_ns) },
	[COLUMN_AVG] = { "avg", CELL_AVERAGE, 13, MEMBER(total_ns) },
	[COLUMN_SETTLED] = { "settled", CELL_SETTLED, 16, MEMBER(settled.estimate_ns) },
	[COLUMN_SHARE] = { "share", CELL_SHARE, 8, MEMBER(total_ns) },
	[COLUMN_STATUS] = { "known", CELL_TEXT, 14, MEMBER(settled.status) },
	[COLUMN_BOUNDS] = { "bounds", CELL_BOUNDS, 7, MEMBER(settled.high_ns) },
	[COLUMN_BOUND_BY] = { "bound_by", CELL_TEXT, 10, MEMBER(bound_by) },
	[COLUMN_CUDA_WAIT] = { "cuda_wait", CELL_TIME, 9, MEMBER(cuda_wait_ns) },
	[COLUMN_LAUNCHES] = { "launches", CELL_COUNT, 6, MEMBER(launches) },
	[COLUMN_SELF] = { "self", CELL_TIME, 5, MEMBER(self_ns) },
	[COLUMN_MIN] = { "min", CELL_TIME_OF_A_CALL, 0, MEMBER(min_ns) },
	[COLUMN_P50] = { "~p50", CELL_TIME_OF_A_CALL, 1, MEMBER(p50_ns) },
	[COLUMN_P99] = { "~p99", CELL_TIME_OF_A_CALL, 4, MEMBER(p99_ns) },
	[COLUMN_MAX] = { "max", CELL_TIME_OF_A_CALL, 3, MEMBER(max_ns) },
	[COLUMN_OPEN] = { "open", CELL_OPEN, 2, MEMBER(open_ns) },
	[COLUMN_OVERHEAD] = { "~inflated", CELL_INFLATION, 11, MEMBER(overhead_ns) },
	[COLUMN_PIPELINE] = { "pipeline", CELL_TEXT, 12, MEMBER(pipeline) },
	[COLUMN_COVERAGE] = { "coverage", CELL_TEXT, 18, MEMBER(coverage) },
};

static const struct {
	const char *name;
	double ns;
} units[] = {
	[EXECPROF_MS] = { "ms", 1e6 },
	[EXECPROF_US] = { "us", 1e3 },
	[EXECPROF_S] = { "s", 1e9 },
};

const char *table__title(enum execprof_table table)
{
	static const char *const titles[TABLES] = { "Components", "Methods", "CUDA" };

	return titles[table];
}

const char *unit__name(enum execprof_unit unit)
{
	return units[unit].name;
}

void unit__format(enum execprof_unit unit, double ns, char *out, size_t size)
{
	snprintf(out, size, "%.3f", ns / units[unit].ns);
}

const char *column__title(enum column_id column)
{
	return columns[column].title;
}

bool column__is_in(enum column_id column, enum execprof_table table)
{
	return table != EXECPROF_CUDA || (column != COLUMN_SETTLED && column != COLUMN_LAUNCHES &&
					  (column < COLUMN_STATUS || column > COLUMN_BOUND_BY));
}

bool column__is_text(enum column_id column)
{
	return columns[column].kind == CELL_TEXT;
}

int column__rank(enum column_id column)
{
	return columns[column].rank;
}

static const char *text_of(enum column_id column, const struct execprof_row *row)
{
	const char *text = *(const char *const *)((const char *)row + columns[column].member);

	if (column == COLUMN_STATUS && row->settled.pending)
		return "pending";
	return text ? text : "-";
}

static double number_of(enum column_id column, const struct execprof_row *row)
{
	const double value =
		(double)*(const uint64_t *)((const char *)row + columns[column].member);

	if (columns[column].kind == CELL_AVERAGE)
		return row->calls ? value / (double)row->calls : 0;
	if (columns[column].kind == CELL_INFLATION) /* over what it would have taken untraced */
		return value / MAX((double)row->total_ns - value, 1);
	if (columns[column].kind == CELL_SHARE)
		return (row->settled.status ? (double)row->settled.estimate_ns : value) +
		       (double)row->open_ns;
	return value;
}

static bool is_inflated(const struct execprof_row *row, const struct cell_style *style)
{
	return number_of(COLUMN_OVERHEAD, row) >= NOTICEABLE_INFLATION &&
	       (double)row->total_ns >= NOTICEABLE_SHARE * (double)style->whole_ns;
}

static bool is_settled(const struct execprof_snapshot *snapshot)
{
	const struct execprof_row *row =
		execprof_snapshot__row(snapshot, EXECPROF_COMPONENTS, 0)
			?: execprof_snapshot__row(snapshot, EXECPROF_METHODS, 0);

	return row && row->settled.status;
}

struct cell_style cell_style__for(const struct execprof_snapshot *snapshot, enum execprof_unit unit)
{
	struct cell_style style = { unit, execprof_snapshot__overview(snapshot)->total_ns,
				    .shown = { 0 } };
	const struct execprof_row *row, *first = NULL;

	for (int column = 0; column < COLUMN_OPEN; column++)
		style.shown[column] = true;
	style.shown[COLUMN_CUDA_WAIT] = execprof_snapshot__row(snapshot, EXECPROF_CUDA, 0);
	style.shown[COLUMN_SETTLED] = style.shown[COLUMN_STATUS] = style.shown[COLUMN_BOUNDS] =
		style.shown[COLUMN_BOUND_BY] = style.shown[COLUMN_LAUNCHES] = is_settled(snapshot);
	style.shown[COLUMN_MIN] = style.shown[COLUMN_P50] = !is_settled(snapshot);
	for (int table = 0; table < TABLES; table++) {
		for (size_t i = 0; (row = execprof_snapshot__row(snapshot, table, i)); i++) {
			first = first ? first : row;
			style.has_pipelines |= row->pipeline && (row->calls || row->open_calls);
			style.shown[COLUMN_OPEN] |= row->open_calls != 0;
			style.shown[COLUMN_OVERHEAD] |= is_inflated(row, &style);
			style.shown[COLUMN_PIPELINE] |=
				column__compare(COLUMN_PIPELINE, first, row) != 0;
			style.shown[COLUMN_COVERAGE] |= strcmp(row->coverage, "exact") != 0;
		}
	}
	if (first && !style.shown[COLUMN_PIPELINE])
		style.pipeline = first->pipeline;
	return style;
}

/* One figure, with a sign for what kind it is. */
static void format_settled(const struct execprof_settled *settled, enum execprof_unit unit,
			   char out[CELL_MAX])
{
	const bool exact = settled->low_ns == settled->high_ns && !settled->unbounded;
	char time[32];

	unit__format(unit, (double)(settled->estimated ? settled->estimate_ns : settled->high_ns),
		     time, sizeof(time));
	if (exact || settled->estimated)
		snprintf(out, CELL_MAX, "%s%s", exact ? "" : "~", time);
	else if (!strcmp(settled->status, "bounded"))
		snprintf(out, CELL_MAX, "<=%s", time);
	else
		snprintf(out, CELL_MAX, "?");
}

static void format_bounds(const struct execprof_settled *settled, enum execprof_unit unit,
			  char out[CELL_MAX])
{
	char low[32], high[32];

	unit__format(unit, (double)settled->low_ns, low, sizeof(low));
	unit__format(unit, (double)settled->high_ns, high, sizeof(high));
	if (settled->unbounded || settled->low_ns != settled->high_ns)
		snprintf(out, CELL_MAX, "%s..%s%s", low, high, settled->unbounded ? "+" : "");
}

/* Under CUDA, a stage's is of its settled time. */
static bool has_share(const struct execprof_row *row, const struct cell_style *style)
{
	if (row->settled.status && row->calls && !row->settled.estimated)
		return false;
	return style->whole_ns && (row->pipeline || !style->has_pipelines);
}

void column__format(enum column_id column, const struct execprof_row *row,
		    const struct cell_style *style, char out[CELL_MAX])
{
	const enum cell_kind kind = columns[column].kind;
	const double value = kind == CELL_TEXT ? 0 : number_of(column, row);
	char time[32];

	unit__format(style->unit, value, time, sizeof(time));
	snprintf(out, CELL_MAX, "-");
	if (kind == CELL_TEXT)
		snprintf(out, CELL_MAX, "%s", text_of(column, row));
	else if (kind == CELL_COUNT)
		snprintf(out, CELL_MAX, "%.0f", value);
	else if (kind == CELL_TIME ||
		 (row->calls && (kind == CELL_TIME_OF_A_CALL || kind == CELL_AVERAGE)))
		snprintf(out, CELL_MAX, "%s", time);
	else if (kind == CELL_OPEN && row->open_calls)
		snprintf(out, CELL_MAX, "%" PRIu64 ":>=%s", row->open_calls, time);
	else if (kind == CELL_INFLATION && row->calls)
		snprintf(out, CELL_MAX, value < 10 ? "+%.0f%%" : ">1000%%", 100 * value);
	else if (kind == CELL_SETTLED && row->settled.status)
		format_settled(&row->settled, style->unit, out);
	else if (kind == CELL_BOUNDS && row->settled.status)
		format_bounds(&row->settled, style->unit, out);
	else if (kind == CELL_SHARE && has_share(row, style))
		snprintf(out, CELL_MAX, "%.1f%%", MIN(100 * value / (double)style->whole_ns, 100));
}

int column__compare(enum column_id column, const struct execprof_row *a,
		    const struct execprof_row *b)
{
	/* The snapshot's own order, which also places the unresolved. */
	if (column == COLUMN_SETTLED)
		return COMPARE(a, b);
	if (column__is_text(column))
		return strcmp(text_of(column, a), text_of(column, b));
	return COMPARE(number_of(column, b), number_of(column, a));
}

void columns__measure(const struct execprof_snapshot *snapshot, const struct cell_style *style,
		      int widths[COLUMNS])
{
	const struct execprof_row *row;
	char cell[CELL_MAX];

	for (int column = 0; column < COLUMNS; column++) {
		widths[column] = style->shown[column] ? text__width(columns[column].title) : 0;
		for (int table = 0; widths[column] && table < TABLES; table++) {
			for (size_t i = 0; (row = execprof_snapshot__row(snapshot, table, i));
			     i++) {
				column__format(column, row, style, cell);
				widths[column] = MAX(widths[column], text__width(cell));
			}
		}
	}
}

void summary__format(const struct execprof_overview *overview, const struct cell_style *style,
		     char *out, size_t size)
{
	const char *unit = unit__name(style->unit);
	char total[32], ops[32], other[32], tax[48] = "";

	unit__format(style->unit, (double)overview->total_ns, total, sizeof(total));
	unit__format(style->unit, (double)overview->ops_ns, ops, sizeof(ops));
	unit__format(style->unit, (double)(overview->total_ns - overview->ops_ns), other,
		     sizeof(other));
	if (overview->framework_tax >= 0)
		snprintf(tax, sizeof(tax), ", framework tax %.1f%%", 100 * overview->framework_tax);
	if (style->has_pipelines)
		snprintf(out, size, "total %s %s, components %s, other %s%s", total, unit, ops,
			 other, tax);
	else
		snprintf(out, size, "total %s %s in traced calls", total, unit);
}

void health__format(const struct execprof_overview *overview, enum execprof_unit unit, char *out,
		    size_t size)
{
	char cost[32];

	unit__format(unit, (double)overview->overhead_ns, cost, sizeof(cost));
	snprintf(out, size,
		 "engine %s, %" PRIu64 " lost, %" PRIu64 " incomplete, %" PRIu64
		 " probe hits, cost ~%s %s (%.1f%%)",
		 overview->engine, overview->lost_events, overview->incomplete_calls,
		 overview->probe_hits, cost, unit__name(unit),
		 100 * (double)overview->overhead_ns / (double)MAX(overview->duration_ns, 1));
}
