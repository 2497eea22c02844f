/* Snapshots of a session. */
#include "session/session.h"

#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/tsc.h"

struct execprof_overview session__facts(struct execprof *session)
{
	struct execprof_overview facts = { session->process.pid, session->command };
	uint64_t cpu_ns;

	if (session->retired)
		return session->last_facts;
	if (session->tracer) {
		const struct hit_counts counts = tracer__hit_counts(session->tracer);
		const struct losses losses = tracer__losses(session->tracer);

		session__mark_losses(session);
		facts.lost_events = losses.events;
		facts.lost_calls = losses.calls;
		facts.probe_hits = counts.hits;
		facts.overhead_ns = counts.cost_ns;
	}
	pytrace__report(&session->python, &facts);
	/* Probes run on the target's own processor time. */
	cpu_ns = process__cpu_ns(&session->process);
	if (cpu_ns)
		facts.overhead_ns = MIN(facts.overhead_ns, since(session->first_cpu_ns, cpu_ns));
	return facts;
}

void session__notice_reset(struct execprof *session)
{
	if (session->resets == session->collector.resets)
		return;
	session->resets = session->collector.resets;
	session->before_reset = session__facts(session);
}

void session__reset(struct execprof *session)
{
	pthread_mutex_lock(&session->lock);
	session__catch_up(session);
	collector__reset(&session->collector, clock__now());
	session__notice_reset(session);
	pthread_mutex_unlock(&session->lock);
}

int session__time_function(struct execprof *session, const char *module, const char *qualname,
			   struct execprof_error *error)
{
	int status = 0;

	pthread_mutex_lock(&session->lock);
	if (session->tracer && session->python.finding == PY_FOUND)
		status = pytrace__time_function(&session->python, module, qualname, error);
	pthread_mutex_unlock(&session->lock);
	return status;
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
	snapshot->note = snapshot__keep(snapshot, session->shared ? session->shared->note : NULL);
	snapshot->tsc_hz = tsc__hz();
	snapshot->end_ns = end_ns;
	return !snapshot->incomplete;
}

static bool add_notes(const struct execprof *session, struct execprof_snapshot *snapshot)
{
	char cost[SNAPSHOT_TEXT_MAX];
	struct execprof_error why;

	if (session__check_files(session, &why))
		snapshot__add_note(snapshot, why.message);
	if (session__refusal(session))
		snapshot__add_note(snapshot, session__refusal(session));
	py_engine__explain(session->python.engine, snapshot->overview.duration_ns, cost,
			   sizeof(cost));
	if (cost[0])
		snapshot__add_note(snapshot, cost);
	return !snapshot->incomplete;
}

struct execprof_snapshot *session__snapshot(struct execprof *session, struct period period)
{
	struct execprof_snapshot *snapshot;
	struct execprof_overview facts;
	uint64_t now_ns;

	tsc__hz(); /* so that its first call does not sleep under the lock */
	pthread_mutex_lock(&session->lock);
	session__catch_up(session);
	now_ns = session->started ? MIN(clock__now(), session->stop_ns) : 0;
	if (requests__are_warming(&session->collector.requests)) /* so that nothing of it shows */
		collector__reset(&session->collector, now_ns);
	session__notice_reset(session);
	facts = session__facts(session);
	facts.probe_hits = since(session->before_reset.probe_hits, facts.probe_hits);
	facts.overhead_ns = since(session->before_reset.overhead_ns, facts.overhead_ns);
	snapshot = collector__snapshot(&session->collector, &facts, period, now_ns);
	for (int table = 0; snapshot && table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table])
			entry->row.overhead_ns = MIN(entry->row.overhead_ns, facts.overhead_ns);
	}
	if (snapshot &&
	    !(add_circumstances(session, snapshot, now_ns) && add_notes(session, snapshot))) {
		execprof_snapshot__free(snapshot);
		snapshot = NULL;
	}
	pthread_mutex_unlock(&session->lock);
	return snapshot;
}

struct execprof_snapshot *session__explained_snapshot(struct execprof *session,
						      struct period period)
{
	struct execprof_snapshot *snapshot = session__snapshot(session, period);

	if (!snapshot || sessions__explain_absence((struct sessions){ &session, 1 }, snapshot))
		return snapshot;
	execprof_snapshot__free(snapshot);
	return NULL;
}

struct execprof_snapshot *execprof__snapshot(struct execprof *session)
{
	return session__explained_snapshot(session, (struct period){ 0 });
}
