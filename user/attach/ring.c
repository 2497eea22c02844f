#include "attach/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"

#define PAUSE_US 100
#define PAUSES_MAX 5000

static int deliver(void *context, void *record, size_t size)
{
	const struct ring *ring = context;
	const struct event *event = record;

	if (ring->on_event)
		ring->on_event(event, size, ring->context);
	/* libbpf reads for as long as there is more, which under a storm is for ever. */
	return event->time_ns > ring->until_ns ? -EAGAIN : 0;
}

/* The ring's own descriptor is readable whenever it holds anything; an edge is a real wake-up. */
int ring__open(struct ring *ring, int fd, struct execprof_error *error)
{
	struct epoll_event edges = { .events = EPOLLIN | EPOLLET };

	ring->fd = fd;
	ring->buffer = ring_buffer__new(fd, deliver, ring, NULL);
	ring->wakeups = ring->buffer ? epoll_create1(EPOLL_CLOEXEC) : -1;
	if (ring->wakeups < 0 || epoll_ctl(ring->wakeups, EPOLL_CTL_ADD, fd, &edges))
		return error__set(error, "cannot open the ring buffer: %s", strerror(errno));
	return 0;
}

bool ring__drain(struct ring *ring, uint64_t until_ns)
{
	struct epoll_event edge;

	epoll_wait(ring->wakeups, &edge, 1, 0);
	ring->until_ns = until_ns;
	return ring_buffer__consume(ring->buffer) < 0;
}

void ring__drain_all(struct ring *ring, uint64_t until_ns)
{
	struct pollfd unread = { ring->fd, POLLIN };

	for (int i = 0; i < PAUSES_MAX && !ring__drain(ring, until_ns) && poll(&unread, 1, 0) > 0;
	     i++)
		usleep(PAUSE_US);
}

void ring__close(struct ring *ring)
{
	if (ring->buffer && ring->wakeups >= 0)
		close(ring->wakeups);
	ring_buffer__free(ring->buffer);
}
