#include "runtimes/cuda/marks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

#define MARKS_MAX 32768

static void unlist(struct marks *marks, struct mark *mark)
{
	if (!mark->listed)
		return;
	if (marks->unestimated == mark)
		marks->unestimated = TAILQ_NEXT(mark, link);
	TAILQ_REMOVE(&marks->list, mark, link);
	marks->count--;
	mark->listed = false;
}

void marks__drop(struct marks *marks, struct mark *entry)
{
	if (entry)
		unlist(marks, entry);
	free(entry);
}

/* The mark has learnt all that it will. */
static void retire(struct marks *marks, struct mark *mark)
{
	unlist(marks, mark);
	if (!mark->row)
		return;
	settled_bounds__add(&mark->row->bounds, &mark->entry->finish, &mark->finish, mark->calls);
	mark->row->pending--;
	marks__drop(marks, mark->entry);
	free(mark);
}

struct mark *marks__add(struct marks *marks, const struct finish *finish, bool idle)
{
	struct mark *mark = malloc(sizeof(*mark));

	if (!mark)
		return NULL;
	*mark = (struct mark){ *finish, .listed = finish->high_ns == FINISH_UNBOUNDED };
	mark->estimated = idle || !mark->listed;
	if (!mark->listed)
		return mark;
	if (marks->count == MARKS_MAX)
		retire(marks, TAILQ_FIRST(&marks->list));
	if (!marks->count++)
		TAILQ_INIT(&marks->list);
	TAILQ_INSERT_TAIL(&marks->list, mark, link);
	if (!mark->estimated && !marks->unestimated)
		marks->unestimated = mark;
	return mark;
}

bool marks__are_full(const struct marks *marks)
{
	return marks->count >= MARKS_MAX - 1 && !TAILQ_FIRST(&marks->list)->estimated;
}

static void add_estimate(const struct mark *exit, struct breakdown *breakdown)
{
	const struct mark *entry = exit->entry;
	struct settled_estimate *sum = &exit->row->estimate;
	struct estimate shift = exit->lag;

	if (!entry->estimated)
		return;
	estimate__add(&shift, &entry->lag, -1);
	estimate__add(&sum->time, &shift, 1);
	sum->time.ns += (double)since(entry->finish.time_ns, exit->finish.time_ns);
	sum->calls += exit->calls;
	if (entry->finish.behind_unseen)
		sum->doubt_ns += MAX(shift.ns, -shift.ns);
	breakdown__add(breakdown, &exit->place, &shift);
}

void marks__pair(struct marks *marks, struct mark *exit, struct breakdown *breakdown)
{
	exit->row->pending++;
	if (exit->estimated)
		add_estimate(exit, breakdown);
	if (!exit->listed)
		retire(marks, exit);
}

void marks__raise(struct marks *marks, const struct evidence *evidence)
{
	struct mark *mark = marks->count ? TAILQ_LAST(&marks->list, mark_list) : NULL;

	for (; mark && mark->finish.operations >= evidence->operation;
	     mark = TAILQ_PREV(mark, mark_list, link)) {
		struct finish *finish = &mark->finish;

		if (finish->tid == evidence->tid && finish->time_ns > evidence->since_ns)
			finish->low_ns = MAX(finish->low_ns, evidence->until_ns);
	}
}

void marks__estimate(struct marks *marks, const struct estimator *estimator,
		     struct breakdown *breakdown)
{
	struct mark *mark = marks->unestimated;

	for (; mark && mark->finish.operations <= estimator->solved;
	     mark = TAILQ_NEXT(mark, link)) {
		const struct finish *finish = &mark->finish;
		struct scenarios lags;

		estimator__lag(estimator, finish->operations, finish->time_ns, &lags);
		for (int i = 0; i < SCENARIOS; i++)
			lags.ns[i] = MAX(lags.ns[i], (double)(finish->low_ns - finish->time_ns));
		mark->lag = estimate__around(&lags, scenarios__median(&lags));
		mark->estimated = true;
		if (mark->row)
			add_estimate(mark, breakdown);
	}
	marks->unestimated = mark;
}

void marks__bound(struct marks *marks, uint64_t operation, uint64_t done_ns)
{
	struct mark *mark = marks->count ? TAILQ_FIRST(&marks->list) : NULL, *next;

	for (; mark && mark->finish.operations <= operation; mark = next) {
		next = TAILQ_NEXT(mark, link);
		mark->finish.high_ns = MAX(mark->finish.low_ns, done_ns);
		retire(marks, mark);
	}
}

void marks__preview(const struct marks *marks)
{
	const struct mark *mark;

	TAILQ_FOREACH(mark, &marks->list, link) {
		if (mark->row)
			mark->row->preview = mark->row->bounds;
	}
	TAILQ_FOREACH(mark, &marks->list, link) {
		if (mark->row)
			settled_bounds__add(&mark->row->preview, &mark->entry->finish,
					    &mark->finish, mark->calls);
	}
}

void marks__give_up(struct marks *marks)
{
	for (struct mark *mark = TAILQ_FIRST(&marks->list), *next; mark; mark = next) {
		next = TAILQ_NEXT(mark, link);
		if (mark->row)
			retire(marks, mark);
	}
}

/* The rows may be gone. An entry is freed with its exit, or by its span. */
void marks__free(struct marks *marks)
{
	for (struct mark *mark = TAILQ_FIRST(&marks->list), *next; mark; mark = next) {
		next = TAILQ_NEXT(mark, link);
		unlist(marks, mark);
		if (mark->row) {
			marks__drop(marks, mark->entry);
			free(mark);
		}
	}
}
