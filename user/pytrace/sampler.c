#include "pytrace/sampler.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "collect/evidence.h"
#include "cpython/code.h"
#include "cpython/lines.h"

#define INTERVAL_NS_MIN (5 * NS_PER_MS)
#define INTERVAL_NS_MAX NS_PER_S
#define INTERVAL_TO_EFFORT 80 /* so sampling takes about 1% of a processor */
#define LATENESS_MAX 8	      /* intervals that one sample may stand for */

#define CODES_MAX 16384
#define TRUSTED_NS (100 * NS_PER_MS) /* after which another code object may have the address */

#define CHECK_NS (100 * NS_PER_MS)
#define IDLE_NS NS_PER_S
#define BUSY_PERCENT_MIN 3

static const struct {
	const char *module;
	const char *function;
} waits[] = {
	{ "threading", "wait" },
	{ "threading", "join" },
	{ "threading", "_wait_for_tstate_lock" },
	{ "selectors", "select" },
	{ "socket", "accept" },
	{ "concurrent.futures.thread", "_worker" },
	{ "multiprocessing.connection", "_recv" },
	{ "multiprocessing.popen_fork", "poll" },
	{ "subprocess", "_try_wait" },
	{ "gevent.hub", "run" },
};

struct sampled_code {
	struct profile_function *function; /* NULL if there is no room */
	const struct rule *rule;
	bool is_wait;
	uint32_t stamp;
	uint64_t globals;
	uint64_t checked_ns;
};

/* A thread's latest run of samples that all have the same functions. */
struct streak {
	ARRAY(struct profile_function *) functions; /* innermost first */
	uint64_t active_ns; /* when it was last known to be at work; 0 if it is taken for idle */
	uint64_t held_samples;
	uint64_t held_ns;
	uint64_t held_between_ns; /* the part of it between requests */
	uint64_t checked_ns;	  /* when it began, or cpu_ns was read */
	uint64_t cpu_ns;	  /* 0 until it has been read */
	uint32_t own_tid;	  /* in the thread's own namespace */
	pid_t tid;		  /* as we know it, once that is needed */
	uint64_t seen_ns;
	bool is_judged; /* the thread's use of the processor has been looked at */
};

struct round {
	struct sampler *sampler;
	uint64_t now_ns;
	uint64_t ns;
	bool is_between_requests;
	void (*visit)(const struct sample *sample, void *context);
	void *context;
};

static bool describe(struct sampler *sampler, const struct py_frame *frame,
		     struct sampled_code *code)
{
	const struct py_runtime *py = sampler->py;
	struct collector *collector = sampler->collector;
	struct py_function_name name;
	char file[PY_NAME_MAX];
	const char *last;

	if (!py_code__qualname(py, frame->code, &name) ||
	    !py_code__module(py, frame->globals, &name))
		return false;
	if (!py_code__file(py, frame->code, file, sizeof(file)))
		file[0] = '\0';
	code->function = profile__function(
		&collector->profile, &collector->stats,
		&(struct profile_function){
			name.qualname, name.module, file,
			py__int(py, frame->code, py->layout->probe.code_first_line) });
	last = strrchr(name.qualname, '.') ? strrchr(name.qualname, '.') + 1 : name.qualname;
	code->rule = sampler->presets ? presets__rule_of(sampler->presets, name.qualname) : NULL;
	code->is_wait = false;
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		code->is_wait |=
			!strcmp(name.module, waits[i].module) && !strcmp(last, waits[i].function);
	return true;
}

/* NULL if the frame is no frame, as in a stack that changed while it was read. */
static const struct sampled_code *code_of(struct sampler *sampler, const struct py_frame *frame,
					  uint64_t now_ns)
{
	struct sampled_code *code = map__get_id(&sampler->codes, frame->code), fresh;

	if (code && code->globals == frame->globals && now_ns - code->checked_ns < TRUSTED_NS)
		return code;
	fresh = (struct sampled_code){ .stamp = py_code__stamp(sampler->py, frame->code),
				       .globals = frame->globals };
	if (!code || code->globals != fresh.globals || code->stamp != fresh.stamp) {
		if (!describe(sampler, frame, &fresh))
			return NULL;
		code = code ?: map__add_id(&sampler->codes, frame->code, sizeof(*code));
		if (!code)
			return NULL;
		*code = fresh;
	}
	code->checked_ns = now_ns;
	return code;
}

static uint64_t cpu_ns_of(const struct process *process, struct streak *streak)
{
	char name[48], text[64] = "";
	FILE *file;

	streak->tid = streak->tid ?: process__thread(process, streak->own_tid);
	snprintf(name, sizeof(name), "task/%d/schedstat", streak->tid);
	file = process__fopen(process, name);
	if (!file)
		return 0;
	if (!fgets(text, sizeof(text), file))
		text[0] = '\0';
	fclose(file);
	return strtoull(text, NULL, 10);
}

static void drop_held(struct streak *streak)
{
	streak->held_samples = streak->held_ns = streak->held_between_ns = 0;
}

static bool is_computing(const struct round *round, struct streak *streak)
{
	const uint64_t elapsed_ns = round->now_ns - streak->checked_ns;
	const uint64_t before_ns = streak->cpu_ns;
	/* The first look at a thread comes sooner, so that a brief trace sees who is at work. */
	const uint64_t due_ns = (before_ns ? CHECK_NS : CHECK_NS / 4) / (streak->is_judged ? 1 : 5);

	if (elapsed_ns < due_ns)
		return false;
	streak->is_judged |= before_ns;
	streak->checked_ns = round->now_ns;
	streak->cpu_ns = cpu_ns_of(round->sampler->py->process, streak) + 1;
	if (before_ns && 100 * since(before_ns, streak->cpu_ns) >= BUSY_PERCENT_MIN * elapsed_ns)
		return true;
	if (round->now_ns - streak->active_ns >= IDLE_NS)
		streak->active_ns = 0;
	if (before_ns && !streak->active_ns)
		drop_held(streak);
	return false;
}

static void count_held(struct sampler *sampler, struct streak *streak)
{
	if (streak->held_samples)
		profile__add(&sampler->collector->profile, streak->functions.items,
			     streak->functions.count, streak->held_samples, streak->held_ns);
	profile__add_between(&sampler->collector->profile, streak->functions.items,
			     streak->functions.count, streak->held_between_ns);
	drop_held(streak);
}

/* Begins another streak if the thread has moved on to the functions at hand. */
static void follow(const struct round *round, struct streak *streak)
{
	struct sampler *sampler = round->sampler;
	const typeof(streak->functions) before = streak->functions;
	const size_t count = sampler->functions.count;

	if (before.count == count &&
	    !memcmp(before.items, sampler->functions.items, count * sizeof(void *)))
		return;
	if (streak->active_ns)
		count_held(sampler, streak);
	streak->functions = (typeof(streak->functions)){ sampler->functions.items, count,
							 sampler->functions.capacity };
	sampler->functions = (typeof(sampler->functions)){ before.items, 0, before.capacity };
	drop_held(streak);
	streak->cpu_ns = 0;
	streak->checked_ns = round->now_ns;
	/* How long it had been there when sampling began is not known. */
	streak->active_ns = before.count || sampler->latest_ns ? round->now_ns : 0;
}

static void count(const struct round *round, uint32_t tid, bool is_waiting)
{
	struct sampler *sampler = round->sampler;
	struct thread *thread = collector__find_thread(sampler->collector, tid);
	const bool is_traced = thread && (thread->stack.count || thread->modules.count);
	struct streak *streak = map__get_id(&sampler->threads, tid)
					?: map__add_id(&sampler->threads, tid, sizeof(*streak));

	if (!streak)
		return;
	streak->own_tid = tid;
	streak->seen_ns = round->now_ns;
	follow(round, streak);
	if (is_waiting && !is_traced)
		return;
	streak->held_samples++;
	streak->held_ns += round->ns;
	streak->held_between_ns += round->is_between_requests ? round->ns : 0;
	if (is_traced && streak->functions.count && streak->functions.items[0]) {
		streak->functions.items[0]->is_pinned = true; /* a slow request may name it */
		evidence__add_function(thread, streak->functions.items[0], round->ns);
	}
	if (is_traced || is_computing(round, streak)) {
		streak->active_ns = round->now_ns;
		count_held(sampler, streak);
	}
}

static void take_stack(const struct py_stack *stack, void *context)
{
	const struct round *round = context;
	struct sampler *sampler = round->sampler;
	const size_t depth = stack->frames.count;
	bool is_waiting = false;

	sampler->functions.count = sampler->rules.count = 0;
	for (size_t i = 0; i < depth; i++) {
		if (!array__add(&sampler->functions) || !array__add(&sampler->rules))
			return;
	}
	for (size_t i = 0; i < depth; i++) {
		const struct sampled_code *code =
			code_of(sampler, &stack->frames.items[i], round->now_ns);

		if (!code)
			return;
		sampler->functions.items[depth - 1 - i] = code->function;
		sampler->rules.items[i] = code->rule;
		is_waiting = code->is_wait;
	}
	if (!stack->whole)
		stats__note(&sampler->collector->stats,
			    "samples leave out the outer frames of stacks deeper than %d",
			    PY_SAMPLED_FRAMES_MAX);
	count(round, stack->tid, is_waiting);
	round->visit(&(struct sample){ stack, sampler->rules.items, round->now_ns, round->ns },
		     round->context);
}

static void free_streak(void *value)
{
	struct streak *streak = value;

	array__free(&streak->functions);
	free(streak);
}

/* A torn stack hides a thread from one sample, so a thread counts as ended only after several. */
static void forget_ended_threads(struct sampler *sampler, uint64_t now_ns)
{
	map__for_each(struct streak, streak, &sampler->threads) {
		if (now_ns - streak->seen_ns <= LATENESS_MAX * sampler->interval_ns)
			continue;
		if (streak->active_ns)
			count_held(sampler, streak);
		free_streak(map__take_id(&sampler->threads, streak->own_tid));
	}
}

static void evict_functions(struct sampler *sampler)
{
	map__for_each(const struct streak, streak, &sampler->threads) {
		array__for_each(function, &streak->functions) {
			if (*function)
				(*function)->is_held = true;
		}
	}
	map__clear(&sampler->codes, free);
	profile__evict(&sampler->collector->profile, &sampler->collector->stats);
}

static bool is_between_requests(const struct collector *collector)
{
	map__for_each(const struct thread, thread, &collector->threads) {
		if (requests__are_served_by(&collector->requests, thread))
			return false;
	}
	return collector->requests.count && !collector->coroutines.count;
}

void sampler__tend(struct sampler *sampler, unsigned int slowdown,
		   void (*visit)(const struct sample *sample, void *context), void *context)
{
	struct round round = { sampler, clock__now(), .visit = visit, context };
	const uint64_t least_ns = slowdown * INTERVAL_NS_MIN;
	uint64_t effort_ns;

	if (round.now_ns < sampler->due_ns)
		return;
	effort_ns = clock__effort();
	round.is_between_requests = is_between_requests(sampler->collector);
	sampler->interval_ns = MAX(sampler->interval_ns, least_ns);
	round.ns = MIN(since(MAX(sampler->latest_ns, sampler->collector->start_ns), round.now_ns),
		       LATENESS_MAX * sampler->interval_ns);
	if (profile__is_crowded(&sampler->collector->profile))
		evict_functions(sampler);
	if (map__count(&sampler->codes) >= CODES_MAX)
		map__clear(&sampler->codes, free);
	if (!py_stacks__sample(sampler->py, take_stack, &round))
		stats__note(&sampler->collector->stats,
			    "threads beyond the latest %d are not sampled", PY_SAMPLED_THREADS_MAX);
	forget_ended_threads(sampler, round.now_ns);
	sampler->latest_ns = round.now_ns;

	/* The interval follows the effort slowly, or dear stacks would stand for more time. */
	effort_ns =
		MIN((clock__effort() - effort_ns) * INTERVAL_TO_EFFORT * slowdown, INTERVAL_NS_MAX);
	effort_ns = MIN(effort_ns, 4 * sampler->interval_ns);
	sampler->interval_ns = MAX((31 * sampler->interval_ns + effort_ns) / 32, least_ns);
	/* The interval varies by half either way, so as not to fall in step with the target. */
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	sampler->due_ns = round.now_ns + sampler->interval_ns / 2 +
			  (sampler->random >> 32) % sampler->interval_ns;
}

void sampler__clear(struct sampler *sampler)
{
	map__clear(&sampler->codes, free);
	map__clear(&sampler->threads, free_streak);
	array__free(&sampler->functions);
	array__free(&sampler->rules);
}
