/* Finds out what the threads that have made calls are named. */
#include "session/session.h"

#include <string.h>

#include "base/clock.h"

#define SEARCH_EVERY_NS NS_PER_S /* at most, since it reads two files for each thread */

static void name_thread(pid_t tid, void *context)
{
	struct execprof *session = context;
	char name[THREAD_NAME_MAX] = "";
	const uint32_t own_tid = process__thread_name(&session->process, tid, name, sizeof(name));
	struct thread *thread = map__get_id(&session->collector.threads, own_tid);

	if (thread && memcmp(thread->name, name, sizeof(name)) != 0) {
		memcpy(thread->name, name, sizeof(name));
		call_log__name(session->collector.log, thread);
	}
	pacer__tick(&session->pacer);
}

void session__name_threads(struct execprof *session, uint64_t now_ns)
{
	const uint64_t seen = session->collector.threads_seen;

	if (seen == session->threads_named || now_ns - session->named_ns < SEARCH_EVERY_NS)
		return;
	session->threads_named = seen;
	session->named_ns = now_ns;
	process__for_each_thread(&session->process, name_thread, session);
}
