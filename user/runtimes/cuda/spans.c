/* The part of runtimes/cuda/gpu.h that marks the entries and exits of rows. */
#include "runtimes/cuda/gpu.h"

#include <sys/param.h>

#include "base/clock.h"

static struct finish finish_at(const struct gpu *gpu, uint32_t tid, uint64_t now_ns)
{
	return (struct finish){
		.time_ns = now_ns,
		.low_ns = now_ns,
		.high_ns = gpu__is_idle(gpu) ? MAX(now_ns, gpu->done_ns) : FINISH_UNBOUNDED,
		.likely_low_ns = now_ns,
		.likely_high_ns =
			gpu__is_likely_idle(gpu) ? MAX(now_ns, gpu->done_ns) : FINISH_UNBOUNDED,
		.before_any_work = !gpu->weight,
		.guess_ns = now_ns,
		.tid = tid,
		.operations = gpu->streams.all.last,
		.weight = gpu->weight,
		.crowded = gpu->streams.all.calls || gpu->active_ns > now_ns ||
			   gpu->blind_until_ns >= now_ns,
	};
}

static bool is_exact_at(const struct gpu *gpu, uint64_t now_ns)
{
	return gpu__is_idle(gpu) && gpu->done_ns <= now_ns;
}

static struct mark *add_mark(struct gpu *gpu, const struct finish *finish)
{
	struct mark *mark = timeline__add(&gpu->timeline, finish);

	gpu->out_of_memory |= !mark;
	return mark;
}

struct gpu_entry gpu__enter(struct gpu *gpu, uint32_t tid, uint64_t now_ns)
{
	struct finish finish;

	if (is_exact_at(gpu, now_ns))
		return (struct gpu_entry){ NULL, gpu->weight };
	finish = finish_at(gpu, tid, now_ns);
	return (struct gpu_entry){ add_mark(gpu, &finish), gpu->weight };
}

void gpu__forget(struct gpu *gpu, struct gpu_entry entry)
{
	timeline__drop(&gpu->timeline, entry.mark);
}

/* It seemed idle then. That may have turned out since to have been a time when we were blind. */
static struct finish finish_when_idle(const struct gpu *gpu, const struct gpu_visit *visit)
{
	const uint64_t ns = visit->begin_ns;
	const bool blind = ns >= gpu->blind_from_ns && ns < gpu->blind_until_ns;
	const uint64_t high_ns = blind ? FINISH_UNBOUNDED - 1 : ns; /* and none will come */

	return (struct finish){
		.time_ns = ns,
		.low_ns = ns,
		.high_ns = high_ns,
		.likely_low_ns = ns,
		.likely_high_ns = high_ns,
		.guess_ns = ns,
		.tid = visit->tid,
		.weight = visit->entry.weight,
		.crowded = true,
	};
}

void gpu__settle(struct gpu *gpu, const struct gpu_visit *visit, struct settled *row)
{
	struct mark *entry = visit->entry.mark, *exit;
	struct finish begin, end;

	row->ended_ns = visit->end_ns;
	if (!entry && is_exact_at(gpu, visit->end_ns) && visit->begin_ns >= gpu->blind_until_ns) {
		settled__add_exact(row, since(visit->begin_ns, visit->end_ns),
				   gpu->weight - visit->entry.weight, visit->calls);
		return;
	}
	begin = entry ? entry->finish : finish_when_idle(gpu, visit);
	end = finish_at(gpu, visit->tid, visit->end_ns);
	/* A process that has CUDA loaded need never use it, and then no sync would ever come. */
	if (!gpu->used && finish__is_quiet(&begin, &end)) {
		settled_sums__add(&row->sums, &begin, &end, visit->calls);
		gpu__forget(gpu, visit->entry);
		return;
	}
	entry = entry ?: add_mark(gpu, &begin);
	exit = entry ? add_mark(gpu, &end) : NULL;
	if (exit)
		timeline__pair(&gpu->timeline, entry, exit, row, visit->calls);
	else
		timeline__drop(&gpu->timeline, entry);
}
