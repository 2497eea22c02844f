/* What a session gives out: snapshots, and a timeline. */
#include "session/control.h"
#include "session/session.h"

#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

void session__skip(struct execprof *session, uint64_t requests)
{
	session->collector.requests.warm_ups = requests;
}

void session__set_note(struct execprof *session, const char *note)
{
	session->note = note;
}

int session__begin_timeline(struct execprof *session, FILE *file)
{
	session->timeline = trace__open(file, session->process.pid, session->command);
	if (!session->timeline)
		return -1;
	session->collector.journal = trace__journal(session->timeline);
	return 0;
}

int session__end_timeline(struct execprof *session)
{
	struct trace *timeline = session->timeline;

	if (!timeline)
		return 0;
	session->timeline = NULL;
	collector__end_journal(&session->collector, MIN(session->stop_ns, clock__now()));
	return trace__close(timeline);
}

/* From the attach on. */
static struct execprof_overview gather_facts(struct execprof *session)
{
	struct execprof_overview facts = { session->process.pid, session->command };

	if (session->tracer) {
		const struct tally tally = tracer__tally(session->tracer);
		const struct losses losses = tracer__losses(session->tracer);

		facts.lost_events = losses.events;
		facts.lost_calls = losses.calls;
		facts.probe_hits = tally.hits;
		facts.overhead_ns = tally.cost_ns;
	}
	python__report(&session->python, &facts);
	return facts;
}

void session__notice_reset(struct execprof *session)
{
	if (session->resets == session->collector.resets)
		return;
	session->resets = session->collector.resets;
	session->before_reset = gather_facts(session);
}

void session__reset(struct execprof *session)
{
	pthread_mutex_lock(&session->lock);
	session__catch_up(session);
	collector__reset(&session->collector, clock__now());
	session__notice_reset(session);
	pthread_mutex_unlock(&session->lock);
}

/* Where, when and why it was taken. */
static bool add_circumstances(const struct execprof *session, struct execprof_snapshot *snapshot,
			      uint64_t end_ns)
{
	const uint64_t age_ns = clock__now() - end_ns + snapshot->overview.duration_ns;
	const uint64_t begin_ns = clock__read(CLOCK_REALTIME) - age_ns;
	char host[HOST_NAME_MAX + 1] = "", second[32], started[48];
	struct tm utc;

	gmtime_r(&(time_t){ (time_t)(begin_ns / NS_PER_S) }, &utc);
	strftime(second, sizeof(second), "%FT%T", &utc);
	snprintf(started, sizeof(started), "%s.%03lluZ", second, begin_ns % NS_PER_S / NS_PER_MS);
	snapshot->started = snapshot__keep(snapshot, started);
	snapshot->host = snapshot__keep(snapshot, gethostname(host, HOST_NAME_MAX) ? NULL : host);
	snapshot->note = snapshot__keep(snapshot, session->note);
	return !snapshot->incomplete;
}

struct execprof_snapshot *session__snapshot(struct execprof *session, struct period period)
{
	struct execprof_snapshot *snapshot;
	struct execprof_overview facts;
	uint64_t now_ns;

	pthread_mutex_lock(&session->lock);
	session__catch_up(session);
	callers__name(&session->native.calls.callers, NULL);
	now_ns = session->tracer ? MIN(clock__now(), session->stop_ns) : 0;
	if (requests__are_warming(&session->collector.requests)) /* so that nothing of it shows */
		collector__reset(&session->collector, now_ns);
	session__notice_reset(session);
	facts = gather_facts(session);
	facts.probe_hits = since(session->before_reset.probe_hits, facts.probe_hits);
	facts.overhead_ns = since(session->before_reset.overhead_ns, facts.overhead_ns);
	snapshot = collector__snapshot(&session->collector, &facts, period, now_ns);
	if (snapshot && !(add_circumstances(session, snapshot, now_ns) &&
			  session__explain_gaps(session, snapshot))) {
		execprof_snapshot__free(snapshot);
		snapshot = NULL;
	}
	pthread_mutex_unlock(&session->lock);
	return snapshot;
}

struct execprof_snapshot *execprof__snapshot(struct execprof *session)
{
	return session__snapshot(session, (struct period){ 0 });
}
