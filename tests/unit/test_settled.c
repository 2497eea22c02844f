/*
 * Settled times on a simulated clock: threads run random programs on a made-up GPU, whose truth
 * must lie within the bounds at every snapshot. Unlike in a real process, threads interleave at
 * will.
 */
#include "unit.h"

#include <string.h>
#include <sys/param.h>

#include "collect/snapshot.h"
#include "runtimes/cuda/attribution.h"

#define US 1000ULL
#define START (1000 * US)
#define THREADS 3
#define STREAMS 3
#define EVENTS 4
#define STAGES 24
#define NESTING 3
#define DEPTH_MAX 64
#define CUDA_KEY 1000

struct actor {
	uint32_t tid;
	uint64_t now_ns;
	enum {
		RUNNING,
		CALLING,
		RETURNING,
	} state;
	struct gpu_call call;
	bool lost; /* its latest event was */
	struct frame {
		int stage;
		uint64_t finish_ns[2];
	} stack[NESTING];
	int depth;
	uint64_t done_ns; /* its own work */
};

static struct world {
	uint64_t seed;
	struct collector collector;
	struct attribution cuda;
	struct actor actors[THREADS];
	int threads, streams, depth;
	bool blocking, loses;
	uint64_t losing_until_ns;

	uint64_t done_ns, events[EVENTS];
	struct {
		uint64_t done_ns, count, queue[DEPTH_MAX];
	} lanes[STREAMS];
	uint64_t truth[STAGES][2]; /* with all threads' work, and with the thread's own */
	size_t tight;
} world;

static uint64_t below(uint64_t limit)
{
	return random_next(&world.seed) % limit;
}

/* Mostly short, and now and then hundreds of times as long. */
static uint64_t some_ns(uint64_t usual_ns)
{
	return 1 + below(usual_ns << (below(4) ? 0 : below(10)));
}

static struct label *stage_label(int stage)
{
	return stats__label(&world.collector.stats, LABEL_METHOD, (char[]){ 'A' + stage, '\0' });
}

/* The thread that is to be told of the actor's event, or NULL if that is lost. */
static struct thread *tell(struct actor *actor)
{
	struct thread *thread = collector__thread(&world.collector, actor->tid);

	if (world.loses && world.cuda.gpu.streams.several && !below(200))
		world.losing_until_ns = actor->now_ns + some_ns(100 * US);
	if (actor->now_ns < world.losing_until_ns && below(2)) {
		gpu__lose_sight(&world.cuda.gpu, GPU_GAP_LOST, actor->now_ns, actor->now_ns);
		/* A call whose entry is lost may enqueue at any time, so no high bound holds. */
		world.collector.stats.lost_events += world.threads > 1;
		actor->lost = true;
		return NULL;
	}
	if (actor->lost) {
		gpu__lose_sight(&world.cuda.gpu, GPU_GAP_LOST, actor->now_ns, actor->now_ns);
		collector__abandon(&world.collector, thread, 0, actor->now_ns);
	}
	actor->lost = false;
	return thread;
}

static void read_finish(const struct actor *actor, uint64_t finish_ns[2])
{
	finish_ns[0] = MAX(actor->now_ns, world.done_ns);
	finish_ns[1] = MAX(actor->now_ns, actor->done_ns);
}

static void enter_stage(struct actor *actor)
{
	struct frame *frame = &actor->stack[actor->depth++];
	struct thread *thread = tell(actor);

	/* With losses, the test could not tell which of two recursive calls was counted. */
	frame->stage = world.loses ? (int)below(STAGES / NESTING) * NESTING + actor->depth - 1
				   : (int)below(STAGES);
	read_finish(actor, frame->finish_ns);
	if (thread)
		collector__enter(&world.collector, thread,
				 &(struct span){ stage_label(frame->stage), .key = actor->depth,
						 .begin_ns = actor->now_ns });
}

static void leave_stage(struct actor *actor)
{
	const uint64_t key = actor->depth--;
	const struct frame *frame = &actor->stack[actor->depth];
	struct thread *thread = tell(actor);
	bool counts = thread && thread__find(thread, key) >= 0;
	uint64_t finish_ns[2];

	for (int depth = 0; depth < actor->depth; depth++)
		counts &= actor->stack[depth].stage != frame->stage;
	read_finish(actor, finish_ns);
	for (int way = 0; counts && way < 2; way++)
		world.truth[frame->stage][way] += finish_ns[way] - frame->finish_ns[way];
	if (thread)
		collector__exit(&world.collector, thread, key, actor->now_ns);
}

static void begin_call(struct actor *actor)
{
	static const enum gpu_verb verbs[] = {
		GPU_LAUNCH_GRAPH,  GPU_ENQUEUE,	    GPU_COPY_ASYNC,   GPU_COPY,
		GPU_SYNC_DEVICE,   GPU_SYNC_STREAM, GPU_SYNC_STREAM,  GPU_SYNC_EVENT,
		GPU_QUERY_STREAM,  GPU_QUERY_EVENT, GPU_RECORD_EVENT, GPU_AWAIT_EVENT,
		GPU_RECORD_DEVICE, GPU_FILL,
	};
	struct thread *thread = tell(actor);
	const enum gpu_verb verb = below(2) ? GPU_LAUNCH : verbs[below(ARRAY_SIZE(verbs))];

	actor->call = (struct gpu_call){
		.verb = verb,
		.direction = below(GPU_DIRECTIONS),
		.tid = actor->tid,
		.stream = 1 + below(world.streams),
		/* Two threads that use one event at once have a race of their own. */
		.subject = 1 + (world.threads > 1 ? actor->tid - 1 : below(EVENTS)),
		.function = below(4),
		.blocks = some_ns(100),
		.threads = 128,
		.bytes = verb == GPU_FILL ? some_ns(100 * US) : 0,
		.begin_ns = actor->now_ns,
	};
	if (!thread)
		return;
	attribution__thread(&world.cuda, thread)->call = actor->call;
	collector__enter(&world.collector, thread,
			 &(struct span){ stats__label(&world.collector.stats, LABEL_DEVICE, "cu"),
					 .key = CUDA_KEY, .begin_ns = actor->now_ns });
}

/* Returns when the work that the call waits for is done. UINT64_MAX if the queue is full. */
static uint64_t take_effect(struct actor *actor)
{
	struct gpu_call *call = &actor->call;
	typeof(world.lanes[0]) *lane = &world.lanes[call->stream - 1];
	uint64_t *event = &world.events[call->subject - 1];
	uint64_t *oldest = &lane->queue[lane->count % world.depth];

	call->outcome = below(50) ? GPU_SUCCEEDED : GPU_FAILED;
	if (call->outcome == GPU_FAILED && call->verb != GPU_RECORD_EVENT &&
	    call->verb != GPU_RECORD_DEVICE)
		return 0;
	call->outcome = GPU_SUCCEEDED;
	if (gpu_verb__enqueues(call->verb) && *oldest > actor->now_ns) {
		actor->now_ns = *oldest;
		return UINT64_MAX;
	}
	if (gpu_verb__enqueues(call->verb)) {
		const uint64_t ns =
			call->verb == GPU_FILL ? 1 + below(call->bytes) : some_ns(300 * US);

		*oldest = lane->done_ns = MAX(lane->done_ns, actor->now_ns) + ns;
		lane->count++;
		world.done_ns = MAX(world.done_ns, lane->done_ns);
		actor->done_ns = MAX(actor->done_ns, lane->done_ns);
	}
	if (call->verb == GPU_RECORD_EVENT)
		*event = lane->done_ns;
	if (call->verb == GPU_RECORD_DEVICE)
		*event = world.done_ns;
	if (call->verb == GPU_AWAIT_EVENT)
		lane->done_ns = MAX(lane->done_ns, *event);
	if ((call->verb == GPU_QUERY_STREAM && lane->done_ns > actor->now_ns) ||
	    (call->verb == GPU_QUERY_EVENT && *event > actor->now_ns))
		call->outcome = GPU_NOT_READY;
	if (call->verb == GPU_SYNC_STREAM || (world.blocking && gpu_verb__launches(call->verb)) ||
	    (gpu_verb__copies(call->verb) && call->direction == GPU_TO_HOST &&
	     (call->verb == GPU_COPY || below(2))))
		return lane->done_ns;
	return call->verb == GPU_SYNC_DEVICE  ? world.done_ns
	       : call->verb == GPU_SYNC_EVENT ? *event
					      : 0;
}

static void end_call(struct actor *actor)
{
	struct thread *thread = tell(actor);

	if (!thread)
		return;
	attribution__thread(&world.cuda, thread)->call.outcome = actor->call.outcome;
	attribution__thread(&world.cuda, thread)->call.delay_ns = actor->call.delay_ns;
	collector__exit(&world.collector, thread, CUDA_KEY, actor->now_ns);
}

/* The thread loses its processor, inside a call. */
static void delay(struct actor *actor)
{
	const uint64_t ns = below(10) ? 0 : some_ns(200 * US);

	actor->call.delay_ns += ns;
	actor->now_ns += ns + 1;
}

static void step(struct actor *actor)
{
	const uint64_t luck = below(10);
	uint64_t until_ns;

	if (actor->state == CALLING) {
		until_ns = take_effect(actor);
		if (until_ns == UINT64_MAX)
			return;
		actor->now_ns =
			MAX(actor->now_ns, until_ns) + below(GPU_TOLERANCE_NS - 2) * !!until_ns;
		delay(actor);
		actor->state = RETURNING;
		return;
	}
	if (actor->state == RETURNING) {
		end_call(actor);
		actor->state = RUNNING;
	} else if (luck < 2 && actor->depth < NESTING) {
		enter_stage(actor);
	} else if (luck < 4 && actor->depth) {
		leave_stage(actor);
	} else {
		begin_call(actor);
		delay(actor);
		actor->state = CALLING;
		return;
	}
	actor->now_ns += some_ns(20 * US);
}

static void check(uint64_t seed, uint64_t now_ns)
{
	struct execprof_snapshot *snapshot = collector__snapshot(
		&world.collector, &(struct execprof_overview){ 0 }, (struct period){ 0 }, now_ns);
	const struct execprof_row *row;

	for (size_t i = 0; (row = execprof_snapshot__row(snapshot, EXECPROF_METHODS, i)); i++) {
		const struct execprof_settled *settled = &row->settled;

		for (int way = 0; settled->status && way < 2; way++) {
			const uint64_t truth = world.truth[row->name[0] - 'A'][way];

			if (truth < settled->low_ns ||
			    (truth > settled->high_ns && !settled->unbounded))
				fail_msg("seed %lu, row %s, way %d: %lu is not in %lu to %lu", seed,
					 row->name, way, truth, settled->low_ns, settled->high_ns);
		}
		if (settled->estimated)
			assert_in_range(settled->estimate_ns, settled->low_ns,
					settled->unbounded ? UINT64_MAX : settled->high_ns);
		world.tight += settled->status && row->launches && !settled->unbounded &&
			       10 * settled->low_ns >= 9 * settled->high_ns;
	}
	execprof_snapshot__free(snapshot);
}

static void run(uint64_t seed, int threads, int streams, bool loses)
{
	world = (struct world){ seed, .threads = threads, .streams = streams, .loses = loses };
	world.depth = 1 + (int)below(DEPTH_MAX);
	attribution__init(&world.cuda, &world.collector, NULL);
	world.cuda.gpu.blocking = world.blocking = !below(8);
	for (int i = 0; i < threads; i++)
		world.actors[i] = (struct actor){ i + 1, START + below(US), .state = RUNNING };
	collector__begin(&world.collector, START);
	for (int steps = 1; steps <= 600; steps++) {
		struct actor *next = world.actors;

		for (int i = 1; i < threads; i++)
			next = world.actors[i].now_ns < next->now_ns ? &world.actors[i] : next;
		if (steps % 100 == 0)
			check(seed, next->now_ns);
		step(next);
	}
	collector__free(&world.collector);
	attribution__free(&world.cuda);
}

/* Bounds of 0 to infinity would hold too, so some must be close. */
static void run_many(int threads, int streams, bool loses, size_t tight_min)
{
	const char *more = getenv("SEEDS");
	size_t tight = 0;

	for (uint64_t seed = 0; seed < (more ? strtoull(more, NULL, 10) : 400); seed++) {
		run(seed, threads, streams, loses);
		tight += world.tight;
	}
	assert_in_range(tight, tight_min, SIZE_MAX);
}

static void one_thread_on_one_stream(void **state)
{
	run_many(1, 1, false, 1000);
}

static void several_streams(void **state)
{
	run_many(1, STREAMS, false, 500);
}

static void several_threads_on_one_stream(void **state)
{
	run_many(THREADS, 1, false, 20);
}

static void several_threads_and_streams(void **state)
{
	run_many(THREADS, STREAMS, false, 5);
}

static void lost_events(void **state)
{
	run_many(1, 2, true, 500);
	run_many(THREADS, STREAMS, true, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_thread_on_one_stream),
		cmocka_unit_test(several_streams),
		cmocka_unit_test(several_threads_on_one_stream),
		cmocka_unit_test(several_threads_and_streams),
		cmocka_unit_test(lost_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
