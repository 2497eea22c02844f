#include "pytrace/obstacles.h"

#include <ctype.h>
#include <errno.h>

static bool has_pipelines(const struct py_calls *calls)
{
	return map__count(&calls->functions.requests);
}

size_t obstacles__code_registers(const struct py_calls *calls)
{
	return WATCH_REGISTERS - stage_functions__need_slot(&calls->functions);
}

bool obstacles__allow_watchpoints(const struct py_calls *calls)
{
	const struct py_layout *layout = calls->codes.py->layout;

	return py_layout__has_data_stack(layout) && !py_layout__is_free_threaded(layout) &&
	       tracer__costs(calls->tracer)->hit_ns[HIT_WATCHED];
}

static bool is_ascii(const char *text)
{
	while (*text && isascii(*text))
		text++;
	return !*text;
}

static const char *find_in_patterns(const struct patterns *patterns, const struct py_probes *probes)
{
	array__for_each(pattern, &patterns->list) {
		if (pattern__is_glob(pattern))
			return "a pattern with * or ? may name functions that are not defined yet";
		if (!pattern->matched && !pattern__is_built_in(pattern))
			return "a function that was named is not defined yet";
		if (!probes->groups[PY_PROBES_BIND].count || !is_ascii(pattern->name))
			return "a new definition of a function that was named could not be seen";
	}
	return patterns->list.count > AWAITED_NAMES ? obstacles__of_failure(-E2BIG) : NULL;
}

/* How many code objects cannot go without a register; SIZE_MAX if one cannot be watched. */
static size_t count_vital(const struct py_needs *needs)
{
	uint64_t codes[WATCH_REGISTERS + 1];
	size_t count = 0;

	array__for_each(need, &needs->list) {
		size_t i = 0;

		if (need->kind < NEED_STAGE)
			continue;
		if (!need->is_watchable)
			return SIZE_MAX;
		while (i < count && codes[i] != need->code)
			i++;
		if (i == count && count < ARRAY_SIZE(codes))
			codes[count++] = need->code;
	}
	return needs->is_overfull ? ARRAY_SIZE(codes) : count;
}

const char *obstacles__find(const struct py_calls *calls, const struct py_probes *probes)
{
	const struct patterns *patterns = calls->codes.patterns;
	const size_t vital = count_vital(&calls->needs);

	if (!vital && !has_pipelines(calls) && !patterns->list.count)
		return NULL;
	if (!py_layout__has_data_stack(calls->codes.py->layout))
		return "watchpoints need Python 3.11 or later";
	if (py_layout__is_free_threaded(calls->codes.py->layout))
		return "watchpoints need a Python with the GIL";
	if (!obstacles__allow_watchpoints(calls))
		return "hardware watchpoints do not work here";
	if (has_pipelines(calls) && calls->collector->greenlets.count)
		return "requests run in greenlets";
	if (vital == SIZE_MAX)
		return "a generator, a coroutine or a function built into Python is timed";
	if (vital > obstacles__code_registers(calls))
		return obstacles__of_failure(-E2BIG);
	return find_in_patterns(patterns, probes);
}

const char *obstacles__of_failure(int status)
{
	if (status == -E2BIG)
		return "the functions to watch are more than the processor's registers";
	if (status == -ENOSPC)
		return "a debugger or another profiler holds the processor's watchpoint registers";
	if (status == -EMFILE)
		return "there are too many threads for ulimit -n to give each its watchpoints";
	return "the kernel has refused a watchpoint";
}
