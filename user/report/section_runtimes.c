/* The sections on ExecuTorch's programs, Halide's heaps and Halide's own profile. */
#include "report/page.h"

#include "base/numbers.h"

static void section__programs(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "file", AS_TEXT, 1 },
		{ "bytes", AS_NUMBER, 0 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Programs");

	array__for_each(program, &page->snapshot->programs) {
		if (!page__has_room(page, grid))
			continue;
		grid__row(grid, GRID_NO_PARENT, program->file, 0);
		grid__text(grid, program->file);
		grid__count(grid, program->bytes);
	}
}

static void add_peak(struct grid *grid, uint64_t bytes, bool is_unknown)
{
	if (is_unknown)
		grid__cell(grid, 0, "?");
	else
		grid__count(grid, bytes);
}

static void add_heap(const struct page *page, struct grid *grid, const struct snapshot_heap *heap,
		     const struct snapshot_row *entry)
{
	grid__row_about(grid, GRID_NO_PARENT, heap->row, entry);
	if (heap->is_partial)
		grid__set_tone(grid, TONE_INEXACT);
	grid__text(grid, heap->row.name);
	grid__count(grid, entry->row.calls);
	page__time(page, grid, (double)entry->row.total_ns);
	grid__count(grid, heap->allocations);
	grid__count(grid, heap->bytes);
	add_peak(grid, heap->peak_bytes, heap->peak_is_unknown);
	page__pipeline(page, grid, heap->row.pipeline);
	grid__coverage(grid, heap->is_partial ? "partial" : entry->row.coverage);
}

static void section__heaps(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 7 },
		{ "runs", AS_NUMBER, 2 },
		{ "total", AS_NUMBER, 1 },
		{ "allocations", AS_NUMBER, 4 },
		{ "allocated", AS_NUMBER, 3 },
		{ "peak_heap", AS_NUMBER, 5 },
		{ "pipeline", AS_TEXT, 0, true },
		{ "coverage", AS_TEXT, 6, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Halide pipelines (%s, bytes)");

	array__for_each(heap, &page->snapshot->heaps) {
		const struct snapshot_row *entry = snapshot__find(page->snapshot, heap->row);

		if (entry && page__has_room(page, grid))
			add_heap(page, grid, heap, entry);
	}
}

/* Each pipeline comes before its Funcs. A Func with neither time nor memory is left out. */
static void section__funcs(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 9 },
		{ "runs", AS_NUMBER, 4 },
		{ "total", AS_NUMBER, 8 },
		{ "avg", AS_NUMBER, 6 },
		{ "share", AS_NUMBER, 5 },
		{ "", AS_PICTURE, 0, true },
		{ "num_allocs", AS_NUMBER, 3 },
		{ "memory_peak", AS_NUMBER, 7 },
		{ "memory_total", AS_NUMBER, 2 },
		{ "stack_peak", AS_NUMBER, 1 },
		{ "threads", AS_NUMBER, 1, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Halide's own profile (%s, bytes)");
	const struct snapshot_func *whole = NULL;
	size_t parent = GRID_NO_PARENT;

	array__for_each(func, &page->snapshot->funcs) {
		const double threads = ratio(func->threads_sum, func->threads_samples);

		if (!func->name) {
			whole = func;
			parent = grid__row(grid, GRID_NO_PARENT, func->pipeline, 0);
		} else if (whole && (func->time_ns || func->num_allocs || func->stack_peak ||
				     func->lacks_stack_peak)) {
			grid__row(grid, parent, func->name, 0);
		} else {
			continue;
		}
		grid__text(grid, func->name ?: func->pipeline);
		grid__count(grid, func->runs);
		page__time(page, grid, (double)func->time_ns);
		page__time(page, grid, ratio(func->time_ns, func->runs));
		page__share(page, grid, ratio(func->time_ns, whole->time_ns));
		grid__count(grid, func->num_allocs);
		add_peak(grid, func->memory_peak, func->lacks_memory_peak);
		grid__count(grid, func->memory_total);
		add_peak(grid, func->stack_peak, func->lacks_stack_peak);
		if (func->threads_samples)
			grid__cell(grid, threads, "%.2f", threads);
		else
			grid__text(grid, NULL);
	}
}

void section__runtimes(struct page *page)
{
	section__programs(page);
	section__heaps(page);
	section__funcs(page);
}
