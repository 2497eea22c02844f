#include "native/native.h"

#include "base/clock.h"
#include "base/error.h"
#include "target/maps.h"

NAMED_ARRAY(native_plans, struct native_plan);

struct native {
	struct searcher searcher;
	struct native_calls calls;
	struct native_plans pending;
	struct native_plans unwinders; /* which wait until there is a function to trace */
};

static int add_runtimes(struct native *native, const struct native_config *config,
			struct execprof_error *error)
{
	struct runtime **last = &native->searcher.runtimes;

	for (const struct runtime_ops *const *each = config->runtimes; *each; each++) {
		const struct runtime_ops *ops = *each;

		if (ops->name) {
			const struct preset *preset =
				presets__find_runtime(config->presets, ops->name);

			if (!preset)
				continue;
			if (preset->is_chosen)
				native->searcher.findings.awaited = ops->title;
		}
		*last = calloc(1, ops->size);
		if (!*last)
			return error__no_memory(error);
		**last = (struct runtime){ ops, NULL, config->process, config->collector };
		if (ops->init && ops->init(*last, config, error))
			return -1;
		last = &(*last)->next;
	}
	native->calls.runtimes = native->searcher.runtimes;
	return 0;
}

struct native *native__new(const struct native_config *config, struct execprof_error *error)
{
	struct native *native = calloc(1, sizeof(*native));
	struct patterns *patterns;

	if (!native) {
		error__no_memory(error);
		return NULL;
	}
	native->searcher.process = config->process;
	native->searcher.stats = &config->collector->stats;
	native->calls.collector = config->collector;
	patterns = &native->searcher.patterns;
	if (!add_runtimes(native, config, error) &&
	    !patterns__parse(patterns, PATTERN_NATIVE, config->options->native, error) &&
	    !presets__copy_patterns(config->presets, PATTERN_NATIVE, patterns, error))
		return native;
	native__free(native);
	return NULL;
}

static void drop_plans(struct native_plans *plans)
{
	array__for_each(plan, plans)
		native_plan__free(plan);
	array__free(plans);
}

void native__free(struct native *native)
{
	if (!native)
		return;
	drop_plans(&native->pending);
	drop_plans(&native->unwinders);
	runtimes__notify(native->searcher.runtimes, free);
	for (struct runtime *runtime; (runtime = native->searcher.runtimes); free(runtime))
		native->searcher.runtimes = runtime->next;
	array__free(&native->calls.sites);
	patterns__free(&native->searcher.patterns);
	free(native);
}

void native__expect_libraries(struct native *native, struct modules *modules)
{
	struct searcher *searcher = &native->searcher;

	array__for_each(pattern, &searcher->patterns.list) {
		struct binary *binary =
			binary__open(searcher__open_library(searcher, pattern), pattern->scope);

		if (binary)
			modules__expect(modules, binary);
		binary__put(binary);
	}
}

static void keep_plan(struct native_plans *plans, struct native_plan *plan)
{
	if (!plan->sites.count || !array__push(plans, *plan))
		native_plan__free(plan);
}

void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules)
{
	if (module->new_file) {
		struct native_plan plan = { binary__get(module->binary),
					    { module->start, module->bias } };
		/* These get no placement: the file may have moved by the time they are wanted. */
		struct native_plan unwinders = { binary__get(module->binary) };

		searcher__run(&native->searcher, &plan, &unwinders, modules);
		keep_plan(&native->pending, &plan);
		keep_plan(&native->unwinders, &unwinders);
	}
	runtimes__notify(native__runtimes(native), offer, module);
}

static bool is_approved(struct native *native, struct native_plan *plan, struct tracer *tracer,
			uint64_t absent_ns)
{
	runtimes__for_each(runtime, native__runtimes(native)) {
		if (runtime->ops->before_attach && native_plan__has_runtime(plan, runtime) &&
		    !runtime->ops->before_attach(runtime, plan, tracer, absent_ns))
			return false;
	}
	return true;
}

/* The plan's file may have run without probes since `absent_ns`. */
static void mark_late(struct native *native, const struct native_plan *plan, uint64_t absent_ns,
		      bool is_new)
{
	if (!plan->placement.is_mapped &&
	    !maps__has_file(native->searcher.process, &plan->binary->status))
		return;
	runtimes__for_each(runtime, native__runtimes(native)) {
		if (runtime->ops->gap && native_plan__has_runtime(plan, runtime))
			runtime->ops->gap(runtime, NATIVE_GAP_UNATTACHED, absent_ns, clock__now());
	}
	if (native_plan__mark_late(plan) && !is_new)
		stats__note(native->searcher.stats,
			    "%s was loaded while tracing, and ran unseen for up to %llu ms",
			    plan->binary->name, (clock__now() - absent_ns) / NS_PER_MS + 1);
}

int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns, bool is_new,
		   struct execprof_error *error)
{
	int status = 0;

	if (native->searcher.findings.functions) {
		array__for_each(plan, &native->unwinders)
			status |= native_plan__attach(plan, &native->calls, tracer, error);
		drop_plans(&native->unwinders);
	}
	array__for_each(plan, &native->pending) {
		if (!is_approved(native, plan, tracer, absent_ns))
			continue;
		status |= native_plan__attach(plan, &native->calls, tracer, error);
		if (absent_ns)
			mark_late(native, plan, absent_ns, is_new);
	}
	drop_plans(&native->pending);
	runtimes__notify(native__runtimes(native), after_attach, tracer);
	return status;
}

void native__handle(struct native *native, const struct event *event)
{
	if (event->type == EVENT_NATIVE)
		native_calls__handle(&native->calls, (const struct native_event *)event);
	else
		runtimes__notify(native__runtimes(native), handle, event);
}

void native__report_gap(struct native *native, enum native_gap gap, uint64_t from_ns,
			uint64_t until_ns)
{
	runtimes__for_each(runtime, native__runtimes(native)) {
		if (runtime->found && runtime->ops->gap)
			runtime->ops->gap(runtime, gap, from_ns, until_ns);
	}
}

struct runtime *native__runtimes(const struct native *native)
{
	return native->searcher.runtimes;
}

void *native__runtime(const struct native *native, const struct runtime_ops *ops)
{
	runtimes__for_each(runtime, native__runtimes(native)) {
		if (runtime->ops == ops)
			return runtime;
	}
	return NULL;
}

const char *native__framework(const struct native *native)
{
	runtimes__for_each(runtime, native__runtimes(native)) {
		if (runtime->found && runtime->ops->name)
			return runtime->ops->title;
	}
	return NULL;
}

bool native__has_probes(const struct native *native)
{
	runtimes__for_each(runtime, native__runtimes(native)) {
		if (runtime->found && !runtime->ops->name)
			return true;
	}
	return native->searcher.findings.functions;
}

const struct native_findings *native__findings(const struct native *native)
{
	return &native->searcher.findings;
}

const struct patterns *native__patterns(const struct native *native)
{
	return &native->searcher.patterns;
}

struct native_calls *native__calls(struct native *native)
{
	return &native->calls;
}
