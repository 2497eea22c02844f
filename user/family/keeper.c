/* The thread that sees the processes of a family come and go. */
#include "family/state.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/worker.h"

/* The kernel takes the event that tells of births from a process that runs a setuid program. */
#define SEARCH_EVERY_NS (2 * NS_PER_S)
/* A daemon's parent may end before its child has run at all. */
#define GRACE_NS (100 * NS_PER_MS)
#define WAIT_MS 500

static void take_news(struct family *family)
{
	struct kin *kin = &family->kin;

	if (!kin->births)
		return;
	births__drain(kin->births);
	if (births__lost(kin->births) != family->births_lost)
		kin__note(kin, COVERAGE_PARTIAL,
			  "processes started faster than they could be followed");
	family->births_lost = births__lost(kin->births);
}

static void search(struct family *family)
{
	struct execprof_error error;

	if (members__find_descendants(family, &error))
		kin__note(&family->kin, COVERAGE_PARTIAL, error.message);
}

static void *keep(void *context)
{
	struct family *family = context;
	struct kin *kin = &family->kin;
	struct pollfd waits[] = {
		{ .fd = kin->bell, .events = POLLIN },
		{ .fd = kin->births ? births__fd(kin->births) : -1, .events = POLLIN },
	};
	uint64_t searched_ns = clock__now(), empty_ns = 0;

	while (!family->stopping) {
		eventfd_read(kin->bell, &(eventfd_t){ 0 });
		take_news(family);
		if (kin->births && clock__now() - searched_ns > SEARCH_EVERY_NS) {
			search(family);
			searched_ns = clock__now();
		}
		empty_ns = members__prune(family) ? 0 : empty_ns ?: clock__now();
		if (empty_ns && (!kin->births || clock__now() - empty_ns >= GRACE_NS))
			eventfd_write(family->ended, 1);
		if (!family->stopping)
			poll(waits, ARRAY_SIZE(waits), empty_ns ? GRACE_NS / NS_PER_MS : WAIT_MS);
	}
	return NULL;
}

int keeper__start(struct family *family, struct execprof_error *error)
{
	family->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (family->ended < 0)
		return error__no_descriptor(error);
	family->keeping = !worker__start_or_explain(&family->keeper, keep, family, error);
	return family->keeping ? 0 : -1;
}

void keeper__stop(struct family *family)
{
	const bool was_keeping = family->keeping;

	family->stopping = true;
	family->keeping = false;
	if (was_keeping) {
		eventfd_write(family->kin.bell, 1);
		pthread_join(family->keeper, NULL);
		take_news(family);
	}
	array__for_each(member, &family->members)
		session__stop_reader(member->session);
	array__for_each(member, &family->members)
		members__settle(family, member);
}
