/* Marks the rows that lost events can have touched, and no others. */
#include "session/session.h"

void session__lose_track(struct execprof *session, struct thread *thread, unsigned int sources,
			 uint64_t now_ns)
{
	collector__lose_track(&session->collector, thread, sources & SOURCE_NATIVE,
			      sources & SOURCE_PYTHON, now_ns);
}

void session__mark_losses(struct execprof *session)
{
	const struct losses losses = tracer__losses(session->tracer);

	if (!losses.events)
		return;
	native_calls__mark_losses(native__calls(session->native), session->tracer);
	if (session->python.calls.tracer)
		py_calls__mark_losses(&session->python.calls, losses.unknown & SOURCE_PYTHON);
}
