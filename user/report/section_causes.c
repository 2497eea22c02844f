/* The sections on why: where a row's threads were, the slow requests' causes, and the findings. */
#include "report/page.h"

#include <math.h>

#include "base/numbers.h"
#include "base/text.h"

#define STACKED_BAR_WIDTH 60
#define BRIEF_CAUSES 3

struct part {
	const char *name;
	const char *letter; /* which tells it from its neighbours without colour */
	uint64_t ns;
};

/* Each part ends where the sum so far does, so that rounding never changes the bar's length. */
static void add_stacked_bar(struct page *page, const struct part *parts, size_t count,
			    uint64_t total_ns)
{
	char bar[STACKED_BAR_WIDTH + 1] = "";
	double so_far = 0;
	long drawn = 0;

	for (size_t i = 0; i < count; i++) {
		so_far += ratio(parts[i].ns, total_ns);
		for (; drawn < lround(fmin(so_far, 1) * STACKED_BAR_WIDTH); drawn++)
			text__append(bar, sizeof(bar), "%s", parts[i].letter);
	}
	page__paragraph(page, TONE_PLAIN, "[%s]", bar);
}

void section__split(struct page *page, const struct snapshot_row *entry)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 3 },
		{ "total", AS_NUMBER, 1 },
		{ "share", AS_NUMBER, 2 },
		{ NULL },
	};
	const struct time_split *split = &entry->split;
	const uint64_t total_ns = entry->row.total_ns;
	const struct part parts[] = {
		{ "on a CPU", "#", split->cpu_ns },
		{ "waiting for a CPU", "q", split->runqueue_ns },
		{ "waiting for the GIL", "L", split->gil_ns },
		{ "collecting garbage", "g", split->gc_ns },
		{ "waiting for CUDA", "c", entry->row.cuda_wait_ns },
		{ "blocked otherwise", ".", split->blocked_ns },
	};
	struct grid *grid;

	if (split->is_unknown || !total_ns)
		return;
	grid = page__grid(page, columns, "Where its thread was (%s)");
	for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
		const double share = ratio(part->ns, total_ns);

		if (!part->ns)
			continue;
		grid__row(grid, GRID_NO_PARENT, part->name, 0);
		grid__cell(grid, 0, "%s %s", part->letter, part->name);
		page__time(page, grid, (double)part->ns);
		grid__cell(grid, share, "%.1f%%", 100 * share);
	}
	add_stacked_bar(page, parts, ARRAY_SIZE(parts), total_ns);
}

static void add_causes(struct page *page, size_t count)
{
	array__for_each(request, &page->snapshot->slowest) {
		if (!request->explanation || !count)
			continue;
		count--;
		page__paragraph(page, TONE_PLAIN, "Slow at %.1f s, %s %s: %s",
				(double)request->begin_ns / NS_PER_S,
				unit__format(page->unit, request->ns), unit__name(page->unit),
				request->explanation);
	}
}

void section__causes(struct page *page)
{
	add_causes(page, SNAPSHOT_SLOWEST_MAX);
}

void section__causes_in_brief(struct page *page)
{
	if (!page->snapshot->interval)
		add_causes(page, BRIEF_CAUSES);
}

void section__findings(struct page *page)
{
	array__for_each(finding, &page->snapshot->findings)
		page__paragraph(page, TONE_ALARM, "Finding: %s", finding->text);
}
