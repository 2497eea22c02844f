#include "runtimes/cuda/cuda.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "runtimes/cuda/cuda_calls.h"

#define QUEUES_VARIABLE "CUDA_SCALE_LAUNCH_QUEUES"
#define BLOCKING_VARIABLE "CUDA_LAUNCH_BLOCKING"
#define NAMING_INTERVAL_NS (500 * NS_PER_MS) /* new callers come in bursts */
#define CUDART_BATCH (TRACER_BATCHES - 1)

struct cuda {
	struct runtime runtime;
	struct attribution attribution;
	struct cuda_libraries libraries;
	bool expects_driver; /* it is probed already, should it be loaded */
	bool probes_cudart;
	bool has_counted_gpus;
	uint64_t named_ns;  /* when callers were last named */
	uint64_t driver_ns; /* when the driver's probes were in; or 0 */

	/* Of the file that is being searched. */
	bool wants_cudart;
	ARRAY(struct variant {
		struct symbol symbol;
		char name[64];
	})
	variants; /* the per-thread ones, which come last in case they are only aliases */
};

static int init(void *self, const struct native_config *config, struct execprof_error *error)
{
	const char *mode = config->options->cuda ?: "all";
	struct cuda *cuda = self;

	if (strcmp(mode, "all") != 0 && strcmp(mode, "waits") != 0)
		return error__usage(error, "--cuda %s: expected all or waits", mode);
	attribution__init(&cuda->attribution, config->collector, config->py);
	cuda->attribution.gpu.unwatched = !strcmp(mode, "waits");
	return 0;
}

static void free_cuda(void *self)
{
	struct cuda *cuda = self;

	attribution__free(&cuda->attribution);
	binary__put(cuda->libraries.driver);
}

const struct cuda_libraries *cuda__libraries(const struct native *native)
{
	return &((const struct cuda *)native__runtime(native, &cuda_runtime))->libraries;
}

struct attribution *cuda__attribution(struct native *native)
{
	return &((struct cuda *)native__runtime(native, &cuda_runtime))->attribution;
}

/* --- Finding the libraries --- */

static bool begin_search(void *self, const struct modules *modules)
{
	struct cuda *cuda = self;

	cuda->wants_cudart = !modules__has_name(modules, cuda__is_driver_file);
	return cuda->wants_cudart;
}

static void trace(struct cuda *cuda, struct search *search, const struct symbol *symbol)
{
	struct native_site site = { NATIVE_ENTER, .runtime = &cuda->runtime };

	if (!search__claim(search, symbol, cuda))
		return;
	site.label = stats__label(&cuda->runtime.collector->stats, LABEL_DEVICE, symbol->name);
	site.signature = cuda_entry__index(cuda__find(symbol->name, &site.is_variant));
	cuda->runtime.found |= search__trace(search, symbol, symbol->name, site, true);
}

static bool is_wanted(const struct cuda *cuda, const struct cuda_entry *entry)
{
	if (cuda_entry__is_runtime(entry) && !cuda->wants_cudart)
		return false;
	return !cuda->attribution.gpu.unwatched || gpu_verb__syncs(entry->verb) ||
	       gpu_verb__copies(entry->verb);
}

static bool visit(void *self, struct search *search, const struct symbol *symbol)
{
	struct cuda *cuda = self;
	bool per_thread;
	const struct cuda_entry *entry = cuda__find(symbol->name, &per_thread);
	struct variant *variant;

	if (!entry || !is_wanted(cuda, entry))
		return entry;
	if (per_thread && (variant = array__add(&cuda->variants))) {
		variant->symbol = *symbol;
		snprintf(variant->name, sizeof(variant->name), "%s", symbol->name);
	} else {
		trace(cuda, search, symbol);
	}
	return true;
}

static void end_search(void *self, struct search *search)
{
	const struct native_plan *plan = search__plan(search);
	struct cuda *cuda = self;
	char *files = cuda->libraries.files;

	array__for_each(variant, &cuda->variants) {
		variant->symbol.name = variant->name;
		trace(cuda, search, &variant->symbol);
	}
	array__free(&cuda->variants);
	if (native_plan__has_runtime(plan, self))
		text__append(files, sizeof(cuda->libraries.files), "%s%s", files[0] ? ", " : "",
			     plan->binary->path);
}

static void offer(void *self, const struct module *module)
{
	struct cuda *cuda = self;

	if (!cuda__is_driver_file(module->binary->name))
		return;
	cuda->runtime.found = cuda->libraries.has_driver = true;
	if (!cuda->libraries.driver)
		cuda->libraries.driver = binary__get(module->binary);
}

void cuda__expect_driver(struct native *native, struct modules *modules, struct binary *driver)
{
	struct cuda *cuda = native__runtime(native, &cuda_runtime);
	const bool was_found = cuda->runtime.found;

	modules__expect(modules, driver);
	cuda->expects_driver = true;
	cuda->libraries.has_driver = false; /* it may never be loaded */
	cuda->runtime.found = was_found;
}

static void read_environment(void *self, const struct environment *environment, bool awaits_exec)
{
	struct cuda *cuda = self;
	struct process *process = cuda->runtime.process;
	struct gpu *gpu = &cuda->attribution.gpu;

	/* A fork of ours has our environment, which /proc shows only as it was when we started. */
	if (awaits_exec) {
		gpu->blocking = (getenv(BLOCKING_VARIABLE) ?: "")[0] == '1';
	} else {
		const char value = process__variable(process, BLOCKING_VARIABLE);

		/* A process that is ending, or is in an exec, shows no environment at all. */
		if (value || process__has_environment(process))
			gpu->blocking = value == '1';
	}
	if (cuda->runtime.found) {
		const char scale = awaits_exec ? (getenv(QUEUES_VARIABLE) ?: "")[0]
					       : process__variable(process, QUEUES_VARIABLE);

		if (scale == '2' || scale == '4')
			gpu->estimator.queue.doublings = (scale - '0') / 2;
	}
	if (cuda->runtime.found && environment__has(environment, process, BLOCKING_VARIABLE "=1"))
		gpu->says_blocking = true;
}

/* --- Moving from cudart to the driver --- */

static bool is_in_cudart(const struct native_site *site)
{
	return site->signature && cuda_entry__is_runtime(cuda_entry__at(site->signature));
}

static bool before_attach(void *self, struct native_plan *plan, struct tracer *tracer,
			  uint64_t absent_ns)
{
	struct cuda *cuda = self;

	cuda_calls__describe(tracer__cuda_signatures(tracer));
	array__for_each(planned, &plan->sites) {
		if (planned->site.action <= NATIVE_ENTER && !is_in_cudart(&planned->site))
			return true; /* the plan has more than cudart, and must stay */
	}
	if (cuda->libraries.has_driver || (absent_ns && cuda->expects_driver))
		return false;
	plan->batch = CUDART_BATCH;
	cuda->probes_cudart = true;
	return true;
}

static void after_attach(void *self, struct tracer *tracer)
{
	struct cuda *cuda = self;

	if (cuda->libraries.has_driver && !cuda->driver_ns)
		cuda->driver_ns = clock__now();
}

/* Sets a bit for each file that is named as a GPU's device is. */
static void note_gpu(const char *path, uint64_t bytes, void *gpus)
{
	const char *name = strrchr(path, '/') ?: path;
	char *end;
	unsigned long number;

	if (!text__begins(name, "/nvidia"))
		return;
	name += strlen("/nvidia");
	number = strtoul(name, &end, 10);
	if (end > name && !*end)
		*(uint64_t *)gpus |= 1ULL << number % 64;
}

/* The devices that threads chose before the attach can differ only if several are open. */
static void check_devices(struct cuda *cuda, uint64_t now_ns)
{
	struct attribution *attribution = &cuda->attribution;
	uint64_t gpus = 0;

	if (cuda->has_counted_gpus || attribution->gpu.devices != GPU_DEVICES_UNSURE)
		return;
	cuda->has_counted_gpus = true;
	process__for_each_file(cuda->runtime.process, "", note_gpu, &gpus);
	if (__builtin_popcountll(gpus) > 1)
		gpu__distrust_syncs(&attribution->gpu, now_ns);
}

static void poll_cuda(void *self, struct tracer *tracer, uint64_t now_ns)
{
	struct cuda *cuda = self;

	/* The call that made cudart load the driver may still need its return probe. */
	if (cuda->probes_cudart && cuda->driver_ns && now_ns > cuda->driver_ns &&
	    !attribution__has_call_from(&cuda->attribution, cuda->driver_ns)) {
		tracer__detach(tracer, CUDART_BATCH);
		cuda->probes_cudart = false;
	}
	if (now_ns > cuda->named_ns + NAMING_INTERVAL_NS) {
		cuda->named_ns = now_ns;
		callers__name(&cuda->attribution.callers);
	}
}

/* --- Calls --- */

/* An operation counts once, though both layers may report it. */
static bool enter(void *self, const struct native_hit *hit)
{
	const struct cuda_event *event = (const struct cuda_event *)hit->event;
	const struct cuda_entry *entry = cuda_entry__at(hit->site->signature);
	struct cuda *cuda = self;
	struct cuda_thread *thread = attribution__thread(&cuda->attribution, hit->thread);

	if (!thread || thread->in_call ||
	    (cuda->driver_ns && event->call.head.time_ns > cuda->driver_ns &&
	     is_in_cudart(hit->site)))
		return false;
	cuda_calls__read_entry(&thread->call, entry, hit->site->is_variant, event);
	thread->caller = NULL;
	if (gpu_verb__launches(entry->verb))
		thread->call.name = kernel_names__find(
			&cuda->attribution.kernel_names, &cuda->attribution.callers, event,
			thread->call.function, entry->verb == GPU_LAUNCH_GRAPH);
	if (gpu_call__may_block(entry->verb, entry->direction))
		thread->caller = callers__find(&cuda->attribution.callers, event);
	return true;
}

static void leave(void *self, const struct native_hit *hit)
{
	struct cuda *cuda = self;

	cuda_calls__read_return(&attribution__thread(&cuda->attribution, hit->thread)->call,
				hit->event);
	check_devices(cuda, hit->event->head.time_ns);
}

static void handle(void *self, const struct event *event)
{
	if (event->type == EVENT_CUDA_KERNEL)
		kernel_names__note_lookup(&((struct cuda *)self)->attribution.kernel_names,
					  (const struct cuda_kernel_event *)event);
}

static void note_gap(void *self, enum native_gap gap, uint64_t from_ns, uint64_t until_ns)
{
	struct attribution *attribution = &((struct cuda *)self)->attribution;

	gpu__lose_sight(&attribution->gpu,
			gap == NATIVE_GAP_LOST ? GPU_GAP_LOST : GPU_GAP_UNATTACHED, from_ns,
			until_ns);
	if (gap == NATIVE_GAP_UNATTACHED && !attribution->gpu.blocking)
		attribution__doubt(attribution, from_ns);
}

static void note_exec(void *self, uint64_t now_ns)
{
	gpu__restart(&((struct cuda *)self)->attribution.gpu, now_ns);
}

const struct runtime_ops cuda_runtime = {
	.title = "the CUDA libraries",
	.size = sizeof(struct cuda),
	.init = init,
	.free = free_cuda,
	.begin_search = begin_search,
	.visit = visit,
	.end_search = end_search,
	.offer = offer,
	.end_scan = read_environment,
	.before_attach = before_attach,
	.after_attach = after_attach,
	.enter = enter,
	.leave = leave,
	.handle = handle,
	.gap = note_gap,
	.exec = note_exec,
	.poll = poll_cuda,
};
