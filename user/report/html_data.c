#include "report/html_data.h"

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/flame.h"
#include "report/module_tree.h"
#include "report/tables.h"
#include "snapshot/schema.h"

#define DETAILS_MAX 1000 /* rows of each table that have a histogram */
#define HISTOGRAM_BINS_MAX 32

/* Takes over `item`. If either is NULL, frees both and returns NULL, so that failures pass on. */
static json_t *append(json_t *array, json_t *item)
{
	if (!json_array_append_new(array, item))
		return array;
	json_decref(array);
	return NULL;
}

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)MIN(value, INT64_MAX));
}

/* SIZE_MAX becomes -1. */
static json_t *index_or_none(size_t index)
{
	return json_integer((json_int_t)index);
}

static json_t *place(const char *file, uint32_t line)
{
	if (file && line)
		return json_sprintf("%s:%u", file, line);
	return json_string(file ?: "");
}

/* In the order of SPLIT_PARTS in html/causes.js. */
static json_t *split_of(const struct time_split *split, uint64_t cuda_wait_ns)
{
	if (split->is_unknown)
		return json_null();
	return json_pack("[oooooo]", number(split->cpu_ns), number(split->runqueue_ns),
			 number(split->gil_ns), number(split->gc_ns), number(cuda_wait_ns),
			 number(split->blocked_ns));
}

/* The requests that were slow, and so have a cause. */
static json_t *slow_requests_of(const struct execprof_snapshot *snapshot)
{
	json_t *requests = json_array();

	array__for_each(request, &snapshot->slowest) {
		char name[PROCESS_NAME_MAX];
		const char *process =
			snapshot->processes.count
				? snapshot__name_process(snapshot, request->process, name)
				: "";

		if (request->explanation)
			requests = append(
				requests,
				json_pack("{ss ss so so ss so}", "name", request->row.name,
					  "process", process, "begin", number(request->begin_ns),
					  "ns", number(request->ns), "explanation",
					  request->explanation, "split",
					  split_of(&request->split, request->cuda_wait_ns)));
	}
	return requests;
}

/* --- Rows in detail --- */

/* The row's index in the document, or SIZE_MAX. */
static size_t detail_index(const struct execprof_snapshot *snapshot,
			   const struct snapshot_row *entry)
{
	size_t index = entry ? (size_t)(entry - snapshot->tables[entry->table].items) : SIZE_MAX;

	if (index >= DETAILS_MAX)
		return SIZE_MAX;
	for (enum execprof_table table = 0; table < entry->table; table++)
		index += MIN(snapshot->tables[table].count, DETAILS_MAX);
	return index;
}

/* Each bin covers the same number of buckets, so the scale is logarithmic. */
static json_t *histogram_of(const struct histogram *durations)
{
	uint64_t bins[HISTOGRAM_BINS_MAX] = { 0 };
	json_t *edges, *counts;
	struct bucket bucket = { 0 };
	unsigned int first, last, step;

	if (!durations || !histogram__next(durations, &bucket))
		return json_null();
	for (first = last = bucket.number; histogram__next(durations, &bucket);)
		last = bucket.number;
	step = (last - first) / HISTOGRAM_BINS_MAX + 1;
	for (bucket = (struct bucket){ 0 }; histogram__next(durations, &bucket);)
		bins[(bucket.number - first) / step] += bucket.count;
	edges = json_array();
	counts = json_array();
	for (unsigned int bin = 0; first + bin * step <= last; bin++) {
		edges = append(edges, number(bucket__at(first + bin * step).low));
		counts = append(counts, number(bins[bin]));
	}
	edges = append(edges, number(bucket__at(last).high));
	return json_pack("{so so}", "edges", edges, "counts", counts);
}

static json_t *detail_of(const struct execprof_snapshot *snapshot, const struct snapshot_row *entry)
{
	const struct execprof_row *row = &entry->row;
	const bool is_stage =
		snapshot_row__is_stage(entry) && !snapshot__repeats_component(snapshot, entry);

	return json_pack("{ss ss? sb so ss? so so so so so so}", "name", row->name, "pipeline",
			 row->pipeline, "stage", is_stage, "place", place(entry->file, entry->line),
			 "mark", coverage__is_exact(row->coverage) ? NULL : row->coverage, "calls",
			 number(row->calls), "ns", number(row->total_ns), "p50",
			 number(row->p50_ns), "p99", number(row->p99_ns), "split",
			 split_of(&entry->split, row->cuda_wait_ns), "histogram",
			 histogram_of(entry->durations));
}

static json_t *details_of(const struct execprof_snapshot *snapshot)
{
	json_t *details = json_array();

	snapshot__for_each_row(entry, snapshot) {
		if (detail_index(snapshot, entry) != SIZE_MAX)
			details = append(details, detail_of(snapshot, entry));
	}
	return details;
}

/* --- Tables --- */

static void section__all_modules(struct page *page)
{
	const struct table table = table__begin(page, EXECPROF_MODULES);
	struct module_tree tree;

	table.grid->has_long_names = true;
	table.grid->incomplete |= !module_tree__build(
		&tree, page->snapshot, &(struct module_choice){ .longest = SIZE_MAX });
	for (struct module_node *node = tree.first; node; node = module_node__next(node))
		node->grid_row = table__add_row(
			&table, node->parent ? node->parent->grid_row : GRID_NO_PARENT,
			node->entry);
	free(tree.nodes);
}

/* Where two give a grid of the same title, the later takes the place of the earlier. */
static section_fn *const sections[] = {
	section__overview,   section__all_modules, section__functions,
	section__slowest,    section__processes,   section__by_process,
	section__stragglers, section__tree,	   section__threads,
};

static json_t *column_of(const struct grid *grid, size_t index)
{
	static const char *const kinds[] = {
		[AS_NUMBER] = "number", [AS_TEXT] = "text", [AS_PICTURE] = "bar"
	};
	const struct grid_column *column = &grid->columns.items[index];
	json_t *texts = json_array(), *keys = json_array();

	for (size_t row = 0; row < grid->rows.count; row++) {
		const struct cell *cell = grid__at(grid, row, index);

		texts = append(texts, json_string(cell->text ?: ""));
		if (column->kind != AS_TEXT)
			keys = append(keys, json_real(isfinite(cell->value) ? cell->value : 0));
	}
	return json_pack("{ss ss so so}", "title", column->title, "kind", kinds[column->kind],
			 "texts", texts, "keys", keys);
}

/* A bar has no title, and draws the column before it. Other pictures are for the view alone. */
static bool is_shown(const struct grid_column *column, size_t index)
{
	if (column->kind == AS_PICTURE)
		return index && !column->title[0] && column[-1].width;
	return column->width;
}

static json_t *table_of(const struct execprof_snapshot *snapshot, const struct grid *grid)
{
	static const char *const tone_names[] = { [TONE_PLAIN] = "",
						  [TONE_TITLE] = "",
						  [TONE_INEXACT] = "marked",
						  [TONE_ALARM] = "alarm" };
	json_t *parents = json_array(), *tones = json_array(), *rows = json_array();
	json_t *columns = json_array();

	array__for_each(row, &grid->rows) {
		parents = append(parents, index_or_none(row->parent));
		tones = append(tones, json_string(tone_names[row->tone]));
		rows = append(rows, index_or_none(detail_index(snapshot, row->subject)));
	}
	for (size_t i = 0; i < grid->columns.count; i++) {
		if (is_shown(&grid->columns.items[i], i))
			columns = append(columns, column_of(grid, i));
	}
	return json_pack("{ss ss? ss? sb so so so so}", "title", grid->title, "order", grid->order,
			 "more", grid->left_out ? grid__more(grid).text : NULL, "ranks",
			 grid->has_long_names, "parents", parents, "tones", tones, "rows", rows,
			 "columns", columns);
}

static json_t *tables_of(const struct execprof_snapshot *snapshot, enum execprof_unit unit)
{
	json_t *by_title = json_object(), *tables = json_array(), *table;
	const char *title;
	struct page page;
	bool ok;

	page__init(&page, snapshot, unit, NULL, SIZE_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		sections[i](&page);
	ok = page__finish(&page);
	array__for_each(grid, &page.grids)
		ok &= !json_object_set_new(by_title, (*grid)->title, table_of(snapshot, *grid));
	page__free(&page);
	json_object_foreach(by_title, title, table) tables = append(tables, json_incref(table));
	json_decref(by_title);
	return ok ? tables : append(tables, NULL);
}

/* --- Flame graphs --- */

static const char *kind_of(const struct flame_frame *frame)
{
	if (frame->sample)
		return "sampled";
	return frame->entry ? schema_tables[frame->entry->table] : "";
}

static json_t *flame_of(const struct execprof_snapshot *snapshot)
{
	json_t *names = json_array(), *parents = json_array(), *times = json_array();
	json_t *calls = json_array(), *kinds = json_array(), *marks = json_array();
	json_t *places = json_array(), *estimates = json_array();
	struct flame flame;

	if (!flame__build(&flame, snapshot))
		names = append(names, NULL);
	array__for_each(frame, &flame.frames) {
		const struct stack_frame *sample = frame->sample;

		names = append(names, json_string(frame->name));
		parents = append(parents, index_or_none(frame->parent));
		times = append(times, number(frame->ns));
		calls = append(calls, number(frame->calls));
		kinds = append(kinds, json_string(kind_of(frame)));
		estimates = append(estimates, json_boolean(frame->is_estimate));
		marks = append(marks, json_string(flame_frame__mark(frame) ?: ""));
		places =
			append(places, sample ? place(sample->module, sample->line) : place("", 0));
	}
	array__free(&flame.frames);
	return json_pack("{so so so so so so so so}", "names", names, "parents", parents, "ns",
			 times, "calls", calls, "kinds", kinds, "marks", marks, "places", places,
			 "estimates", estimates);
}

json_t *html_data__build(const struct execprof_snapshot *snapshot, enum execprof_unit unit)
{
	const struct unit shown = unit__of(unit, snapshot);

	return json_pack("{s{ss sf si} so so so so}", "unit", "name", shown.name, "ns", shown.ns,
			 "decimals", shown.decimals, "tables", tables_of(snapshot, unit), "flame",
			 flame_of(snapshot), "rows", details_of(snapshot), "slow",
			 slow_requests_of(snapshot));
}
