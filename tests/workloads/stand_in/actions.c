#include "actions.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "stand_in.h"

#define STREAMS 8 /* the first three are the default ones */
#define EVENTS 8

static stream_t streams[STREAMS] = { NULL, (stream_t)1, (stream_t)2 };
static _Thread_local event_t events[EVENTS];
static _Thread_local graph_t graph;
static void *pinned;
static char kernel, pageable;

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

static void launch(long stream, long count, long mean_us, int even)
{
	const struct launch_config config = { { 1, 2, 3 }, { 4, 5, 6 }, 7, streams[stream] };

	stand_in_set_kernels(1000 * mean_us, even);
	while (count--) {
		if (count % 8)
			cudaLaunchKernel(&kernel, config.grid, config.block, NULL, 7,
					 config.stream);
		else
			cudaLaunchKernelExC(&config, &kernel, NULL);
	}
}

/* As PyTorch's .item() and .cpu() do. */
__attribute__((noinline)) static void fetch(long stream, long bytes, void *to)
{
	cudaMemcpyAsync(to, NULL, bytes, TO_HOST, streams[stream]);
	cudaStreamSynchronize(streams[stream]);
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
