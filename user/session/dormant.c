/* A session that waits, without a tracer, for its process to have something to trace. */
#include "session/session.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "runtimes/cuda/cuda.h"

#define POLL_NS (100 * NS_PER_MS)
#define LOADING_NS (100 * NS_PER_MS) /* after which a program has what it is linked to */

static int join(struct execprof *session, uint64_t absent_ns, struct execprof_error *error)
{
	struct shared_context *shared = session->shared;

	if (shared__admit(shared, session, error))
		return -1;
	session->admitted = true;
	if (session__equip(session, error))
		return -1;
	tracer__enable(session->tracer, true);
	collector__begin(&session->collector, clock__now());
	if (absent_ns == session->born_ns)
		shared__note_blind_time(shared, clock__now() - absent_ns);
	session__attach_late(session, absent_ns);
	if (shared->driver && !cuda__libraries(session->native)->has_driver) {
		cuda__expect_driver(session->native, &session->modules, shared->driver);
		session__attach_late(session, clock__now());
	}
	return 0;
}

/* Returns whether there is any point in looking again. */
static bool look(struct execprof *session)
{
	struct shared_context *shared = session->shared;
	const uint64_t now_ns = clock__now(),
		       image = proc_events__image(shared->proc_events, &session->process);
	const uint64_t absent_ns = MAX(session->looked_ns, session->born_ns);
	const bool is_whole =
		since(image, now_ns) > LOADING_NS || !process__has_called_exec(&session->process);
	struct execprof_error error;

	session->looked_ns = now_ns;
	session__scan(session, now_ns);
	if (session__refusal(session))
		shared__note(shared, COVERAGE_EXACT, session__refusal(session));
	if (session__wants_tracer(session) && join(session, absent_ns, &error)) {
		shared__note(shared, COVERAGE_PARTIAL, error.message);
		return false;
	}
	/* If the image has lasted through all that, then what could have run unseen is marked. */
	if ((session->tracer || is_whole) && process__code_stamp(&session->process) &&
	    image == proc_events__image(shared->proc_events, &session->process))
		session->vouched = image;
	return !session->tracer;
}

void session__await_work(struct execprof *session)
{
	bool looking = true;

	do {
		pthread_mutex_lock(&session->lock);
		looking = looking && !session->stopping && look(session);
		pthread_mutex_unlock(&session->lock);
	} while (!session->tracer && session__rest(session, POLL_NS));
}
