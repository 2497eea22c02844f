#include "snapshot/findings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"

#define FINDINGS_MAX 3
#define NS_MIN (200 * NS_PER_MS) /* less is not worth acting on, whatever its share */
#define WAIT_SHARE_MIN 0.25
#define SHARE_MIN 0.10
#define SYNCS_A_REQUEST_MIN 4
#define BETWEEN_SHARE_MIN 0.20
#define ONLY_BETWEEN 0.9 /* of a function's time: else it is the server's loop, or a thread's */

/* The requests, added up. */
struct served {
	uint64_t ns;
	struct time_split split;
};

__attribute__((format(printf, 4, 5))) static void
add(struct execprof_snapshot *snapshot, const char *kind, double share, const char *format, ...)
{
	struct finding *finding = snapshot__add(snapshot, &snapshot->findings);
	char text[SNAPSHOT_TEXT_MAX];
	va_list args;

	va_start(args, format);
	text__vformat(text, sizeof(text), format, args);
	va_end(args);
	if (finding)
		*finding = (struct finding){ kind, snapshot__keep(snapshot, text), share };
}

/* The share of `ns`, or 0 if it is too little to matter. */
static double share_of(uint64_t ns, uint64_t all_ns, double least)
{
	return ns >= NS_MIN && ratio(ns, all_ns) >= least ? ratio(ns, all_ns) : 0;
}

/* A row may be a request in one branch of the tree, and a stage in another. */
static struct served add_up_requests(const struct execprof_snapshot *snapshot)
{
	const bool has_pipelines = snapshot__has_pipelines(snapshot);
	struct served served = { 0 };

	array__for_each(branch, &snapshot->tree) {
		const struct snapshot_row *entry = snapshot__find(snapshot, branch->row);
		double part;

		if (!entry || entry->split.is_unknown ||
		    !snapshot__is_request(snapshot, branch, has_pipelines))
			continue;
		part = MIN(ratio(branch->total_ns, entry->row.total_ns), 1);
		add_to(&served.ns, branch->total_ns);
		add_to(&served.split.runqueue_ns,
		       (uint64_t)(part * (double)entry->split.runqueue_ns));
		add_to(&served.split.gil_ns, (uint64_t)(part * (double)entry->split.gil_ns));
		add_to(&served.split.gc_ns, (uint64_t)(part * (double)entry->split.gc_ns));
	}
	return served;
}

static void find_waits(struct execprof_snapshot *snapshot)
{
	const struct served served = add_up_requests(snapshot);
	const struct processors *has = &snapshot->processors;
	double share = share_of(served.split.runqueue_ns, served.ns, WAIT_SHARE_MIN);

	if (share && has->cpus && has->threads > has->cpus)
		add(snapshot, "runqueue", share,
		    "requests waited for a CPU for %.0f%% of their time, with %" PRIu64
		    " threads on %" PRIu64
		    " CPU%s; use fewer threads (OMP_NUM_THREADS) or workers, or check the CPU limit and the host's other work",
		    100 * share, has->threads, has->cpus, has->cpus > 1 ? "s" : "");
	else if (share)
		add(snapshot, "runqueue", share,
		    "requests waited for a CPU for %.0f%% of their time; check the container's CPU limit and the host's other work",
		    100 * share);
	share = share_of(served.split.gil_ns, served.ns, WAIT_SHARE_MIN);
	if (share)
		add(snapshot, "gil", share,
		    "requests waited for the GIL for %.0f%% of their time; move other threads' work to another process, or serve fewer requests at once",
		    100 * share);
	share = share_of(served.split.gc_ns, served.ns, SHARE_MIN);
	if (share)
		add(snapshot, "gc", share,
		    "requests spent %.0f%% of their time in garbage collection; call gc.freeze() once the model is loaded",
		    100 * share);
}

static void find_syncs(struct execprof_snapshot *snapshot)
{
	array__for_each(site, &snapshot->sites) {
		const double share =
			share_of(site->wait_ns, snapshot->overview.total_ns, SHARE_MIN);
		const double each = ratio(site->calls, snapshot->requests);

		if (!share || each < SYNCS_A_REQUEST_MIN || !site->line)
			continue;
		add(snapshot, "sync", share,
		    "%s:%u waits for the GPU %.0f times a request, for %.0f%% of the time, so the host cannot run ahead; move that sync out of the loop",
		    site->file ?: "?", site->line, each, 100 * share);
		return;
	}
}

static void find_recompiles(struct execprof_snapshot *snapshot)
{
	const struct snapshot_compile *worst = NULL;
	uint64_t count = 0, ns = 0;

	array__for_each(compile, &snapshot->compiles) {
		if (text__compare(compile->kind, "recompile"))
			continue;
		worst = worst ?: compile;
		add_to(&count, compile->count);
		add_to(&ns, compile->total_ns);
	}
	if (worst)
		add(snapshot, "recompile", ratio(ns, snapshot->overview.total_ns),
		    "%" PRIu64
		    " recompile%s took %.2f s, most of it in %s (%s); pad the inputs to a few shapes, or compile with dynamic=True",
		    count, count > 1 ? "s" : "", (double)ns / NS_PER_S, worst->function,
		    worst->reason ?: "for no known reason");
}

/* A wait for the GPU after a request has returned is for that request's own work. */
static uint64_t wait_outside_rows(const struct execprof_snapshot *snapshot)
{
	uint64_t ns = 0;

	array__for_each(branch, &snapshot->tree) {
		if (!branch->nested && branch->row.table == EXECPROF_CUDA)
			add_to(&ns, branch->cuda_wait_ns);
	}
	return ns;
}

/* Callers come after their callees in the list, so of those that tie the outermost is named. */
static void find_time_between(struct execprof_snapshot *snapshot)
{
	const struct execprof_function *most = NULL;
	uint64_t between_ns;
	double share;

	array__for_each(function, &snapshot->functions) {
		if (ratio(function->between_ns, function->total_ns) >= ONLY_BETWEEN &&
		    (!most || function->between_ns >= most->between_ns))
			most = function;
	}
	if (!most || snapshot->requests < 2)
		return;
	between_ns = since(wait_outside_rows(snapshot), most->between_ns);
	share = share_of(between_ns, between_ns + snapshot->overview.total_ns, BETWEEN_SHARE_MIN);
	if (share)
		add(snapshot, "between", share,
		    "%s (%s:%u) runs between requests, for %.0f%% of the time that it and they take; cache its result, or run it alongside them",
		    most->name, most->file ?: "?", most->line, 100 * share);
}

static int by_share(const void *first, const void *second)
{
	const struct finding *a = first, *b = second;

	return COMPARE(b->share, a->share) ?: strcmp(a->kind, b->kind);
}

void findings__find(struct execprof_snapshot *snapshot)
{
	snapshot->findings.count = 0;
	if (snapshot->lacks_findings)
		return;
	find_waits(snapshot);
	find_syncs(snapshot);
	find_recompiles(snapshot);
	find_time_between(snapshot);
	array__sort(&snapshot->findings, by_share);
	snapshot->findings.count = MIN(snapshot->findings.count, FINDINGS_MAX);
}
