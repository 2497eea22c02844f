/* The sections on why: where a row's threads were, the slow requests' causes, and the findings. */
#include "report/page.h"

#include <math.h>

#include "base/numbers.h"
#include "base/text.h"

#define STACKED_BAR_WIDTH 32
#define LEGEND_SHARE_MIN 0.005
#define BRIEF_CAUSES 3

struct part {
	const char *name;
	const char *letter; /* which tells it from its neighbours without colour */
	uint64_t ns;
};

void section__split(struct page *page, const struct snapshot_row *entry)
{
	const struct time_split *split = &entry->split;
	const uint64_t total_ns = entry->row.total_ns;
	const struct part parts[] = {
		{ "CPU", "#", split->cpu_ns },
		{ "run queue", "q", split->runqueue_ns },
		{ "GIL", "L", split->gil_ns },
		{ "garbage collection", "g", split->gc_ns },
		{ "CUDA", "c", entry->row.cuda_wait_ns },
		{ "blocked", ".", split->blocked_ns },
	};
	char bar[STACKED_BAR_WIDTH + 1] = "", legend[CELL_MAX] = "";
	double so_far = 0;
	long drawn = 0;

	if (split->is_unknown || !total_ns)
		return;
	for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
		const double share = ratio(part->ns, total_ns);

		/* A part ends where the sum so far does, so rounding never changes the length. */
		so_far = fmin(so_far + share, 1);
		for (; drawn < lround(so_far * STACKED_BAR_WIDTH); drawn++)
			text__append(bar, sizeof(bar), "%s", part->letter);
		if (share >= LEGEND_SHARE_MIN)
			text__append(legend, sizeof(legend), "  %s %s %.0f%%", part->letter,
				     part->name, 100 * share);
	}
	page__paragraph(page, TONE_PLAIN, "[%s]%s", bar, legend);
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
