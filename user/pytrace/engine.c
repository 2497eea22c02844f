#include "pytrace/engine.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "pytrace/watch.h"

#define HURRY_NS 50000

static const struct engine_kind {
	const char *name;
	bool can_probe;
	enum watch_policy policy;
} kinds[] = {
	{ "auto", true, WATCH_WHEN_CHEAPER },
	{ "uprobe", true, WATCH_NEVER },
	{ "watch", true, WATCH_AT_ONCE },
	{ "sample", false },
};

struct py_engine {
	const struct engine_kind *kind;
	struct py_calls *calls;
	const struct py_demand *demand;
	struct watch *watch;
	struct sampler sampler;
	bool is_stopped;
};

struct py_engine *py_engine__new(const char *name, struct py_calls *calls,
				 const struct py_demand *demand, struct execprof_error *error)
{
	const struct engine_kind *kind = kinds;
	struct py_engine *engine;

	while (name && strcmp(name, kind->name) != 0) {
		if (++kind == kinds + ARRAY_SIZE(kinds)) {
			error__usage(error, "--engine %s: expected auto, uprobe, watch or sample",
				     name);
			return NULL;
		}
	}
	engine = calloc(1, sizeof(*engine));
	if (engine)
		*engine = (struct py_engine){ kind,
					      calls,
					      demand,
					      watch__new(calls, demand, kind->policy),
					      { calls->collector, calls->codes.py,
						calls->codes.presets } };
	if (engine && engine->watch)
		return engine;
	free(engine);
	error__no_memory(error);
	return NULL;
}

bool py_engine__can_probe(const struct py_engine *engine)
{
	return engine->kind->can_probe;
}

int py_engine__attach(struct py_engine *engine, const struct py_probes *probes,
		      struct execprof_error *error)
{
	return watch__attach(engine->watch, probes, error);
}

/* Without the probes on all calls, the process had no module or pipeline that could be running. */
void py_engine__seed(struct py_engine *engine)
{
	if (watch__probes_all_calls(engine->watch))
		py_calls__seed(engine->calls);
}

void py_engine__handle(struct py_engine *engine, const struct event *head, size_t size)
{
	watch__handle(engine->watch, head, size);
}

static void compare(const struct sample *sample, void *watch)
{
	watch__compare(watch, sample);
}

uint64_t py_engine__tend(struct py_engine *engine)
{
	if (watch__tend(engine->watch))
		return clock__now() + HURRY_NS;
	if (!engine->demand->samples || !engine->calls->codes.py->address || engine->is_stopped)
		return UINT64_MAX;
	sampler__tend(&engine->sampler, compare, engine->watch);
	return engine->sampler.due_ns;
}

void py_engine__catch_up(struct py_engine *engine)
{
	watch__catch_up(engine->watch);
}

bool py_engine__add_compiler(struct py_engine *engine, uint64_t code)
{
	const bool was_unseen = !watch__probes_all_calls(engine->watch);

	py_needs__add(&engine->calls->needs, (struct py_need){ code, NEED_STAGE });
	watch__meet_needs(engine->watch);
	return was_unseen;
}

void py_engine__add_patterns(struct py_engine *engine)
{
	if (!engine->calls->tracer)
		return;
	watch__forget_definitions(engine->watch);
	watch__meet_needs(engine->watch);
	tracer__py(engine->calls->tracer)->epoch++; /* their functions may have been muted */
}

void py_engine__offer_search(struct py_engine *engine, bool (*search)(void *context), void *context)
{
	if (!watch__lacks_definitions(engine->watch))
		return;
	watch__expect_definitions(engine->watch, true);
	if (!search(context))
		watch__expect_definitions(engine->watch, false);
}

void py_engine__report(struct py_engine *engine, struct execprof_overview *facts)
{
	facts->engine = engine->demand->samples && facts->python ? "sample" : "uprobe";
	watch__report(engine->watch, facts);
}

void py_engine__explain(const struct py_engine *engine, uint64_t duration_ns, char *out,
			size_t size)
{
	const char *obstacle = engine && duration_ns ? watch__obstacle(engine->watch) : NULL;

	out[0] = '\0';
	if (obstacle)
		snprintf(
			out, size,
			"every Python call is probed, at a cost of about %.0f%% of the time traced, because %s",
			MIN(100,
			    100 * (double)tracer__hit_counts(engine->calls->tracer).interpreter_ns /
				    (double)duration_ns),
			obstacle);
}

void py_engine__restart(struct py_engine *engine)
{
	watch__restart(engine->watch);
	sampler__clear(&engine->sampler);
}

void py_engine__stop(struct py_engine *engine)
{
	watch__stop(engine->watch);
	engine->is_stopped = true;
}

void py_engine__free(struct py_engine *engine)
{
	if (!engine)
		return;
	watch__free(engine->watch);
	sampler__clear(&engine->sampler);
	free(engine);
}
