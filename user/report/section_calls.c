/*
 * The sections whose rows nest: the call tree, threads and their open calls, the slowest requests.
 */
#include "report/page.h"

#include <inttypes.h>

#include "base/numbers.h"

#define STACK_ENDS_SHOWN 6 /* outermost calls, and as many innermost */
#define BRIEF_REQUESTS 3
#define BRIEF_SHARE_MIN 0.05
#define CULPRIT_SHARE_MIN 0.25 /* of its request, spent beyond the stage's usual time */

/* --- The tree --- */

static void add_branch(const struct page *page, struct grid *grid, const struct branch *branch)
{
	const struct execprof_snapshot *snapshot = page->snapshot;
	const struct snapshot_row *entry = snapshot__find(snapshot, branch->row);
	const char *outer =
		branch->nested ? snapshot->tree.items[branch->parent].row.pipeline : NULL;
	const uint64_t ns = branch->settled ? branch->settled_ns : branch->total_ns;
	const double seen_ns = (double)ns + (double)branch->open_ns - (double)branch->earlier_ns -
			       (double)branch->suspended_ns;

	grid__row_about(grid, branch->nested ? branch->parent : GRID_NO_PARENT, branch->row, entry);
	if (page->pipelines_differ && branch->row.pipeline && branch->row.pipeline != outer)
		grid__cell(grid, 0, "%s (%s)", branch->row.name, branch->row.pipeline);
	else
		grid__text(grid, branch->row.name);
	grid__count(grid, branch->calls);
	page__time(page, grid, (double)branch->total_ns);
	page__time(page, grid, (double)branch->self_ns);
	if (branch->settled) {
		page__estimate(page, grid, (double)branch->settled_ns, true);
		page__estimate(page, grid, (double)branch->settled_self_ns, true);
	} else {
		grid__text(grid, NULL);
		grid__text(grid, NULL);
	}
	page__time_if_any(page, grid, ratio(branch->total_ns, branch->calls));
	if (snapshot->settled.estimated && !branch->settled && branch->calls)
		page__share(page, grid, -1); /* a wait is for work that has its share elsewhere */
	else
		page__share_of_total(page, grid,
				     page__share_of(page, branch->row.pipeline, seen_ns));
	page__time_if_any(page, grid, (double)branch->cuda_wait_ns);
	page__time_if_any(page, grid, (double)branch->open_ns);
	grid__coverage(grid, entry ? entry->row.coverage : "exact");
}

void section__tree(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 10 },
		{ "calls", AS_NUMBER, 6 },
		{ "total", AS_NUMBER, 8 },
		{ "self", AS_NUMBER, 7 },
		{ "settled", AS_NUMBER, 9, true },
		{ "settled_self", AS_NUMBER, 7, true },
		{ "avg", AS_NUMBER, 2 },
		{ "share", AS_NUMBER, 5 },
		{ "", AS_PICTURE, 3, true },
		{ "cuda_wait", AS_NUMBER, 4, true },
		{ "open", AS_NUMBER, 1, true },
		{ "coverage", AS_TEXT, 9, true },
		{ NULL },
	};
	struct grid *grid = page__grid(page, columns, "Call tree (%s)");

	grid->order = page->snapshot->settled.estimated ? "settled" : "total";
	array__for_each(branch, &page->snapshot->tree)
		add_branch(page, grid, branch);
}

/* --- Threads --- */

static void add_age(const struct page *page, struct grid *grid, const struct execprof_call *call)
{
	grid__cell(grid, (double)call->age_ns, "%s%s", call->older ? ">=" : "",
		   unit__format(page->unit, call->age_ns));
}

static void add_stack(const struct page *page, struct grid *grid, size_t parent,
		      const struct snapshot_thread *thread)
{
	const size_t count = thread->running.count;

	for (size_t depth = 0; depth < count; depth++) {
		const struct running_call *running = &thread->running.items[depth];

		if (depth == STACK_ENDS_SHOWN && count > 2 * STACK_ENDS_SHOWN + 1) {
			parent = grid__row(grid, parent, "more", 0);
			grid__cell(grid, 0, "%zu more", count - 2 * STACK_ENDS_SHOWN);
			depth = count - STACK_ENDS_SHOWN - 1;
			continue;
		}
		parent = grid__row_about(grid, parent, running->row,
					 snapshot__find(page->snapshot, running->row));
		grid__set_tone(grid, running->overdue ? TONE_ALARM : TONE_PLAIN);
		grid__cell(grid, 0, "%s%s", running->row.name,
			   running->overdue ? " (overdue)" : "");
		add_age(page, grid, &running->call);
		page__time_if_any(page, grid, (double)running->usual_ns);
	}
}

void section__threads(struct page *page)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 8 },		 { "running", AS_NUMBER, 7 },
		{ "usual", AS_NUMBER, 3 },	 { "calls", AS_NUMBER, 5 },
		{ "total", AS_NUMBER, 6 },	 { "busy", AS_NUMBER, 4 },
		{ "", AS_PICTURE, 1, true },	 { "cuda_wait", AS_NUMBER, 2, true },
		{ "process", AS_TEXT, 3, true }, { NULL },
	};
	const struct execprof_snapshot *snapshot = page->snapshot;
	struct grid *grid = page__grid(page, columns, "Threads (%s)");

	grid->order = "total";
	array__for_each(thread, &snapshot->threads) {
		const size_t row = grid__row(grid, GRID_NO_PARENT, "thread",
					     thread->process << 32 | thread->tid);

		grid__cell(grid, 0, "%u%s%s", thread->tid, thread->name ? " " : "",
			   thread->name ?: "");
		if (thread->running.count)
			add_age(page, grid, &thread->running.items->call);
		else
			grid__text(grid, NULL);
		grid__text(grid, NULL);
		grid__count(grid, thread->calls);
		page__time(page, grid, (double)thread->total_ns);
		page__share(page, grid, ratio(thread->total_ns, snapshot->overview.duration_ns));
		page__time_if_any(page, grid, (double)thread->cuda_wait_ns);
		if (snapshot->processes.count)
			grid__text(grid, snapshot__process_name(snapshot, thread->process));
		add_stack(page, grid, row, thread);
	}
}

/* --- The slowest requests --- */

/* Under CUDA, a request and its stages are shown by their settled times. */
#define TIME_OF(item) ((item)->settled ? (item)->settled_ns : (item)->ns)
#define USUAL_TIME_OF(item) ((item)->settled ? (item)->settled_usual_ns : (item)->usual_ns)

static void add_against_usual(const struct page *page, struct grid *grid,
			      const struct slow_request *request, uint64_t ns, uint64_t usual_ns)
{
	page__estimate(page, grid, (double)ns, request->settled);
	if (request->usual_ns) {
		page__estimate(page, grid, (double)usual_ns, request->settled);
		page__time_change(page, grid, (double)ns - (double)usual_ns);
	} else {
		grid__text(grid, NULL);
		grid__text(grid, NULL);
	}
}

/* The modules below a root are no stages, so their time is part of the root's own. */
static const char *name_of_stage(const struct slow_request *request, const struct slow_stage *stage)
{
	if (!row_name__equals(stage->row, request->row))
		return stage->row.name;
	return request->row.table == EXECPROF_MODULES ? "(itself and its modules)" : "(itself)";
}

static void add_stage(const struct page *page, struct grid *grid, size_t parent,
		      const struct slow_request *request, const struct slow_stage *stage)
{
	const uint64_t ns = TIME_OF(stage), usual_ns = USUAL_TIME_OF(stage);
	const bool culprit = request->usual_ns &&
			     ratio(since(usual_ns, ns), TIME_OF(request)) >= CULPRIT_SHARE_MIN;

	grid__row_about(grid, parent, stage->row, snapshot__find(page->snapshot, stage->row));
	grid__set_tone(grid, culprit ? TONE_ALARM : TONE_PLAIN);
	grid__text(grid, name_of_stage(request, stage));
	grid__count(grid, stage->calls);
	add_against_usual(page, grid, request, ns, usual_ns);
	page__estimated_share(page, grid, ratio(ns, TIME_OF(request)), request->settled);
	page__time_if_any(page, grid, (double)stage->cuda_wait_ns);
	grid__coverage(grid, stage->coverage);
}

static void add_slowest(struct page *page, size_t count, double share_min)
{
	static const struct grid_column columns[] = {
		{ "name", AS_TEXT, 11 },
		{ "calls", AS_NUMBER, 6 },
		{ "time", AS_NUMBER, 10 },
		{ "usual", AS_NUMBER, 7, true },
		{ "extra", AS_NUMBER, 8, true },
		{ "share", AS_NUMBER, 4 },
		{ "", AS_PICTURE, 3, true },
		{ "cuda_wait", AS_NUMBER, 5, true },
		{ "coverage", AS_TEXT, 9, true },
		{ "thread", AS_NUMBER, 1 },
		{ "size", AS_NUMBER, 6, true },
		{ "like size", AS_NUMBER, 4, true },
		{ "cause", AS_TEXT, 9, true },
		{ "process", AS_TEXT, 2, true },
		{ NULL },
	};
	const struct execprof_snapshot *snapshot = page->snapshot;
	struct grid *grid = page__grid(page, columns,
				       snapshot->interval ? "Slowest since the start (%s)"
							  : "Slowest calls (%s)");

	grid->order = "time";
	for (size_t i = 0; i < count && i < snapshot->slowest.count; i++) {
		const struct slow_request *request = &snapshot->slowest.items[i];
		const size_t row = grid__row(grid, GRID_NO_PARENT, "request",
					     request->begin_ns + request->process);
		const char *pipeline = page->pipelines_differ ? request->row.pipeline : NULL;

		grid__cell(grid, 0, "at %.1f s: %s", (double)request->begin_ns / 1e9,
			   pipeline ?: request->row.name);
		grid__count(grid, 1);
		add_against_usual(page, grid, request, TIME_OF(request), USUAL_TIME_OF(request));
		page__share(page, grid, -1);
		page__time_if_any(page, grid, (double)request->cuda_wait_ns);
		grid__text(grid, NULL);
		grid__count(grid, request->tid);
		grid__cell(grid, (double)request->size, "%s", request->shape ?: "");
		page__time_if_any(page, grid, (double)request->like_size_ns);
		grid__text(grid, request->cause);
		if (snapshot->processes.count)
			grid__text(grid, snapshot__process_name(snapshot, request->process));
		array__for_each(stage, &request->stages) {
			if (ratio(TIME_OF(stage), TIME_OF(request)) >= share_min)
				add_stage(page, grid, row, request, stage);
		}
	}
}

void section__slowest(struct page *page)
{
	add_slowest(page, SNAPSHOT_SLOWEST_MAX, 0);
}

void section__slowest_in_brief(struct page *page)
{
	const struct execprof_snapshot *snapshot = page->snapshot;

	if ((page->has_pipelines || snapshot->tables[EXECPROF_MODULES].count) &&
	    !snapshot->interval && snapshot->requests > BRIEF_REQUESTS)
		add_slowest(page, BRIEF_REQUESTS, BRIEF_SHARE_MIN);
}
