/* The thread that sees the processes of a group come and go. */
#include "session/group_state.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/worker.h"

/* The kernel takes the event that tells of proc_events from a process that runs a setuid program.
 */
#define SEARCH_EVERY_NS (2 * NS_PER_S)
/* A daemon's parent may end before its child has run at all. */
#define GRACE_NS (100 * NS_PER_MS)
#define WAIT_MS 500

static void take_news(struct process_group *group)
{
	struct shared_context *shared = &group->shared;

	if (!shared->proc_events)
		return;
	proc_events__drain(shared->proc_events);
	if (proc_events__lost(shared->proc_events) != group->proc_events_lost)
		shared__note(shared, COVERAGE_PARTIAL,
			     "processes started faster than they could be followed");
	group->proc_events_lost = proc_events__lost(shared->proc_events);
}

static void search(struct process_group *group)
{
	struct execprof_error error;

	if (members__find_descendants(group, &error))
		shared__note(&group->shared, COVERAGE_PARTIAL, error.message);
}

static void *keep(void *context)
{
	struct process_group *group = context;
	struct shared_context *shared = &group->shared;
	struct pollfd waits[] = {
		{ .fd = shared->wakeup_fd, .events = POLLIN },
		{ .fd = shared->proc_events ? proc_events__fd(shared->proc_events) : -1,
		  .events = POLLIN },
	};
	uint64_t searched_ns = clock__now(), empty_ns = 0;

	while (!group->stopping) {
		eventfd_read(shared->wakeup_fd, &(eventfd_t){ 0 });
		take_news(group);
		if (shared->proc_events && clock__now() - searched_ns > SEARCH_EVERY_NS) {
			search(group);
			searched_ns = clock__now();
		}
		empty_ns = members__prune(group) ? 0 : empty_ns ?: clock__now();
		if (empty_ns && (!shared->proc_events || clock__now() - empty_ns >= GRACE_NS))
			eventfd_write(group->ended, 1);
		if (!group->stopping)
			poll(waits, ARRAY_SIZE(waits), empty_ns ? GRACE_NS / NS_PER_MS : WAIT_MS);
	}
	return NULL;
}

int monitor__start(struct process_group *group, struct execprof_error *error)
{
	group->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (group->ended < 0)
		return error__no_descriptor(error);
	group->keeping = !worker__start_or_explain(&group->monitor, keep, group, error);
	return group->keeping ? 0 : -1;
}

void monitor__stop(struct process_group *group)
{
	const bool was_keeping = group->keeping;

	group->stopping = true;
	group->keeping = false;
	if (was_keeping) {
		eventfd_write(group->shared.wakeup_fd, 1);
		pthread_join(group->monitor, NULL);
		take_news(group);
	}
	array__for_each(member, &group->members)
		session__stop_reader(member->session);
	array__for_each(member, &group->members)
		members__settle(group, member);
}
