#include "actions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "stand_in.h"

#define STREAMS 8 /* the first three are the default ones */
#define EVENTS 8
#define LAYER_KERNELS 25
#define TAIL_SIGMA 1.2 /* of a log-normal distribution */

static stream_t streams[STREAMS] = { NULL, (stream_t)1, (stream_t)2 };
static _Thread_local event_t events[EVENTS];
static _Thread_local graph_t graph;
static _Thread_local unsigned short jitter[3];
static void *pinned;
static char pageable;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	int calls;
	struct truth sides[2];
} books[STAGES_MAX];

__attribute__((constructor)) static void set_up(void)
{
	for (int i = 3; i < STREAMS; i++)
		cudaStreamCreate(&streams[i]);
	cudaHostAlloc(&pinned, 1, 0);
}

static event_t event(long index)
{
	if (!events[index])
		cudaEventCreate(&events[index]);
	return events[index];
}

#define KERNEL(name)                                                                               \
	void name(void)                                                                            \
	{                                                                                          \
		__asm__ volatile("");                                                              \
	}

KERNEL(kernel_add)
KERNEL(kernel_copy)
KERNEL(kernel_norm)
KERNEL(kernel_softmax)
KERNEL(kernel_convolution)
KERNEL(kernel_product)

/* On a GPU, a thread of one kernel does a hundred times the work of a thread of another. */
static const struct {
	void (*stub)(void);
	double threads_a_ns;
	size_t shared;
} functions[] = {
	{ kernel_add, 120 },
	{ kernel_copy, 200 },
	{ kernel_norm, 45 },
	{ kernel_softmax, 30 },
	{ kernel_convolution, 4, 16384 },
	{ kernel_product, 1, 49152 },
};

struct kernel {
	void *stub;
	struct launch_config config;
	double ns;
};

/*
 * A layer's kernels, which are the same for the same mean. Unless `even`, a few take far longer
 * than the rest. A grid says something about its kernel's time, and not everything.
 */
static void make_layer(struct kernel *layer, long count, long mean_us, int even)
{
	unsigned short seed[3] = { 1, mean_us, mean_us >> 16 };
	double sum = 0;

	for (long i = 0; i < count; i++) {
		const double normal =
			sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));

		sum += layer[i].ns = even ? 1 : exp(TAIL_SIGMA * normal);
	}
	for (long i = 0; i < count; i++) {
		const long function =
			nrand48(seed) % (long)(sizeof(functions) / sizeof(*functions));
		const double ns = layer[i].ns * 1000 * (double)(mean_us * count) / sum;
		const double threads =
			ns * functions[function].threads_a_ns * exp2(2 * erand48(seed) - 1);

		layer[i] = (struct kernel){
			functions[function].stub,
			{ { 1 + (unsigned int)(threads / 512), 2, 1 },
			  { 32, 4, 2 },
			  functions[function].shared },
			ns,
		};
	}
}

__attribute__((noinline)) static void launch(long stream, long count, long mean_us, int even)
{
	const long size = count < LAYER_KERNELS ? count : LAYER_KERNELS;
	struct kernel layer[LAYER_KERNELS];

	make_layer(layer, size, mean_us, even);
	for (long i = 0; i < count; i++) {
		struct kernel *kernel = &layer[i % size];
		struct launch_config *config = &kernel->config;

		config->stream = streams[stream];
		stand_in_set_kernels(
			(uint64_t)(kernel->ns * (even ? 1 : 0.95 + 0.1 * erand48(jitter))));
		if ((count - 1 - i) % 8)
			cudaLaunchKernel(kernel->stub, config->grid, config->block, NULL,
					 config->shared, config->stream);
		else
			cudaLaunchKernelExC(config, kernel->stub, NULL);
	}
}

/* As PyTorch's .item() and .cpu() do. */
__attribute__((noinline)) static void fetch(long stream, long bytes, void *to)
{
	cudaMemcpyAsync(to, NULL, bytes, TO_HOST, streams[stream]);
	cudaStreamSynchronize(streams[stream]);
}

static void copy_batch(long stream, long count, long bytes)
{
	size_t *sizes = calloc(count, sizeof(*sizes));

	for (long i = 0; i < count; i++)
		sizes[i] = bytes;
	cudaMemcpyBatchAsync(NULL, NULL, sizes, count, NULL, NULL, 0, streams[stream]);
	free(sizes);
}

static void poll_until_done(long stream, long index)
{
	while (index < 0 ? cudaStreamQuery(streams[stream]) : cudaEventQuery(event(index)))
		usleep(100);
}

static void spin(long us)
{
	for (const clock_t start = clock(); clock() - start < us;)
		continue;
}

static void renew(long stream)
{
	cudaStreamDestroy(streams[stream]);
	cudaStreamCreate(&streams[stream]);
}

#define ON(word, statement)                                                                        \
	if (!strcmp(verb, word)) {                                                                 \
		statement;                                                                         \
		return;                                                                            \
	}

void act(const char *action)
{
	char verb[16] = "", *rest = strchrnul(action, ' ');
	const long a = strtol(rest, &rest, 10), b = strtol(rest, &rest, 10);
	const long c = strtol(rest, &rest, 10);

	sscanf(action, "%15s", verb);
	ON("host", usleep(a))
	ON("spin", spin(a))
	ON("launch", launch(a, b, c, 0))
	ON("launch_even", launch(a, b, c, 1))
	ON("fail",
	   cudaLaunchKernel(NULL, (struct dim3){ 0 }, (struct dim3){ 0 }, NULL, 0, streams[a]))
	ON("fill", cudaMemsetAsync(NULL, 0, b, streams[a]))
	ON("upload", cudaMemcpyAsync(NULL, &pageable, b, TO_DEVICE, streams[a]))
	ON("move", cudaMemcpyAsync(NULL, NULL, b, ON_DEVICE, streams[a]))
	ON("batch", copy_batch(a, b, c))
	ON("open", open(action + strlen("open "), O_RDONLY))
	ON("fetch", fetch(a, b, &pageable))
	ON("fetch_pinned", fetch(a, b, pinned))
	ON("download", cudaMemcpy(&pageable, NULL, a, TO_HOST))
	ON("send", cudaMemcpy(NULL, &pageable, a, TO_DEVICE))
	ON("allocate", cudaMalloc(&(void *){ NULL }, a))
	ON("sync", cudaDeviceSynchronize())
	ON("sync_stream", cudaStreamSynchronize(streams[a]))
	ON("sync_own", cudaStreamSynchronize_ptsz(NULL))
	ON("sync_event", cudaEventSynchronize(event(a)))
	ON("poll_stream", poll_until_done(a, -1))
	ON("poll_event", poll_until_done(0, a))
	ON("record", cudaEventRecord(event(b), streams[a]))
	ON("await", cudaStreamWaitEvent(streams[a], event(b), 0))
	ON("capture", cudaStreamBeginCapture(streams[a], 0))
	ON("capture_of_old", stand_in_begin_capture_of_old(streams[a]))
	ON("end_capture", cudaStreamEndCapture(streams[a], &graph))
	ON("replay", cudaGraphLaunch(graph, streams[a]))
	ON("smuggle", stand_in_smuggle(1000 * a))
	ON("stall", stand_in_stall(1000 * a))
	ON("renew", renew(a))
	ON("device", cudaSetDevice((int)a))
	abort();
}

void keep_books(int stage, enum side side, int sign)
{
	const struct truth truth = stand_in_truth();
	const int64_t *numbers = (const int64_t *)&truth;
	int64_t *sums = (int64_t *)&books[stage].sides[side];

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < sizeof(truth) / sizeof(*numbers); i++)
		sums[i] += sign * numbers[i];
	books[stage].calls += side == INSIDE && sign > 0;
	pthread_mutex_unlock(&lock);
}

void print_books(void)
{
	printf("{\"lateness_ns\": %" PRIu64 ", \"stages\": [", stand_in_lateness_ns());
	for (int i = 0; i < STAGES_MAX; i++) {
		const struct truth *in = &books[i].sides[INSIDE], *out = &books[i].sides[OUTSIDE];

		printf("%s{\"settled\": [%ld, %ld], \"own_settled\": [%ld, %ld], \"blocked_ns\": %ld, "
		       "\"counts\": {\"calls\": %d, \"launches\": %ld, \"bytes_to_device\": %ld, "
		       "\"bytes_to_host\": %ld, \"bytes_on_device\": %ld, \"allocations\": %ld, "
		       "\"bytes_allocated\": %ld}}",
		       i ? ", " : "", in->finish_ns, out->finish_ns, in->own_finish_ns,
		       out->own_finish_ns, in->blocked_ns, books[i].calls, in->launches,
		       in->copied[TO_DEVICE], in->copied[TO_HOST], in->copied[ON_DEVICE],
		       in->allocations, in->allocated);
	}
	puts("]}");
	fflush(stdout);
	memset(books, 0, sizeof(books));
}
