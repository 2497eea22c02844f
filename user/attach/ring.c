#include "attach/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"

#define PAUSE_US 100
#define PAUSES_MAX 5000
#define KEPT_BYTES_MAX (1 << 20)
#define HEAD_START_US 1000 /* of a drain over the spooler, after a wake-up */
#define WORDS(bytes) howmany(bytes, sizeof(uint64_t))

/* Each event is a word with its size, and then its own words. */
struct backlog {
	uint64_t *words;
	size_t count, capacity;
};

struct ring {
	int fd;
	int wakeups, spooler_wakeups; /* epoll descriptors */
	int spooled;		      /* an eventfd: the wake-up for what the spooler has taken */
	ring_event_fn *on_event;
	void *context;
	pthread_t spooler;
	pid_t spooler_tid;
	sem_t started;
	_Atomic bool closing;
	_Atomic size_t in_hand; /* the words that a drain is handling */
	_Atomic uint64_t dropped;
	size_t words_max;

	pthread_mutex_t lock; /* guards the rest */
	struct ring_buffer *buffer;
	uint64_t until_ns;
	struct backlog backlog;
};

static int keep(void *context, void *record, size_t size)
{
	struct ring *ring = context;
	struct backlog *backlog = &ring->backlog;
	const size_t count = backlog->count + 1 + WORDS(size);
	uint64_t *words;

	if (count > backlog->capacity) {
		words = reallocarray(backlog->words, 2 * count, sizeof(*words));
		if (!words) {
			ring->dropped++;
			return -ENOMEM;
		}
		*backlog = (struct backlog){ words, backlog->count, 2 * count };
	}
	backlog->words[backlog->count] = size;
	memcpy(backlog->words + backlog->count + 1, record, size);
	backlog->count = count;
	/* libbpf reads for as long as there is more, which under a storm is for ever. */
	return ((const struct event *)record)->time_ns > ring->until_ns ? -EAGAIN : 0;
}

static void *spool(void *context)
{
	struct ring *ring = context;

	ring->spooler_tid = gettid();
	setpriority(PRIO_PROCESS, ring->spooler_tid, PRIO_MIN);
	sem_post(&ring->started);
	while (epoll_wait(ring->spooler_wakeups, &(struct epoll_event){ 0 }, 1, -1),
	       !ring->closing) {
		usleep(HEAD_START_US);
		pthread_mutex_lock(&ring->lock);
		ring->until_ns = clock__now();
		if (ring->backlog.count + ring->in_hand < ring->words_max &&
		    ring_buffer__consume(ring->buffer))
			eventfd_write(ring->spooled, 1);
		pthread_mutex_unlock(&ring->lock);
	}
	return NULL;
}

/* The buffer's descriptor is readable whenever it holds anything; an edge is a real wake-up. */
static int wake_on(int epoll, int fd, uint32_t events)
{
	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events | EPOLLET });
}

struct ring *ring__open(int fd, size_t bytes, struct execprof_error *error)
{
	struct ring *ring = malloc(sizeof(*ring));

	if (!ring) {
		error__no_memory(error);
		return NULL;
	}
	*ring = (struct ring){ fd, epoll_create1(EPOLL_CLOEXEC), epoll_create1(EPOLL_CLOEXEC),
			       eventfd(0, EFD_CLOEXEC), .lock = PTHREAD_MUTEX_INITIALIZER };
	ring->words_max = WORDS(bytes) * RING_BACKLOG_FACTOR;
	ring->buffer = ring_buffer__new(fd, keep, ring, NULL);
	if (ring->buffer && !wake_on(ring->wakeups, fd, EPOLLIN) &&
	    !wake_on(ring->wakeups, ring->spooled, EPOLLIN) &&
	    !wake_on(ring->spooler_wakeups, fd, EPOLLIN))
		return ring;
	error__set(error, "cannot open the ring buffer: %s", strerror(errno));
	ring__close(ring);
	return NULL;
}

pid_t ring__start(struct ring *ring, ring_event_fn *on_event, void *context,
		  struct execprof_error *error)
{
	ring->on_event = on_event;
	ring->context = context;
	sem_init(&ring->started, 0, 0);
	if (worker__start_or_explain(&ring->spooler, spool, ring, error))
		return -1;
	(void)TEMP_FAILURE_RETRY(sem_wait(&ring->started));
	return ring->spooler_tid;
}

int ring__wakeup_fd(const struct ring *ring)
{
	return ring->wakeups;
}

uint64_t ring__dropped(const struct ring *ring)
{
	return ring->dropped;
}

/* A new backlog would take page faults to grow again. */
static void give_back(struct ring *ring, struct backlog handled)
{
	pthread_mutex_lock(&ring->lock);
	if (!ring->backlog.words && handled.capacity <= WORDS(KEPT_BYTES_MAX))
		ring->backlog = (struct backlog){ handled.words, 0, handled.capacity };
	else
		free(handled.words);
	pthread_mutex_unlock(&ring->lock);
}

void ring__drain(struct ring *ring, uint64_t until_ns, bool waits)
{
	struct pollfd unread = { ring->fd, POLLIN };
	struct epoll_event edges[2];
	struct backlog taken;

	epoll_wait(ring->wakeups, edges, 2, 0);
	pthread_mutex_lock(&ring->lock);
	ring->until_ns = until_ns;
	for (int pauses = waits ? PAUSES_MAX : 0;
	     ring_buffer__consume(ring->buffer) >= 0 && pauses && poll(&unread, 1, 0) > 0; pauses--)
		usleep(PAUSE_US);
	taken = ring->backlog;
	ring->backlog = (struct backlog){ 0 };
	ring->in_hand = taken.count;
	pthread_mutex_unlock(&ring->lock);
	for (size_t at = 0; ring->on_event && at < taken.count; at += 1 + WORDS(taken.words[at]))
		ring->on_event((const struct event *)&taken.words[at + 1], taken.words[at],
			       ring->context);
	ring->in_hand = 0;
	give_back(ring, taken);
}

void ring__close(struct ring *ring)
{
	if (!ring)
		return;
	ring->closing = true;
	if (ring->spooler_tid) {
		wake_on(ring->spooler_wakeups, ring->spooled, EPOLLOUT); /* which it always is */
		pthread_join(ring->spooler, NULL);
	}
	close(ring->wakeups);
	close(ring->spooler_wakeups);
	close(ring->spooled);
	ring_buffer__free(ring->buffer);
	free(ring->backlog.words);
	free(ring);
}
