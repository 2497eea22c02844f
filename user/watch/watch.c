/* The part of watch/watch.h that sets the engine up, and decides whether it can be used. */
#include "watch/watch.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

static const char *const engine_names[] = { "auto", "uprobe", "watch" };

int watch__choose(struct watch *watch, const char *engine, struct execprof_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(engine_names); i++) {
		watch->engine = i;
		if (!engine || !strcmp(engine, engine_names[i]))
			return 0;
	}
	return error__usage(error, "--engine %s: expected auto, uprobe or watch", engine);
}

void watch__give_up(struct watch *watch, const char *format, ...)
{
	va_list args;

	if (watch->obstacle[0])
		return;
	va_start(args, format);
	text__vformat(watch->obstacle, sizeof(watch->obstacle), format, args);
	va_end(args);
}

void watch__give_up_for(struct watch *watch, int status)
{
	if (status == -E2BIG)
		watch__give_up(
			watch,
			"the functions and pipeline classes to watch are more than the processor's registers");
	else if (status == -ENOSPC)
		watch__give_up(
			watch,
			"a debugger or another profiler holds the processor's watchpoint registers");
	else
		watch__give_up(watch, "a watchpoint could not be set (%s)", strerror(-status));
}

void watch__add_function(struct watch *watch, uint64_t code)
{
	const struct py_runtime *py = watch->calls->codes.py;
	uint64_t *slot;

	if (watch->engine != ENGINE_WATCH || plan__is_root(&watch->plan, code))
		return;
	slot = watch->plan.named.count <= WATCH_REGISTERS ? array__add(&watch->plan.named) : NULL;
	if (slot)
		*slot = code;
	if (!py_code__counts_calls(py, code))
		watch__give_up(watch, "--py names a generator, or a function built into Python");
}

void watch__check_patterns(struct watch *watch)
{
	array__for_each(pattern, &watch->calls->codes.patterns->list) {
		if (pattern->need == PATTERN_OFFERED)
			watch__give_up(watch, "--tensor-ops times Python functions");
		else if (watch->engine == ENGINE_AUTO)
			watch__give_up(watch,
				       "rows named with --py are kept exact, whatever calls them");
		else if (!pattern->matched || strpbrk(pattern->scope, "*?[") ||
			 strpbrk(pattern->name, "*?["))
			watch__give_up(watch, "%s may name functions that are not defined yet",
				       pattern->option);
	}
}

int watch__start(struct watch *watch, struct execprof_error *error)
{
	struct py_calls *calls = watch->calls;
	const bool works = tracer__costs(calls->tracer)->hit_ns[HIT_WATCHED];

	if (watch->plan.registers.tracer) { /* another interpreter, after an exec */
		watch->detached = 0;
		watch__give_up(watch, "the process has called exec");
		return 0;
	}
	watch->plan.registers.tracer = calls->tracer;
	watch->plan.registers.py = calls->codes.py;
	watch->plan.exact_until_ns = UINT64_MAX;
	if (watch->engine == ENGINE_UPROBE)
		return 0;
	if (!works && watch->engine == ENGINE_WATCH)
		return error__set(
			error,
			"--engine watch: hardware watchpoints do not work here; use --engine auto, or in a container allow perf_event_open");
	if (!works)
		watch__give_up(watch, "hardware watchpoints do not work here");
	if (!py_layout__has_data_stack(calls->codes.py->layout))
		watch__give_up(watch, "watchpoints need Python 3.11 or later");
	watch__check_patterns(watch);
	watch->binary = binary__get(watch->probes->binary);
	watch->decoder = x86_decoder__new(watch->binary);
	if (!watch->decoder)
		return error__no_memory(error);
	calls->observe = watch->obstacle[0] ? NULL : watch__observe;
	calls->observer = watch;
	return 0;
}

void watch__report(struct watch *watch, struct execprof_overview *facts)
{
	facts->engine = engine_names[watch->phase == WATCH_OFF ? ENGINE_UPROBE : ENGINE_WATCH];
	facts->lost_events += watch->skipped_hits;
	if (watch->phase != WATCH_OFF) {
		worth__charge(watch);
		plan__mark_rows(&watch->plan);
	}
	facts->overhead_ns += watch->armed_ns;
}

void watch__restart(struct watch *watch)
{
	if (watch->plan.named.count)
		watch__give_up(watch, "the process has called exec");
	watch->plan.compiler = 0;
	if (watch->phase == WATCH_OFF)
		plan__clear(&watch->plan);
}

void watch__free(struct watch *watch)
{
	map__clear(&watch->threads, free);
	map__clear(&watch->stores, NULL);
	plan__clear(&watch->plan);
	x86_decoder__free(watch->decoder);
	binary__put(watch->binary);
}
