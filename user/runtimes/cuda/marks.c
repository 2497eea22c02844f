#include "runtimes/cuda/marks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

/* The driver's queue holds about 1,024 operations. That is undocumented, and can be changed. */
static const uint64_t depths[QUEUE_DEPTHS] = { 512, 1024, 2048 };

static void unlink_mark(struct timeline *timeline, struct mark *mark)
{
	if (!mark->waiting)
		return;
	for (int depth = 0; depth < QUEUE_DEPTHS; depth++) {
		if (timeline->queued[depth] == mark)
			timeline->queued[depth] = TAILQ_NEXT(mark, link);
	}
	if (timeline->unestimated == mark)
		timeline->unestimated = TAILQ_NEXT(mark, link);
	TAILQ_REMOVE(&timeline->marks, mark, link);
	timeline->count--;
	mark->waiting = false;
}

void timeline__drop(struct timeline *timeline, struct mark *entry)
{
	if (entry)
		unlink_mark(timeline, entry);
	free(entry);
}

/* It has learnt all that it will. */
static void retire(struct timeline *timeline, struct mark *mark)
{
	unlink_mark(timeline, mark);
	if (!mark->row)
		return;
	settled_sums__add(&mark->row->sums, &mark->entry->finish, &mark->finish, mark->calls);
	mark->row->pending--;
	timeline__drop(timeline, mark->entry);
	free(mark);
}

struct mark *timeline__add(struct timeline *timeline, const struct finish *finish)
{
	struct mark *mark = malloc(sizeof(*mark));

	if (!mark)
		return NULL;
	*mark = (struct mark){ *finish, .waiting = finish->high_ns == FINISH_UNBOUNDED };
	if (!mark->waiting)
		return mark;
	if (timeline->count == TIMELINE_MARKS_MAX)
		retire(timeline, TAILQ_FIRST(&timeline->marks));
	if (!timeline->count++)
		TAILQ_INIT(&timeline->marks);
	TAILQ_INSERT_TAIL(&timeline->marks, mark, link);
	timeline->unestimated = timeline->unestimated ?: mark;
	for (int depth = 0; depth < QUEUE_DEPTHS; depth++)
		timeline->queued[depth] = timeline->queued[depth] ?: mark;
	return mark;
}

void timeline__pair(struct timeline *timeline, struct mark *entry, struct mark *exit,
		    struct settled *row, uint64_t calls)
{
	exit->entry = entry;
	exit->row = row;
	exit->calls = calls;
	row->pending++;
	if (!exit->waiting)
		retire(timeline, exit);
}

void timeline__raise(struct timeline *timeline, const struct evidence *evidence)
{
	struct mark *mark = timeline->count ? TAILQ_LAST(&timeline->marks, marks) : NULL;

	for (; mark && mark->finish.operations >= evidence->operation;
	     mark = TAILQ_PREV(mark, marks, link)) {
		struct finish *finish = &mark->finish;

		if (finish->tid != evidence->tid || finish->time_ns <= evidence->since_ns)
			continue;
		finish->likely_low_ns = MAX(finish->likely_low_ns, evidence->until_ns);
		finish->likely_high_ns = MAX(finish->likely_high_ns, evidence->until_ns);
		if (!evidence->likely)
			finish->low_ns = MAX(finish->low_ns, evidence->until_ns);
	}
}

static uint64_t share_out(const struct stretch *stretch, uint64_t weight)
{
	const double part = (double)since(stretch->begin_weight, weight) /
			    (double)MAX(stretch->end_weight - stretch->begin_weight, 1);

	return stretch->begin_ns +
	       (uint64_t)(part * (double)since(stretch->begin_ns, stretch->end_ns));
}

void timeline__estimate(struct timeline *timeline, uint64_t operation, uint64_t done_ns,
			const struct stretch *stretch)
{
	struct mark *mark = timeline->unestimated;

	for (; mark && mark->finish.operations <= operation; mark = TAILQ_NEXT(mark, link)) {
		struct finish *finish = &mark->finish;

		finish->likely_high_ns =
			MAX(finish->likely_low_ns, MIN(finish->likely_high_ns, done_ns));
		if (finish->guess_ns == finish->time_ns)
			finish->guess_ns = share_out(stretch, finish->weight);
		finish->guess_ns =
			MIN(MAX(finish->guess_ns, finish->likely_low_ns), finish->likely_high_ns);
	}
	timeline->unestimated = mark;
}

void timeline__forget_estimates(struct timeline *timeline)
{
	struct mark *mark;

	TAILQ_FOREACH(mark, &timeline->marks, link)
		mark->finish.likely_high_ns = FINISH_UNBOUNDED;
	timeline->unestimated = TAILQ_FIRST(&timeline->marks);
}

void timeline__bound(struct timeline *timeline, uint64_t operation, uint64_t done_ns)
{
	struct mark *mark = timeline->count ? TAILQ_FIRST(&timeline->marks) : NULL, *next;

	for (; mark && mark->finish.operations <= operation; mark = next) {
		next = TAILQ_NEXT(mark, link);
		mark->finish.high_ns = MAX(mark->finish.likely_low_ns, done_ns);
		retire(timeline, mark);
	}
}

void timeline__advance_queue(struct timeline *timeline, uint64_t operation, uint64_t room_ns)
{
	for (int depth = 0; depth < QUEUE_DEPTHS; depth++) {
		struct mark *mark = timeline->queued[depth];

		for (; mark && mark->finish.operations + depths[depth] <= operation;
		     mark = TAILQ_NEXT(mark, link)) {
			struct finish *finish = &mark->finish;

			finish->queued_ns[depth] = room_ns ? MAX(room_ns, finish->time_ns) : 0;
			if (room_ns && depth == USUAL_DEPTH)
				finish->guess_ns = finish->queued_ns[depth];
		}
		timeline->queued[depth] = mark;
	}
}

void timeline__preview(const struct timeline *timeline)
{
	const struct mark *mark;

	TAILQ_FOREACH(mark, &timeline->marks, link) {
		if (mark->row)
			mark->row->preview = mark->row->sums;
	}
	TAILQ_FOREACH(mark, &timeline->marks, link) {
		if (mark->row)
			settled_sums__add(&mark->row->preview, &mark->entry->finish, &mark->finish,
					  mark->calls);
	}
}

void timeline__give_up(struct timeline *timeline)
{
	for (struct mark *mark = TAILQ_FIRST(&timeline->marks), *next; mark; mark = next) {
		next = TAILQ_NEXT(mark, link);
		if (mark->row)
			retire(timeline, mark);
	}
}

void timeline__free(struct timeline *timeline)
{
	timeline__bound(timeline, UINT64_MAX, FINISH_UNBOUNDED);
}
