/* Marks the rows that lost events can have touched, and no others. */
#include "session/session.h"

void session__lose_track(struct execprof *session, struct thread *thread, unsigned int sources,
			 uint64_t now_ns)
{
	collector__lose_track(&session->collector, thread, sources & SOURCE_NATIVE,
			      sources & SOURCE_PYTHON, now_ns);
}

static bool is_native(const struct label *label)
{
	return !label->interpreted && label->kind != LABEL_MODULE;
}

/* Returns whether a runtime's hook has lost one, which may have been of any of its rows. */
static bool mark_sites(struct execprof *session)
{
	const struct native_calls *calls = &session->native.calls;
	bool is_lost = false, has_lost_hook = false;

	array__for_each(site, &calls->sites) {
		is_lost |=
			tracer__has_lost(session->tracer, LOSS_OF_SITE(site - calls->sites.items));
		if (is_lost) {
			label__mark(site->label, COVERAGE_LOSSY);
			has_lost_hook |= site->action == NATIVE_HOOK;
		}
		is_lost &= site->shares_next;
	}
	return has_lost_hook;
}

void session__mark_losses(struct execprof *session)
{
	const struct losses losses = tracer__losses(session->tracer);

	if (!losses.events)
		return;
	if (mark_sites(session) || losses.unknown & SOURCE_NATIVE)
		stats__mark_lossy(&session->collector.stats, is_native);
	if (session->python.calls.tracer)
		py_calls__mark_losses(&session->python.calls, losses.unknown & SOURCE_PYTHON);
}
