/* The part of native/native.h for CUDA's libraries, which may come late, and in layers. */
#include "native/native.h"

void native__expect_driver(struct native *native, struct modules *modules, struct binary *driver)
{
	const bool had_cuda = native->has_cuda;

	modules__expect(modules, driver);
	native->expects_driver = true;
	native->has_driver = false; /* it may never be loaded */
	native->has_cuda = had_cuda;
}

void native__note_cuda_gap(struct native *native, uint64_t absent_ns)
{
	struct collector *collector = native->calls.collector;

	gpu__lose_sight(&collector->gpu, GPU_GAP_UNATTACHED, absent_ns, clock__now());
	if (!collector->gpu.blocking)
		stats__doubt_settled(&collector->stats, absent_ns);
}

struct older_calls {
	uint64_t than_ns;
	bool any;
};

static bool find_older_call(void *value, void *context)
{
	const struct thread *thread = value;
	struct older_calls *older = context;

	older->any |= thread->cuda.open && thread->cuda.call.begin_ns <= older->than_ns;
	return true;
}

void native__retire_runtime(struct native *native, struct tracer *tracer, uint64_t now_ns)
{
	struct older_calls older = { native->calls.driver_ns, false };

	if (!native->probes_runtime || !older.than_ns || now_ns <= older.than_ns)
		return;
	/* The call that made the runtime load the driver may still need its return probe. */
	map__filter(&native->calls.collector->threads, find_older_call, &older);
	if (older.any)
		return;
	tracer__detach(tracer, NATIVE_BATCH_RUNTIME);
	native->probes_runtime = false;
}
