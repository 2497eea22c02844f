#include "collect/causes.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "base/text.h"
#include "collect/profile.h"

#define REQUESTS_MIN 3
#define SLOW_FACTOR 1.5 /* of times and of sizes */
#define EXTRA_NS_MIN (10 * NS_PER_MS)
#define EXPLAINING_SHARE 0.4 /* of the extra time */

enum cause {
	CAUSE_CPU,
	CAUSE_CUDA,
	CAUSE_BLOCKED,
	CAUSE_RUNQUEUE,
	/* A larger input does not account for these. */
	CAUSE_GIL,
	CAUSE_GC,
	CAUSE_COMPILE,
	CAUSE_SIZE,
};

static const struct {
	const char *word;
	const char *before, *after; /* the time, in the sentence */
} causes[] = {
	[CAUSE_CPU] = { "cpu", "", " more than usual on a CPU" },
	[CAUSE_CUDA] = { "cuda", "waited ", " more than usual for CUDA" },
	[CAUSE_BLOCKED] = { "blocked", "was blocked or asleep ", " more than usual" },
	[CAUSE_RUNQUEUE] = { "runqueue", "waited ", " for a CPU" },
	[CAUSE_GIL] = { "gil", "waited ", " for the GIL" },
	[CAUSE_GC] = { "gc", "", " in garbage collection" },
	[CAUSE_COMPILE] = { "compile", "", " compiling" },
	[CAUSE_SIZE] = { "size" },
};

struct inquiry {
	const struct request *request;
	const struct slow_request *copy;
	struct request_sums usual; /* of the requests that it is compared with */
	double scale;		   /* their time, over that of all the row's other requests */
	uint64_t extra_ns;
	char text[SNAPSHOT_TEXT_MAX];
};

#define say(inquiry, ...) text__append((inquiry)->text, sizeof((inquiry)->text), __VA_ARGS__)

static void say_time(struct inquiry *inquiry, uint64_t ns)
{
	const uint64_t ms = (ns + NS_PER_MS / 2) / NS_PER_MS;

	if (ms >= 1000000)
		say(inquiry, "%" PRIu64 " s", ms / 1000);
	else if (ms >= 1000)
		say(inquiry, "%" PRIu64 ",%03" PRIu64 " ms", ms / 1000, ms % 1000);
	else
		say(inquiry, "%" PRIu64 " ms", ms);
}

static bool exceeds(uint64_t ns, uint64_t usual_ns)
{
	return (double)ns >= SLOW_FACTOR * (double)usual_ns && ns - usual_ns >= EXTRA_NS_MIN;
}

static bool is_slow(const struct request *request)
{
	const struct row *row = request->row;

	return row->history && row->requests >= REQUESTS_MIN &&
	       exceeds(request->duration_ns, histogram__percentile(&row->durations, 50));
}

/* A request that is slow even for its size is compared with its likes, and any other with all. */
static void find_usual(struct inquiry *inquiry, const struct requests *requests)
{
	const struct slow_request *copy = inquiry->copy;
	const struct row *row = inquiry->request->row;
	const struct request_sums *likes = request__likes(inquiry->request);
	const bool with_likes = likes && exceeds(copy->ns, copy->like_size_ns);
	struct request_sums *usual = &inquiry->usual;

	*usual = with_likes ? *likes : row->history->all;
	array__for_each(other, &requests->slowest) {
		if (other->row == row && usual->count > 1 && is_slow(other) &&
		    (!with_likes || request__likes(other) == likes))
			request_sums__add(usual, other, -1);
	}
	inquiry->scale = with_likes ? ratio(copy->like_size_ns, copy->usual_ns) : 1;
	inquiry->extra_ns = since(usual->ns / usual->count, copy->ns);
}

/* What a part of the request took, beyond its average in all the other requests. */
static uint64_t excess(const struct inquiry *inquiry, uint64_t ns, uint64_t average_ns)
{
	return since((uint64_t)(inquiry->scale * (double)average_ns), ns);
}

/* The part that grew the most. `ns` is what to say of it. */
static enum cause find_part(const struct inquiry *inquiry, const struct builder *builder,
			    uint64_t *ns)
{
	const struct request_sums *sums = &inquiry->usual;
	const struct time_split *own = &inquiry->copy->split;
	const struct time_split usual =
		builder__split(builder, &sums->waits, sums->ns, sums->wait_ns);
	const uint64_t parts[][2] = {
		[CAUSE_CPU] = { own->cpu_ns, usual.cpu_ns },
		[CAUSE_CUDA] = { inquiry->request->wait_ns, sums->wait_ns },
		[CAUSE_BLOCKED] = { own->blocked_ns, usual.blocked_ns },
		[CAUSE_RUNQUEUE] = { own->runqueue_ns, usual.runqueue_ns },
		[CAUSE_GIL] = { own->gil_ns, usual.gil_ns },
		[CAUSE_GC] = { own->gc_ns, usual.gc_ns },
	};
	/* On a busy host, more work means more waiting for a CPU. That is the work's doing. */
	const double usual_work =
		ratio((usual.cpu_ns + usual.gc_ns) / sums->count + 1, own->cpu_ns + own->gc_ns + 1);
	enum cause most = CAUSE_CPU;
	uint64_t most_ns = 0;

	*ns = inquiry->request->compile_ns;
	if (ratio(*ns, inquiry->extra_ns) >= EXPLAINING_SHARE)
		return CAUSE_COMPILE;
	for (enum cause cause = 0; cause < ARRAY_SIZE(parts); cause++) {
		uint64_t extra_ns = since(parts[cause][1] / sums->count, parts[cause][0]);

		if (cause == CAUSE_RUNQUEUE)
			extra_ns = (uint64_t)((double)extra_ns * MIN(usual_work, 1));
		if (extra_ns > most_ns) {
			most = cause;
			most_ns = extra_ns;
		}
	}
	*ns = most >= CAUSE_RUNQUEUE ? parts[most][0] : most_ns;
	return most;
}

/* Says so, and returns true, if the request was large enough to account for its time. */
static bool say_size(struct inquiry *inquiry)
{
	const struct request_evidence *evidence = &inquiry->request->evidence;
	const struct request_sums *usual = &inquiry->usual;
	const double size = (double)size__total(&evidence->size);
	const double tokens = (double)evidence->output_tokens;
	const double usual_size = ratio(usual->size, usual->sized);
	const double usual_tokens = ratio(usual->output_tokens, usual->count);
	const bool is_larger = usual_size && size >= SLOW_FACTOR * usual_size;
	const bool is_longer = usual_tokens && tokens >= SLOW_FACTOR * usual_tokens;

	if (is_larger && tokens && evidence->size.rank == 2)
		say(inquiry, "a prompt of %.0f tokens, against the usual %.0f", size, usual_size);
	else if (is_larger)
		say(inquiry, "a size of %.0f, against the usual %.0f", size, usual_size);
	if (is_longer)
		say(inquiry, "%san output of %.0f tokens, against the usual %.0f",
		    is_larger ? ", and " : "", tokens, usual_tokens);
	return is_larger || is_longer;
}

typedef uint64_t total_fn(const void *subject);

static uint64_t self_of_module(const void *subject)
{
	const struct row *row = subject;

	return since(row->counts.children_ns, row->counts.total_ns);
}

static uint64_t self_of_function(const void *subject)
{
	return ((const struct profile_function *)subject)->counts.self_ns;
}

/* The suspect that took the most beyond its time in other requests, if that is over `least_ns`. */
static const void *find_culprit(const struct inquiry *inquiry, const struct suspects *suspects,
				total_fn *total_of, uint64_t least_ns)
{
	const uint64_t others = inquiry->request->row->requests - 1;
	const void *culprit = NULL;

	for (size_t i = 0; i < SUSPECTS; i++) {
		const struct suspect *suspect = &suspects->items[i];
		uint64_t extra_ns = suspect->ns;

		if (suspect->subject && total_of)
			extra_ns = excess(inquiry, suspect->ns,
					  since(suspect->ns, total_of(suspect->subject)) / others);
		if (extra_ns > least_ns) {
			culprit = suspect->subject;
			least_ns = extra_ns;
		}
	}
	return culprit;
}

static const char *find_stage(const struct inquiry *inquiry, uint64_t least_ns)
{
	const struct slow_request *copy = inquiry->copy;
	const char *name = NULL;

	array__for_each(stage, &copy->stages) {
		const uint64_t extra_ns = excess(inquiry, stage->ns, stage->usual_ns);

		if (extra_ns <= least_ns)
			continue;
		name = row_name__equals(stage->row, copy->row) ? NULL : stage->row.name;
		least_ns = extra_ns;
	}
	return name;
}

static void say_place(struct inquiry *inquiry, enum cause cause)
{
	const struct request_evidence *evidence = &inquiry->request->evidence;
	const uint64_t least_ns = (uint64_t)(EXPLAINING_SHARE * (double)inquiry->extra_ns);
	const struct row *module =
		find_culprit(inquiry, &evidence->modules, self_of_module, least_ns);
	const struct profile_function *function =
		find_culprit(inquiry, &evidence->functions, self_of_function, least_ns);
	const char *stage = module ? module->label->name : find_stage(inquiry, least_ns);

	if (stage)
		say(inquiry, ", during %s", stage);
	if (function && cause != CAUSE_COMPILE)
		say(inquiry, ", in %s (%s:%u)", function->name, basename(function->file),
		    function->line);
	if (!stage && !function && cause <= CAUSE_BLOCKED)
		say(inquiry, "; no one module or function explains it");
}

/* Returns the cause's word, or NULL if it is not known. */
static const char *say_cause(struct inquiry *inquiry, const struct builder *builder)
{
	const struct request_evidence *evidence = &inquiry->request->evidence;
	uint64_t ns;
	const enum cause cause = find_part(inquiry, builder, &ns);
	const char *holder = find_culprit(inquiry, &evidence->holders, NULL, 0);

	if (cause < CAUSE_GIL && say_size(inquiry))
		return causes[CAUSE_SIZE].word;
	if (inquiry->copy->split.is_unknown && ratio(ns, inquiry->extra_ns) < EXPLAINING_SHARE) {
		say_time(inquiry, inquiry->extra_ns);
		say(inquiry, " more than usual, for no cause that could be seen");
		say_place(inquiry, CAUSE_SIZE);
		return NULL;
	}
	say(inquiry, "%s", causes[cause].before);
	say_time(inquiry, ns);
	say(inquiry, "%s", causes[cause].after);
	if (cause == CAUSE_GIL && holder)
		say(inquiry, ", held mostly by %s", holder);
	else if (cause != CAUSE_GIL)
		say_place(inquiry, cause);
	return causes[cause].word;
}

static const char *keep_shape(struct execprof_snapshot *snapshot, const struct size *size)
{
	char text[SIZE_RANK_MAX * sizeof("x18446744073709551615")] = "";

	for (unsigned int i = 0; i < size->rank; i++)
		text__append(text, sizeof(text), "%s%" PRIu64, i ? "x" : "", size->extents[i]);
	return snapshot__keep(snapshot, size->rank ? text : NULL);
}

void causes__explain(const struct requests *requests, const struct request *request,
		     struct builder *builder, struct slow_request *copy)
{
	const struct request_sums *likes = request__likes(request);
	struct inquiry inquiry = { request, copy };

	copy->split =
		builder__split(builder, &request->waits, request->duration_ns, request->wait_ns);
	copy->size = size__total(&request->evidence.size);
	copy->shape = keep_shape(builder->snapshot, &request->evidence.size);
	copy->output_tokens = request->evidence.output_tokens;
	copy->like_size_ns =
		likes ? since(request->duration_ns, likes->ns) / (likes->count - 1) : 0;
	copy->overlaps = request->overlaps;
	if (!is_slow(request))
		return;
	find_usual(&inquiry, requests);
	copy->cause = say_cause(&inquiry, builder);
	if (request->overlaps)
		say(&inquiry, "; overlapped with %u other%s", request->overlaps,
		    request->overlaps > 1 ? "s" : "");
	copy->explanation = snapshot__keep(builder->snapshot, inquiry.text);
}
