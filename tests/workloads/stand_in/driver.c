/* The stand-in for libcuda. stand_in.h describes it. */
#include "stand_in.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define DEPTH_MAX 8192
#define STREAMS_MAX 16
#define PROMPT_NS 400000
#define COPY_NS 3000
#define COPY_BYTES_A_NS 10
#define SHUT_DOWN 0x321cba00

struct graph {
	uint64_t ns;
};

struct event {
	uint64_t done_ns;
	graph_t capture;
};

struct stream {
	bool taken;
	graph_t capture;
	uint64_t done_ns;
	uint64_t count;
	uint64_t queue[DEPTH_MAX]; /* the deadlines of the latest operations */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream legacy, streams[STREAMS_MAX];
static _Atomic uint64_t all_done_ns, lateness_ns;
static uint64_t depth, batch;
static bool sleeps, blocking;
static char pinned;
static int state;

static _Thread_local struct stream own_stream;
static _Thread_local struct truth own;
static _Thread_local struct {
	uint64_t ns;
	uint64_t stall_ns;
} kernels;

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *value = getenv(name);

	return value ? strtoull(value, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void configure(void)
{
	depth = MIN(setting("STAND_IN_DEPTH", 1024), DEPTH_MAX);
	batch = MIN(setting("STAND_IN_BATCH", 1), depth);
	sleeps = setting("STAND_IN_SLEEPS", 0);
	blocking = setting("CUDA_LAUNCH_BLOCKING", 0);
}

__attribute__((destructor)) static void shut_down(void)
{
	state = SHUT_DOWN;
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static int wait_until(uint64_t deadline_ns)
{
	const struct timespec deadline = { (time_t)(deadline_ns / 1000000000),
					   (long)(deadline_ns % 1000000000) };

	while (now() < deadline_ns) {
		if (sleeps)
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
	}
	return 0;
}

static int synchronise(uint64_t deadline_ns)
{
	const uint64_t begin_ns = now(), due_ns = MAX(deadline_ns, begin_ns) + PROMPT_NS;
	uint64_t end_ns;

	wait_until(deadline_ns);
	end_ns = now();
	lateness_ns += end_ns - MIN(end_ns, due_ns);
	return 0;
}

static struct stream *stream_of(stream_t handle)
{
	return (uintptr_t)handle < 2 ? &legacy : (uintptr_t)handle == 2 ? &own_stream : handle;
}

static uint64_t done_ns_of(stream_t handle)
{
	return __atomic_load_n(&stream_of(handle)->done_ns, __ATOMIC_RELAXED);
}

/* Returns the deadline, or 0 if the operation was captured. */
static uint64_t enqueue(stream_t handle, uint64_t ns)
{
	struct stream *stream = stream_of(handle);
	uint64_t now_ns, done_ns = 0;

	pthread_mutex_lock(&lock);
	while (!stream->capture && stream->queue[stream->count % depth] > (now_ns = now())) {
		const uint64_t room_ns = stream->queue[(stream->count + batch - 1) % depth];

		pthread_mutex_unlock(&lock);
		wait_until(room_ns);
		own.blocked_ns += (int64_t)(now() - now_ns);
		pthread_mutex_lock(&lock);
	}
	if (stream->capture) {
		stream->capture->ns += ns;
	} else {
		done_ns = stream->done_ns = MAX(stream->done_ns, now_ns) + ns;
		stream->queue[stream->count++ % depth] = done_ns;
		all_done_ns = MAX(all_done_ns, done_ns);
		own.own_finish_ns = MAX(own.own_finish_ns, (int64_t)done_ns);
	}
	pthread_mutex_unlock(&lock);
	return done_ns;
}

static int launch(const void *code, stream_t stream, uint64_t ns)
{
	uint64_t done_ns;

	if (!code)
		return INVALID_VALUE;
	if (kernels.stall_ns)
		wait_until(now() + kernels.stall_ns);
	kernels.stall_ns = 0;
	done_ns = enqueue(stream, ns);
	own.launches += done_ns != 0;
	return blocking ? wait_until(done_ns) : 0;
}

static uint64_t copy(enum copy_kind kind, size_t size, stream_t stream)
{
	const uint64_t done_ns = enqueue(stream, COPY_NS + size / COPY_BYTES_A_NS);

	own.copied[kind] += done_ns ? (int64_t)size : 0;
	return done_ns;
}

struct truth stand_in_truth(void)
{
	struct truth truth = own;
	int64_t now_ns;

	pthread_mutex_lock(&lock);
	now_ns = (int64_t)now();
	truth.finish_ns = MAX((int64_t)all_done_ns, now_ns);
	pthread_mutex_unlock(&lock);
	truth.own_finish_ns = MAX(truth.own_finish_ns, now_ns);
	return truth;
}

void stand_in_set_kernels(uint64_t ns)
{
	kernels.ns = ns;
}

void stand_in_smuggle(uint64_t ns)
{
	enqueue(NULL, ns);
}

void stand_in_stall(uint64_t ns)
{
	kernels.stall_ns = ns;
}

uint64_t stand_in_lateness_ns(void)
{
	return lateness_ns;
}

int cuCtxSynchronize_v2(void *context)
{
	return synchronise(all_done_ns);
}

int cuCtxSetCurrent(void *context)
{
	return wait_until(0);
}

/* As in the real one, the handle of a stream that is destroyed soon means another. */
int cuStreamCreate(stream_t *stream, unsigned int flags)
{
	for (*stream = streams; *stream < streams + STREAMS_MAX; ++*stream) {
		if (!(*stream)->taken) {
			**stream = (struct stream){ .taken = true };
			return 0;
		}
	}
	return INVALID_VALUE;
}

int cuStreamDestroy_v2(stream_t stream)
{
	stream->taken = false;
	return 0;
}

int cuStreamSynchronize(stream_t stream)
{
	return synchronise(done_ns_of(stream));
}

int cuStreamSynchronize_ptsz(stream_t stream)
{
	return synchronise(done_ns_of(stream ?: &own_stream));
}

int cuStreamQuery(stream_t stream)
{
	return now() < done_ns_of(stream) ? NOT_READY : 0;
}

int cuStreamWaitEvent(stream_t stream, event_t event, unsigned int flags)
{
	pthread_mutex_lock(&lock);
	stream = stream_of(stream);
	stream->capture = stream->capture ?: event->capture;
	stream->done_ns = MAX(stream->done_ns, event->done_ns);
	pthread_mutex_unlock(&lock);
	return 0;
}

int cuStreamBeginCapture_v2(stream_t stream, int mode)
{
	stream->capture = calloc(1, sizeof(*stream->capture));
	return 0;
}

int cuStreamBeginCapture(stream_t stream)
{
	stream->capture = calloc(sizeof(*stream->capture), 1);
	return !stream->capture;
}

int cuStreamEndCapture(stream_t stream, graph_t *graph)
{
	*graph = stream->capture;
	for (stream = streams; stream < streams + STREAMS_MAX; stream++) {
		if (stream->capture == *graph)
			stream->capture = NULL;
	}
	return 0;
}

int cuEventCreate(event_t *event, unsigned int flags)
{
	*event = calloc(1, sizeof(**event));
	return 0;
}

int cuEventRecord(event_t event, stream_t stream)
{
	event->capture = stream_of(stream)->capture;
	event->done_ns = event->capture ? 0 : done_ns_of(stream);
	return 0;
}

int cuEventSynchronize(event_t event)
{
	return synchronise(event->done_ns);
}

int cuEventQuery(event_t event)
{
	return now() < event->done_ns ? NOT_READY : 0;
}

int cuModuleGetFunction(void **kernel, void *module, const char *name)
{
	*kernel = strdup(name);
	return 0;
}

static int launch_kernel(const void *kernel, stream_t stream)
{
	return launch(kernel, stream, kernels.ns);
}

static int launch_configured(const struct launch_config *config, const void *kernel)
{
	return launch_kernel(kernel, config->stream);
}

static typeof(launch_kernel) *volatile launcher = launch_kernel;
static typeof(launch_configured) *volatile configured_launcher = launch_configured;

__attribute__((noinline)) static int log_failure(int status)
{
	static volatile int latest;

	return latest = status;
}

/*
 * The form of the machine code decides what the probes cost. As in the real driver, a launch checks
 * for a shutdown, calls through a pointer, and logs a status other than 0.
 */
#define FORWARD(call)                                                                              \
	int status;                                                                                \
	if (__builtin_expect(state == SHUT_DOWN, 0))                                               \
		return DEINITIALISED;                                                              \
	status = call;                                                                             \
	return __builtin_expect(status, 0) ? log_failure(status) : status

int cuLaunchKernel(void *kernel, unsigned int gx, unsigned int gy, unsigned int gz, unsigned int bx,
		   unsigned int by, unsigned int bz, unsigned int shared, stream_t stream,
		   void **arguments, void **extra)
{
	FORWARD(launcher(kernel, stream));
}

int cuLaunchKernelEx(const struct launch_config *config, void *kernel, void **arguments,
		     void **extra)
{
	FORWARD(configured_launcher(config, kernel));
}

int cuGraphLaunch(graph_t graph, stream_t stream)
{
	return launch(graph, stream, graph ? graph->ns : 0);
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size)
{
	return synchronise(copy(TO_HOST, size, NULL));
}

/* It waits for the work before it, and not for the copy. */
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size)
{
	wait_until(done_ns_of(NULL));
	copy(TO_DEVICE, size, NULL);
	return 0;
}

/* Into pageable memory, it waits. */
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, stream_t stream)
{
	const uint64_t done_ns = copy(TO_HOST, size, stream);

	return to == &pinned ? 0 : synchronise(done_ns);
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, stream_t stream)
{
	copy(TO_DEVICE, size, stream);
	return 0;
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t size, stream_t stream)
{
	copy(ON_DEVICE, size, stream);
	return 0;
}

int cuMemcpyBatchAsync_v2(void **to, void **from, size_t *sizes, size_t count, void *attributes,
			  size_t *indexes, size_t attribute_count, stream_t stream)
{
	for (size_t i = 0; i < count; i++)
		enqueue(stream, sizes[i] / COPY_BYTES_A_NS);
	return 0;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t size, stream_t stream)
{
	enqueue(stream, COPY_NS + size / COPY_BYTES_A_NS);
	return 0;
}

int cuMemAlloc_v2(void **memory, size_t size)
{
	*memory = NULL;
	own.allocations++;
	own.allocated += (int64_t)size;
	return 0;
}

int cuMemHostAlloc(void **memory, size_t size, unsigned int flags)
{
	*memory = &pinned;
	own.allocations++;
	own.allocated += (int64_t)size;
	return 0;
}
