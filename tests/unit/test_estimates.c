/*
 * Estimates of settled time, on a simulated clock. One thread runs pipelines on a made-up GPU, on
 * which a kernel's grid says something about its time, and not everything.
 */
#include "unit.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "collect/modules.h"
#include "collect/snapshot.h"
#include "runtimes/cuda/attribution.h"

#define US 1000ULL
#define START (1000 * US)
#define DEPTH_MAX 4096
#define LAYER 25
#define FUNCTIONS 6
#define CUDA_KEY 1000

enum stage {
	REQUEST,
	TEXT,
	UNET,
	VAE,
	FETCH,
	BLOCK,
	ATTENTION,
	STAGES
};

static const struct {
	const char *name;
	enum label_kind kind;
} stages[STAGES] = {
	{ "request", LABEL_METHOD },   { "text", LABEL_COMPONENT }, { "unet", LABEL_COMPONENT },
	{ "vae", LABEL_COMPONENT },    { "fetch", LABEL_METHOD },   { "block", LABEL_MODULE },
	{ "attention", LABEL_MODULE },
};

static struct world {
	uint64_t seed, luck;
	uint64_t depth;	     /* of the queue */
	uint64_t host_ns;    /* from one call to the next */
	uint64_t starved;    /* one in so many blocked launches then waits for a processor; or 0 */
	uint64_t late_ns;    /* how long a sync that has waited then waits for a processor */
	bool spins;	     /* and has had none for half of its wait, in turns as long */
	bool has_slow_entry; /* a second entry point, as one whose probes are single-stepped */
	struct collector collector;
	struct attribution cuda;
	struct thread *thread;
	uint64_t now_ns, done_ns, count, queue[DEPTH_MAX];
	uint64_t truth[STAGES], kernels_ns;
} world;

static double uniform(uint64_t *seed)
{
	return (double)(random_next(seed) % 1000000 + 1) / 1000001;
}

static struct label *label(enum label_kind kind, const char *name)
{
	return stats__label(&world.collector.stats, kind, name);
}

/* With `ns`, it enqueues so much work. Otherwise it is a sync. */
static void call(struct gpu_call made, uint64_t ns)
{
	struct gpu_call *told = &attribution__thread(&world.cuda, world.thread)->call;
	uint64_t *oldest = &world.queue[world.count % world.depth];
	uint64_t unblocked_ns;

	made.tid = made.stream = 1;
	made.entry_point = world.has_slow_entry && world.count % 8 == 0;
	made.begin_ns = world.now_ns += world.host_ns;
	*told = made;
	unblocked_ns = world.now_ns + (made.entry_point ? 30 : 4) * US;
	collector__enter(&world.collector, world.thread,
			 &(struct span){ label(LABEL_DEVICE, "cu"), .key = CUDA_KEY,
					 .begin_ns = world.now_ns });
	world.now_ns = MAX(unblocked_ns, (ns ? *oldest : world.done_ns) + 10 * US);
	if (ns && world.starved && world.now_ns > unblocked_ns &&
	    random_next(&world.luck) % world.starved == 0)
		world.now_ns += told->delay_ns = random_next(&world.luck) % (50000 * US);
	if (!ns && world.late_ns && world.now_ns > unblocked_ns) {
		told->turns = 1 + world.spins * (world.now_ns - unblocked_ns) / (2 * world.late_ns);
		told->delay_ns = told->turns * world.late_ns;
		world.now_ns += world.late_ns;
	}
	if (ns) {
		*oldest = world.done_ns = MAX(world.done_ns, world.now_ns) + ns;
		world.count++;
		world.kernels_ns += ns;
	}
	told->outcome = GPU_SUCCEEDED;
	collector__exit(&world.collector, world.thread, CUDA_KEY, world.now_ns);
}

static void sync_stream(void)
{
	call((struct gpu_call){ GPU_SYNC_STREAM }, 0);
}

/* Layers that are alike for the same mean. A few of their kernels take far longer than the rest. */
static void launch(int count, double mean_us)
{
	static const double threads_a_ns[FUNCTIONS] = { 120, 200, 45, 30, 4, 1 };
	static const uint64_t shared[FUNCTIONS] = { 0, 0, 0, 0, 16384, 49152 };
	uint64_t seed = 0;

	for (int i = 0; i < count; i++) {
		uint64_t function;
		double ns, threads;

		if (i % LAYER == 0)
			seed = world.seed * 1000003 + (uint64_t)mean_us;
		function = random_next(&seed) % FUNCTIONS;
		ns = 2000 + mean_us * 500 * pow(log(uniform(&seed)), 2);
		threads = ns * threads_a_ns[function] * exp2(2 * uniform(&seed) - 1);
		call((struct gpu_call){ GPU_LAUNCH, .function = 1 + function,
					.blocks = 1 + (uint64_t)(threads / 256), .threads = 256,
					.bytes = shared[function] },
		     (uint64_t)(ns * (0.95 + 0.1 * uniform(&world.luck))));
	}
}

static void enter(enum stage stage)
{
	struct label *own = label(stages[stage].kind, stages[stage].name);

	world.now_ns += US;
	world.truth[stage] -= MAX(world.now_ns, world.done_ns);
	if (own->kind == LABEL_MODULE)
		modules__enter(&world.collector, world.thread,
			       &(struct module_entry){ own, 1 + stage, .begin_ns = world.now_ns });
	else
		collector__enter(&world.collector, world.thread,
				 &(struct span){ own,
						 stage ? NULL : label(LABEL_PIPELINE, "Images"),
						 1 + stage, world.now_ns });
}

static void leave(enum stage stage)
{
	world.now_ns += US;
	world.truth[stage] += MAX(world.now_ns, world.done_ns);
	collector__exit(&world.collector, world.thread, 1 + stage, world.now_ns);
}

#define IN(stage, work) (enter(stage), work, leave(stage))

static void begin(uint64_t seed, uint64_t depth, uint64_t host_us)
{
	world = (struct world){ seed, seed, depth, host_us * US, .now_ns = START };
	attribution__init(&world.cuda, &world.collector, NULL);
	collector__begin(&world.collector, START);
	world.thread = collector__thread(&world.collector, 1);
	sync_stream();
}

static struct execprof_snapshot *take(struct period period)
{
	return collector__snapshot(&world.collector, &(struct execprof_overview){ 0 }, period,
				   world.now_ns);
}

static struct execprof_snapshot *end(void)
{
	struct execprof_snapshot *snapshot = take((struct period){ 0 });

	collector__free(&world.collector);
	attribution__free(&world.cuda);
	return snapshot;
}

static const struct snapshot_row *row_of(const struct execprof_snapshot *snapshot, enum stage stage)
{
	return snapshot__find(
		snapshot, (struct row_name){ stages[stage].name, "Images", stages[stage].kind });
}

#define assert_near(ns, truth_ns) assert_in_range(ns, (truth_ns)*9 / 10, (truth_ns)*11 / 10)

/* The stages in `near`, a set of bits, must be within 10%. All must be within their errors. */
static void check(unsigned int near)
{
	struct execprof_snapshot *snapshot = end();

	for (enum stage stage = 0; stage < STAGES; stage++) {
		const struct snapshot_row *entry = row_of(snapshot, stage);
		const uint64_t truth_ns = world.truth[stage];

		if (!entry)
			continue;
		assert_true(entry->row.settled.estimated);
		assert_in_range(entry->row.settled.estimate_ns,
				since(entry->row.settled_error_ns, truth_ns),
				truth_ns + entry->row.settled_error_ns);
		if (near & 1U << stage)
			assert_near(entry->row.settled.estimate_ns, truth_ns);
	}
	execprof_snapshot__free(snapshot);
}

/* As in diffusers, the only sync is the one that fetches the image. */
static void generate(int steps, int launches, double unet_us, double vae_us)
{
	enter(REQUEST);
	IN(TEXT, launch(100, 10));
	for (int step = 0; step < steps; step++) {
		IN(UNET, launch(launches, unet_us));
		launch(7, 2); /* the scheduler's */
	}
	IN(VAE, launch(200, vae_us));
	IN(FETCH, sync_stream());
	leave(REQUEST);
}

static void a_full_queue_is_a_clock_at_any_depth(void **state)
{
	static const uint64_t depths[] = { 910, 1022, 1141, 512, 2048 };

	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		begin(1 + i, depths[i], 2);
		world.cuda.gpu.estimator.queue.doublings = depths[i] / 2048;
		generate(5, 1000, 100, 300);
		check(1 << REQUEST | 1 << UNET | 1 << VAE);
	}
}

/* The host pauses between steps, and may lose its processor too. */
static void a_queue_that_runs_empty_now_and_then(void **state)
{
	for (uint64_t seed = 1; seed <= 6; seed++) {
		begin(seed, 1024, 2);
		world.starved = seed % 3 * 50;
		world.has_slow_entry = seed > 3;
		enter(REQUEST);
		for (int step = 0; step < 5; step++) {
			IN(UNET, launch(2500, 30));
			IN(TEXT, world.now_ns += 40000 * US);
		}
		IN(FETCH, sync_stream());
		leave(REQUEST);
		check(1 << REQUEST);
	}
}

static void work_from_before_the_attach_is_in_no_row(void **state)
{
	begin(2, 1022, 2);
	world.done_ns = world.now_ns;
	for (uint64_t i = 0; i < world.depth; i++)
		world.queue[i] = world.done_ns += 200 * US;
	gpu__lose_sight(&world.cuda.gpu, GPU_GAP_UNATTACHED, world.now_ns, world.now_ns);
	generate(5, 1000, 100, 300);
	check(1 << REQUEST | 1 << UNET | 1 << VAE);
}

static void a_denoiser_that_the_gpu_keeps_up_with_leaves_the_wait_to_the_decoder(void **state)
{
	for (uint64_t seed = 1; seed <= 3; seed++) {
		begin(seed, 1024, 20);
		generate(10, 1000, 6, 600);
		check(1 << REQUEST | 1 << UNET | 1 << VAE);
	}
}

static void a_graph_takes_what_the_kernels_cannot_account_for(void **state)
{
	for (uint64_t seed = 1; seed <= 3; seed++) {
		begin(seed, 1024, 5);
		enter(REQUEST);
		for (int step = 0; step < 20; step++)
			IN(UNET,
			   call((struct gpu_call){ GPU_LAUNCH_GRAPH, .function = 99 }, 40000 * US));
		IN(VAE, launch(200, 100));
		IN(FETCH, sync_stream());
		leave(REQUEST);
		check(1 << REQUEST | 1 << UNET);
	}
}

/* Nothing here sets the two apart but their grids, so only the errors are checked. */
static void stages_that_share_their_only_sync(void **state)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		begin(seed, 1024, 2);
		generate(3, 200, 100, 150);
		check(1 << REQUEST);
	}
}

/* A thread that spins may lose its processor often, and only the last time makes it late. */
static void a_sync_that_returns_late(void **state)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		begin(seed, 1024, 2);
		world.spins = seed % 2;
		world.late_ns = (world.spins ? 2 : seed) * 2000 * US;
		generate(1, 200, 1000, 1000);
		check(1 << REQUEST);
	}
}

static void more_launches_and_modules_than_are_kept(void **state)
{
	begin(1, 1024, 20);
	enter(REQUEST);
	enter(UNET);
	for (int i = 0; i < 40000; i++)
		IN(BLOCK, launch(1, 2));
	leave(UNET);
	IN(VAE, launch(200, 600));
	IN(FETCH, sync_stream());
	leave(REQUEST);
	check(1 << REQUEST | 1 << UNET | 1 << VAE | 1 << BLOCK);
}

static void a_wait_outside_all_rows_is_not_counted_again(void **state)
{
	struct execprof_snapshot *snapshot;

	begin(1, 1024, 2);
	IN(UNET, launch(200, 100));
	sync_stream();
	snapshot = end();
	assert_near(snapshot->settled.total_ns, world.truth[UNET]);
	execprof_snapshot__free(snapshot);
}

static void block(double attention_us)
{
	launch(LAYER, 100);
	IN(ATTENTION, launch(LAYER, attention_us));
}

/* The host spends a fifth of a request in its own code, while the GPU is idle. */
static void request_of_blocks(double attention_us)
{
	const uint64_t begin_ns = world.now_ns;

	enter(REQUEST);
	enter(UNET);
	for (int i = 0; i < 40; i++)
		IN(BLOCK, block(attention_us));
	leave(UNET);
	IN(FETCH, sync_stream());
	world.now_ns += (world.now_ns - begin_ns) / 4;
	leave(REQUEST);
}

static void every_view_has_the_estimate(void **state)
{
	uint64_t usual[STAGES], kernels_ns = 0;
	struct execprof_snapshot *snapshot, *interval;
	struct baseline baseline = { 0 };
	const struct slow_request *slowest;

	begin(1, 1024, 2);
	request_of_blocks(200);
	memcpy(usual, world.truth, sizeof(usual));
	execprof_snapshot__free(take((struct period){ .to = &baseline }));
	request_of_blocks(500);
	interval = take((struct period){ &baseline });
	snapshot = end();

	assert_near(row_of(snapshot, ATTENTION)->row.settled.estimate_ns, world.truth[ATTENTION]);
	assert_near(row_of(snapshot, BLOCK)->settled_self_ns,
		    row_of(snapshot, BLOCK)->row.settled.estimate_ns -
			    row_of(snapshot, ATTENTION)->row.settled.estimate_ns);
	assert_near(snapshot->settled.total_ns, world.truth[REQUEST]);
	assert_near((uint64_t)(1000 * snapshot->overview.framework_tax), 200);
	array__for_each(branch, &snapshot->tree) {
		if (!strcmp(branch->row.name, "unet"))
			assert_near(branch->settled_ns, world.truth[UNET]);
		if (!strcmp(branch->row.name, "request"))
			assert_near(branch->settled_self_ns, world.truth[REQUEST] / 5);
	}
	slowest = snapshot->slowest.items;
	assert_string_equal(slowest->stages.items[0].row.name, "unet");
	assert_near(slowest->stages.items[0].settled_ns, world.truth[UNET] - usual[UNET]);
	assert_near(slowest->stages.items[0].settled_usual_ns, usual[UNET]);
	array__for_each(kernel, &snapshot->kernels)
		kernels_ns += kernel->estimate_ns;
	assert_near(kernels_ns, world.kernels_ns);

	assert_near(row_of(interval, UNET)->row.settled.estimate_ns,
		    world.truth[UNET] - usual[UNET]);
	assert_near(interval->settled.ops_ns, world.truth[UNET] - usual[UNET]);
	baseline__free(&baseline);
	execprof_snapshot__free(interval);
	execprof_snapshot__free(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_queue_is_a_clock_at_any_depth),
		cmocka_unit_test(
			a_denoiser_that_the_gpu_keeps_up_with_leaves_the_wait_to_the_decoder),
		cmocka_unit_test(a_queue_that_runs_empty_now_and_then),
		cmocka_unit_test(work_from_before_the_attach_is_in_no_row),
		cmocka_unit_test(a_graph_takes_what_the_kernels_cannot_account_for),
		cmocka_unit_test(stages_that_share_their_only_sync),
		cmocka_unit_test(a_sync_that_returns_late),
		cmocka_unit_test(more_launches_and_modules_than_are_kept),
		cmocka_unit_test(a_wait_outside_all_rows_is_not_counted_again),
		cmocka_unit_test(every_view_has_the_estimate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
