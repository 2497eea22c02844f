#include "native/native.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "native/search.h"
#include "runtimes/executorch/tensors.h"
#include "target/maps.h"

#define PROFILE_NS (NS_PER_S / 2)

const char *const runtime_titles[RUNTIMES] = { "ExecuTorch", "Halide" };
static const char *const runtime_names[RUNTIMES] = { "executorch", "halide" };

int native__init(struct native *native, const struct execprof_options *options,
		 const struct presets *presets, const struct py_runtime *py,
		 struct collector *collector, struct execprof_error *error)
{
	const char *cuda = options->cuda ?: "all";

	if (strcmp(cuda, "all") != 0 && strcmp(cuda, "waits") != 0)
		return error__usage(error, "--cuda %s: expected all or waits", cuda);
	collector->gpu.unwatched = !strcmp(cuda, "waits");
	native->process = native->executorch.process = native->halide.process = py->process;
	for (int runtime = 0; runtime < RUNTIMES; runtime++) {
		const struct preset *preset =
			presets__find_runtime(presets, runtime_names[runtime]);

		native->wants[runtime] = preset;
		if (preset && preset->is_chosen)
			native->awaited = runtime_titles[runtime];
	}
	native->calls.callers.py = py;
	native->calls.collector = collector;
	return patterns__parse(&native->patterns, PATTERN_NATIVE, options->native, error)
		       ?: presets__copy_patterns(presets, PATTERN_NATIVE, &native->patterns, error);
}

int native__open_library(const struct native *native, const struct pattern *pattern)
{
	if (!pattern->scope || !strchr(pattern->scope, '/'))
		return -1;
	return maps__open_path(native->process, pattern->scope);
}

void native__expect_libraries(struct native *native, struct modules *modules)
{
	array__for_each(pattern, &native->patterns.list) {
		struct binary *binary =
			binary__open(native__open_library(native, pattern), pattern->scope);

		if (binary)
			modules__expect(modules, binary);
		binary__put(binary);
	}
}

static void keep_plan(struct native_plans *plans, struct native_plan *plan)
{
	struct native_plan *slot = plan->sites.count ? array__add(plans) : NULL;

	native_plan__finish(plan);
	if (slot)
		*slot = *plan;
	else
		native_plan__free(plan);
}

static void search_file(struct native *native, const struct module *module,
			const struct modules *modules)
{
	const struct placement placement = { module->start, module->bias };
	struct search search = {
		native,
		.plan = { binary__get(module->binary), placement },
		/* By the time that these are wanted, the file may be elsewhere. */
		.unwinders = { binary__get(module->binary) },
		/* The driver sees every call, whichever copy of cudart or other library makes it.
		 */
		.wants_cudart = !modules__has_name(modules, cuda__is_driver_file),
	};

	search__run(&search, modules->cache);
	keep_plan(&native->pending, &search.plan);
	keep_plan(&native->unwinders, &search.unwinders);
}

void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules)
{
	native->has_driver |= cuda__is_driver_file(module->binary->name);
	native->has_cuda |= native->has_driver;
	if (native->has_driver && !native->driver)
		native->driver = binary__get(module->binary);
	if (module->new_file)
		search_file(native, module, modules);
	halide__place_profiler(&native->halide, module);
}

static void drop_plans(struct native_plans *plans)
{
	array__for_each(plan, plans)
		native_plan__free(plan);
	array__free(plans);
}

static int attach_unwinders(struct native *native, struct tracer *tracer,
			    struct execprof_error *error)
{
	int status = 0;

	if (!native->functions)
		return 0;
	array__for_each(plan, &native->unwinders)
		status |= native_plan__attach(plan, &native->calls, tracer, 0, error);
	drop_plans(&native->unwinders);
	return status;
}

int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns,
		   struct execprof_error *error)
{
	struct collector *collector = native->calls.collector;
	int status = attach_unwinders(native, tracer, error);

	array__for_each(plan, &native->pending) {
		const bool is_runtime = native_plan__is_runtime(plan);

		if (is_runtime && (native->has_driver || (absent_ns && native->expects_driver)))
			continue;
		native->probes_runtime |= is_runtime;
		if (native_plan__attach(plan, &native->calls, tracer,
					is_runtime ? NATIVE_BATCH_RUNTIME : 0, error))
			status = -1;
		if (!absent_ns || (!plan->placement.is_mapped &&
				   !maps__has_file(native->process, &plan->binary->status)))
			continue;
		if (native_plan__has_cuda(plan))
			native__note_cuda_gap(native, absent_ns);
		if (native_plan__mark_late(plan) && !native->is_newborn)
			stats__note(&collector->stats,
				    "%s was loaded while tracing, and ran unseen for up to %llu ms",
				    plan->binary->name, (clock__now() - absent_ns) / NS_PER_MS + 1);
	}
	drop_plans(&native->pending);
	if (native->executorch.dump_limit && native->executorch.sees_operators)
		tensors__arm(tracer__dump(tracer), native->executorch.dump_limit);
	if (native->has_driver && !native->calls.driver_ns)
		native->calls.driver_ns = clock__now();
	return status;
}

void native__handle(struct native *native, const struct event *event)
{
	if (event->type == EVENT_PROFILE)
		halide__bank_profile(native->calls.collector, (const struct profile_event *)event);
	else
		native_calls__handle(&native->calls, (const struct native_event *)event);
}

void native__look(struct native *native, uint64_t now_ns, bool at_once)
{
	if (!at_once && since(native->halide.read_ns, now_ns) < PROFILE_NS)
		return;
	native->halide.read_ns = now_ns;
	halide__read_profiles(&native->halide, native->calls.collector);
}

void native__free(struct native *native)
{
	drop_plans(&native->pending);
	drop_plans(&native->unwinders);
	executorch__free(&native->executorch);
	halide__free(&native->halide);
	binary__put(native->driver);
	callers__free(&native->calls.callers);
	array__free(&native->calls.sites);
	patterns__free(&native->patterns);
}
