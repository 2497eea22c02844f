#include "tui/screens.h"

#include "tui/keys.h"

static void section__cuda(struct page *page)
{
	section__sites(page);
	section__groups(page);
	section__cuda_calls(page);
	section__kernels(page);
	section__memory(page);
}

static void section__why_slow(struct page *page)
{
	section__slowest(page);
	section__causes(page);
	section__findings(page);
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
	[SCREEN_SLOWEST] = { "Slowest", "Slow", section__why_slow,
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

/* A line that is neither a row nor a function shows its cells, which the terminal may have cut. */
void detail__describe(struct detail *detail, const struct grid *grid, size_t row)
{
	const struct snapshot_row *entry = grid->rows.items[row].subject;
	const struct execprof_function *function = grid->rows.items[row].function;

	if (entry) {
		*detail = (struct detail){ DETAIL_ROW, .number = entry->table };
		snprintf(detail->text, sizeof(detail->text), "%s", entry->row.name);
		snprintf(detail->scope, sizeof(detail->scope), "%s", entry->row.pipeline ?: "");
	} else if (function) {
		*detail = (struct detail){ DETAIL_FUNCTION, .number = function->line };
		snprintf(detail->text, sizeof(detail->text), "%s", function->name);
		snprintf(detail->scope, sizeof(detail->scope), "%s", function->file ?: "");
	} else {
		detail->kind = DETAIL_TEXT;
		grid__spell_out(grid, row, 0, detail->text, sizeof(detail->text));
	}
}

static void fill_function_detail(const struct detail *detail, struct page *page)
{
	array__for_each(function, &page->snapshot->functions) {
		if (function->line == detail->number && !strcmp(function->name, detail->text) &&
		    !strcmp(function->file ?: "", detail->scope)) {
			section__function(page, function);
			array__for_each(grid, &page->grids) {
				if ((*grid)->rows.count) /* so that x finds the cursor on it */
					page->focus = (*grid)->rows.items->id;
			}
			page__paragraph(page, TONE_PLAIN, "x times this function exactly.");
			return;
		}
	}
}

static void fill_row_detail(const struct detail *detail, struct page *page)
{
	const struct row_name name = { detail->text, detail->scope[0] ? detail->scope : NULL,
				       detail->number };
	const struct snapshot_row *entry =
		snapshot__find(page->snapshot, name) ?: snapshot__find(page->modules, name);

	if (entry)
		section__detail(page, entry);
}

void screen__fill(enum screen_id screen, const struct detail *detail, struct page *page)
{
	if (screen != SCREEN_DETAIL)
		screens[screen].fill(page);
	else if (detail->kind == DETAIL_ROW)
		fill_row_detail(detail, page);
	else if (detail->kind == DETAIL_FUNCTION)
		fill_function_detail(detail, page);
	else
		page__paragraph(page, TONE_PLAIN, "%s", detail->text);
	if (!page__finish(page))
		page__paragraph(page, TONE_ALARM,
				"There is not enough memory to show all of this.");
	else if (!page->grids.count)
		page__paragraph(page, TONE_PLAIN, "%s", screens[screen].if_empty);
	array__for_each(note, &page->snapshot->notes) {
		if (screen < TABS)
			page__paragraph(page, TONE_INEXACT, "%s", *note);
	}
}
