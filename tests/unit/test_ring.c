/* The backlog of events. A pipe stands in for the kernel's buffer, and fills just as that does. */
#include "unit.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "attach/ring.h"

#define BUFFER_BYTES 4096
#define BUFFER_EVENTS (BUFFER_BYTES / sizeof(struct event))
#define PATIENCE_MS 60000

static int ends[2];
static ring_buffer_sample_fn take;
static struct ring *ring;
static uint32_t sent, handled;

/* NOLINTBEGIN(readability-inconsistent-*): these three take the place of libbpf's */
struct ring_buffer *ring_buffer__new(int fd, ring_buffer_sample_fn callback, void *context,
				     const struct ring_buffer_opts *options)
{
	take = callback;
	return context;
}

int ring_buffer__consume(struct ring_buffer *context)
{
	struct event event;
	int count = 0;

	for (; read(ends[0], &event, sizeof(event)) > 0; count++) {
		if (take(context, &event, sizeof(event)))
			return -1;
	}
	return count;
}

void ring_buffer__free(struct ring_buffer *context)
{
}
/* NOLINTEND(readability-inconsistent-*) */

static void handle(const struct event *event, size_t size, void *context)
{
	assert_int_equal(size, sizeof(*event));
	assert_int_equal(event->tid, handled++);
}

/* Returns whether there was room within that time. */
static bool send_event(int wait_ms)
{
	const struct event event = { .tid = sent };

	while (write(ends[1], &event, sizeof(event)) < 0) {
		if (!poll(&(struct pollfd){ ends[1], POLLOUT }, 1, wait_ms))
			return false;
	}
	sent++;
	return true;
}

static int set_up(void **state)
{
	struct execprof_error error;

	sent = handled = 0;
	if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) || fcntl(ends[0], F_SETPIPE_SZ, BUFFER_BYTES) < 0)
		return -1;
	ring = ring__open(ends[0], BUFFER_BYTES, &error);
	return !ring || ring__start(ring, handle, NULL, &error) < 0;
}

static int tear_down(void **state)
{
	ring__close(ring);
	return close(ends[0]) | close(ends[1]);
}

static void events_wait_in_order_for_a_reader_that_is_away(void **state)
{
	while (sent < 8 * BUFFER_EVENTS)
		assert_true(send_event(PATIENCE_MS));
	assert_int_equal(handled, 0);
	assert_int_equal(poll(&(struct pollfd){ ring__wakeup_fd(ring), POLLIN }, 1, PATIENCE_MS),
			 1);
	ring__drain(ring, UINT64_MAX, true);
	assert_int_equal(handled, sent);
}

static void the_backlog_is_bounded(void **state)
{
	while (send_event(sent < 8 * BUFFER_EVENTS ? PATIENCE_MS : 50))
		assert_true(sent < 4 * RING_BACKLOG_FACTOR * BUFFER_EVENTS);
	ring__drain(ring, UINT64_MAX, true);
	assert_int_equal(handled, sent);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(events_wait_in_order_for_a_reader_that_is_away,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_backlog_is_bounded, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
