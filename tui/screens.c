/* What is on each screen. */
#include "tui/screen.h"
#include "tui/state.h"

#define ROWS_MAX 200 /* without calls, and in CUDA's lists; a filter reaches the rest */

static void section__cuda(struct page *page)
{
	section__sites(page);
	section__groups(page);
	section__cuda_calls(page);
	section__memory(page);
}

static void section__workers(struct page *page)
{
	section__processes(page);
	section__stragglers(page);
	section__threads(page);
}

static void section__help(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 2 },
		{ "", AS_TEXT, 1 },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Keys");

	for (const struct binding *binding = bindings; binding->act; binding++) {
		grid__row(grid, GRID_NO_PARENT, binding->spelling, 0);
		grid__text(grid, binding->spelling);
		grid__text(grid, binding->help);
	}
	page__paragraph(
		page, TONE_PLAIN,
		"~ marks a number that is not exact. recent is the time of a row's latest calls, the newest on the right. A call is overdue once it has run four times longer than usual.");
}

static const struct {
	const char *title;
	const char *short_title;
	section_fn *fill;
	const char *if_empty;
} screens[SCREENS] = {
	[SCREEN_OVERVIEW] = { "All", "All", section__overview, "Nothing has run yet." },
	[SCREEN_COMPONENTS] = { "Components", "Comp", section__components,
				"No pipeline has been found." },
	[SCREEN_METHODS] = { "Methods", "Meth", section__methods, "No method is traced." },
	[SCREEN_TREE] = { "Tree", "Tree", section__tree, "No call has been seen." },
	[SCREEN_CUDA] = { "CUDA", "CUDA", section__cuda, "CUDA has not been called." },
	[SCREEN_THREADS] = { "Threads", "Thr", section__workers,
			     "No thread has made a traced call." },
	[SCREEN_SLOWEST] = { "Slowest", "Slow", section__slowest,
			     "No call has both begun and ended." },
	[SCREEN_MODULES] = { "Modules", "Mod", section__modules,
			     "No torch.nn.Module has been called." },
	[SCREEN_FUNCTIONS] = { "Functions", "Func", section__functions,
			       "No sample has found Python running." },
	[SCREEN_DETAIL] = { "Detail", NULL, NULL, "This row is no longer shown." },
	[SCREEN_HELP] = { "Help", NULL, section__help },
};

const char *screen__title(enum screen_id screen)
{
	return screens[screen].title;
}

const char *screen__short_title(enum screen_id screen)
{
	return screens[screen].short_title;
}

static void fill_detail(struct view *view)
{
	const char *pipeline = view->detail.pipeline;
	const struct row_name name = { view->detail.text, *pipeline ? pipeline : NULL,
				       view->detail.table };
	const struct snapshot_row *entry =
		snapshot__find(view->snapshot, name) ?: snapshot__find(view->page.modules, name);

	if (!view->detail.is_row)
		page__paragraph(&view->page, TONE_PLAIN, "%s", view->detail.text);
	else if (entry)
		section__detail(&view->page, entry);
}

void screens__fill(struct view *view)
{
	const enum screen_id screen = view__screen(view);
	struct page *page = &view->page;

	page__free(page);
	page__init(page, view->snapshot, view->unit, &screen__glyphs()->pictures,
		   view->filter[0] ? SIZE_MAX : ROWS_MAX);
	if (view->filter[0] && screen < TABS)
		page->filter = view->filter;
	if (view->grouped && !view->groups)
		view->groups = snapshot__group_siblings(view->snapshot);
	if (view->grouped && view->groups)
		page->modules = view->groups;
	if (screen == SCREEN_DETAIL)
		fill_detail(view);
	else
		screens[screen].fill(page);
	if (!page__finish(page))
		page__paragraph(page, TONE_ALARM,
				"There is not enough memory to show all of this.");
	else if (!page->grids.count)
		page__paragraph(page, TONE_PLAIN, "%s", screens[screen].if_empty);
	array__for_each(note, &view->snapshot->notes) {
		if (screen < TABS)
			page__paragraph(page, TONE_INEXACT, "%s", *note);
	}
}
