/* The section on generating: tokens, and how long users waited for them. */
#include "report/page.h"

static void add_tokens(struct grid *grid, uint64_t tokens, bool is_unknown)
{
	if (is_unknown)
		grid__text(grid, "?");
	else
		grid__count(grid, tokens);
}

void section__generation(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 9 },		{ "requests", AS_NUMBER, 3 },
		{ "prompt", AS_NUMBER, 4 },	{ "output", AS_NUMBER, 5 },
		{ "tokens/s", AS_NUMBER, 8 },	{ "first ~p50", AS_NUMBER, 7 },
		{ "first ~p99", AS_NUMBER, 2 }, { "next ~p50", AS_NUMBER, 6 },
		{ "next ~p99", AS_NUMBER, 1 },	{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Tokens, and the wait for each (%s)");

	array__for_each(each, &page->snapshot->generation) {
		if (!page__has_room(page, grid))
			continue;
		grid__row(grid, GRID_NO_PARENT, each->pipeline, 0);
		grid__text(grid, each->pipeline);
		grid__count(grid, each->requests);
		add_tokens(grid, each->prompt_tokens, each->lacks_prompt_tokens);
		add_tokens(grid, each->output_tokens, each->lacks_output_tokens);
		if (each->tokens_per_second < 0)
			grid__text(grid, NULL);
		else
			grid__cell(grid, each->tokens_per_second, "%.1f", each->tokens_per_second);
		page__time_if_any(page, grid, (double)each->first_token.p50_ns);
		page__time_if_any(page, grid, (double)each->first_token.p99_ns);
		page__time_if_any(page, grid, (double)each->between_tokens.p50_ns);
		page__time_if_any(page, grid, (double)each->between_tokens.p99_ns);
	}
}
