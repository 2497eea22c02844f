/* Keeps up with the process: its events, the code that it loads, its execs. */
#include "session/session.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define RESCAN_NS (2 * NS_PER_S) /* a change of mappings can leave the stamp as it was */

void session__scan(struct execprof *session, uint64_t now_ns)
{
	const uint64_t code_stamp = process__code_stamp(&session->process);
	char command[sizeof(session->command)];

	if (since(session->scanned_ns, now_ns) <= RESCAN_NS && code_stamp == session->code_stamp)
		return;
	session->scanned_ns = now_ns;
	session->code_stamp = code_stamp;
	process__command(&session->process, command, sizeof(command));
	if (command[0])
		memcpy(session->command, command, sizeof(command));
	modules__scan(&session->modules);
	runtimes__notify(native__runtimes(session->native), end_scan, &session->environment,
			 session->awaits_exec);
	if (!session->tracer)
		return;
	pytrace__describe(&session->python, session->tracer);
	if (session->python.runtime.address || native__has_probes(session->native))
		session->program = process__program(&session->process) ?: session->program;
}

static void notice_exec(struct execprof *session, const struct event *event)
{
	if (session->image >= 0) {
		collector__abandon_all(&session->collector, event->time_ns);
		session__mark_losses(session);
		pytrace__restart(&session->python);
		runtimes__notify(native__runtimes(session->native), exec, event->time_ns);
	}
	session->image = event->image;
	session->scanned_ns = 0;
}

/* The count runs ahead of the events, so no conclusion is drawn from one that follows a loss. */
static void notice_losses(struct execprof *session, const struct event *event)
{
	const uint64_t lost_events = tracer__losses(session->tracer).events;
	const bool more = lost_events != session->lost_events;

	if (more || event->after_gap)
		native__report_gap(session->native, NATIVE_GAP_LOST, event->time_ns,
				   more ? clock__now() : event->time_ns);
	session->lost_events = lost_events;
}

void session__handle_event(const struct event *event, size_t size, void *context)
{
	struct execprof *session = context;
	struct thread *thread;

	if (event->time_ns > session->stop_ns)
		return;
	if (event->image != session->image)
		notice_exec(session, event);
	notice_losses(session, event);
	if (event->after_gap && (thread = collector__thread(&session->collector, event->tid)))
		session__lose_track(session, thread, event->after_gap, event->time_ns);
	if (event->after_gap & SOURCE_NATIVE)
		native_calls__note_loss(native__calls(session->native));
	if (event->type >= EVENT_NATIVE)
		native__handle(session->native, event);
	else
		py_engine__handle(session->python.engine, event, size);
}

void session__catch_up(struct execprof *session)
{
	if (!session->started || !session->tracer || session->stop_ns != UINT64_MAX)
		return;
	tracer__drain_all(session->tracer, clock__now());
	runtimes__notify(native__runtimes(session->native), catch_up);
	py_engine__catch_up(session->python.engine);
}

static bool has_called_exec(struct execprof *session)
{
	if (session->awaits_exec && process__has_called_exec(&session->process))
		session->awaits_exec = false;
	return !session->awaits_exec;
}

void session__attach_late(struct execprof *session, uint64_t absent_ns)
{
	struct pytrace *python = &session->python;
	const bool has_new_python = pytrace__needs_probes(python);
	struct execprof_error error;
	bool failed = has_new_python && pytrace__attach(python, session->tracer, &error);

	if (has_new_python)
		py_engine__seed(python->engine);
	failed |= native__attach(session->native, session->tracer, absent_ns,
				 absent_ns == session->born_ns, &error) != 0;
	if (has_new_python)
		pytrace__mark_late(python);
	if (!failed || process__has_ended(&session->process))
		return;
	stats__note(&session->collector.stats, "%s", error.message);
	if (session->shared && session->shared->several)
		shared__note(session->shared, COVERAGE_PARTIAL, error.message);
}

void session__look(struct execprof *session, uint64_t now_ns)
{
	const uint64_t previous_ns = MAX(session->looked_ns, session->collector.start_ns);

	session->looked_ns = now_ns;
	session__notice_children(session, now_ns);
	if (process__has_ended(&session->process) || !has_called_exec(session))
		return;
	session__scan(session, now_ns);
	session__attach_late(session, previous_ns);
	runtimes__notify(native__runtimes(session->native), poll, session->tracer, &session->pacer,
			 now_ns);
	session__name_threads(session, now_ns);
	collector__log_open_calls(&session->collector);
}
