#include "session/tracee.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "attach/waits.h"
#include "base/error.h"
#include "pytrace/py_steps.h"
#include "runtimes/cuda/cuda.h"

#define RESCAN_NS (2 * NS_PER_S) /* a change of mappings can leave the stamp as it was */
#define NAMING_NS NS_PER_S	 /* between searches for names, which read two files a thread */

/* --- New code --- */

/* The figures stay as they were once the process has ended. */
static void count_processors(struct tracee *tracee)
{
	struct processors *known = &tracee->collector.processors;

	known->threads = MAX(known->threads, process__thread_count(&tracee->process));
	known->cpus = process__cpu_count(&tracee->process) ?: known->cpus;
}

void tracee__scan(struct tracee *tracee, uint64_t now_ns)
{
	const uint64_t code_stamp = process__code_stamp(&tracee->process);
	char command[sizeof(tracee->command)];

	tracee->looked_ns = now_ns;
	if (since(tracee->scanned_ns, now_ns) <= RESCAN_NS && code_stamp == tracee->code_stamp)
		return;
	tracee->scanned_ns = now_ns;
	tracee->code_stamp = code_stamp;
	count_processors(tracee);
	process__command(&tracee->process, command, sizeof(command));
	if (command[0])
		memcpy(tracee->command, command, sizeof(command));
	modules__scan(&tracee->modules);
	runtimes__notify(native__runtimes(tracee->native), end_scan, &tracee->environment,
			 tracee->awaits_exec);
	if (!tracee->tracer)
		return;
	pytrace__describe(&tracee->python, tracee->tracer);
	if (tracee->python.runtime.address || native__has_probes(tracee->native))
		tracee->program = process__program(&tracee->process) ?: tracee->program;
}

/* --- Attaching --- */

bool tracee__wants_tracer(struct tracee *tracee)
{
	return pytrace__needs_probes(&tracee->python) ||
	       (pytrace__is_sampled(&tracee->python) &&
		!native__patterns(tracee->native)->list.count) ||
	       native__has_probes(tracee->native);
}

/* Gets a tracer without probes, and a place in the timeline. */
static int take_tracer(struct tracee *tracee, struct execprof_error *error)
{
	struct trace *timeline = tracee->shared->timeline;

	if (timeline) {
		tracee->collector.log = trace__add(timeline, tracee->process.pid, tracee->command);
		if (!tracee->collector.log)
			return error__no_memory(error);
	}
	tracee->tracer = tracer_pool__take(&tracee->shared->pool, error);
	if (!tracee->tracer || tracer__aim(tracee->tracer, &tracee->process, tracee->awaits_exec,
					   tracee__handle_event, tracee, error))
		return -1;
	tracee->first_cpu_ns = process__cpu_ns(&tracee->process);
	if (!tracee->awaits_exec)
		tracee->program = process__program(&tracee->process);
	pytrace__describe(&tracee->python, tracee->tracer);
	return 0;
}

/* Only calls have waits, so a process without probes does not pay for them. */
static void ask_for_waits(struct tracee *tracee)
{
	int status;

	if (tracee->asked_for_waits ||
	    (!tracee->python.attached && !native__has_probes(tracee->native)))
		return;
	tracee->asked_for_waits = true;
	status = tracer__report_waits(tracee->tracer);
	tracee->collector.has_waits = !status;
	if (status && status != -ESRCH)
		stats__note(&tracee->collector.stats, "what threads wait for is not known: %s",
			    waits__explain(status));
}

int tracee__attach(struct tracee *tracee, struct execprof_error *error)
{
	struct pytrace *python = &tracee->python;

	if (take_tracer(tracee, error) ||
	    native__attach(tracee->native, tracee->tracer, 0, false, error) ||
	    (pytrace__needs_probes(python) && pytrace__attach(python, tracee->tracer, error)))
		return -1;
	ask_for_waits(tracee);
	/*
	 * The stacks change while they are read. Events from that time put them right, and the
	 * collector counts nothing that ended before the reading did.
	 */
	tracer__enable(tracee->tracer, true);
	if (!tracee->awaits_exec)
		native__report_gap(tracee->native, NATIVE_GAP_UNATTACHED, 0, clock__now());
	if (python->attached)
		py_engine__seed(python->engine);
	return 0;
}

/* Probes the code that has turned up since `absent_ns`. A failure becomes a note. */
static void probe_new_code(struct tracee *tracee, uint64_t absent_ns, bool is_new)
{
	struct pytrace *python = &tracee->python;
	const bool has_new_python = pytrace__needs_probes(python);
	struct execprof_error error;
	bool failed = has_new_python && pytrace__attach(python, tracee->tracer, &error);

	if (has_new_python)
		py_engine__seed(python->engine);
	failed |= native__attach(tracee->native, tracee->tracer, absent_ns, is_new, &error) != 0;
	ask_for_waits(tracee);
	if (has_new_python)
		pytrace__mark_late(python);
	if (!failed || process__has_ended(&tracee->process))
		return;
	stats__note(&tracee->collector.stats, "%s", error.message);
	if (tracee->shared->several)
		shared__note(tracee->shared, COVERAGE_PARTIAL, error.message);
}

int tracee__attach_late(struct tracee *tracee, uint64_t absent_ns, bool is_new,
			struct execprof_error *error)
{
	struct shared_context *shared = tracee->shared;

	if (take_tracer(tracee, error))
		return -1;
	tracer__enable(tracee->tracer, true);
	collector__begin(&tracee->collector, clock__now());
	if (is_new)
		shared__note_blind_time(shared, clock__now() - absent_ns);
	probe_new_code(tracee, absent_ns, is_new);
	if (shared->driver && !cuda__libraries(tracee->native)->has_driver) {
		cuda__expect_driver(tracee->native, &tracee->modules, shared->driver);
		probe_new_code(tracee, clock__now(), false);
	}
	return 0;
}

/* --- Keeping up --- */

static void notice_children(struct tracee *tracee, uint64_t now_ns)
{
	const bool has_patterns = patterns__named(&tracee->python.patterns) ||
				  patterns__named(native__patterns(tracee->native));

	if (!tracee->shared->plan.follow &&
	    children__look(&tracee->children, &tracee->process, tracee->tracer, has_patterns,
			   now_ns) &&
	    !tracee->shared->several)
		stats__note(
			&tracee->collector.stats,
			"the process has had children, which are not traced; --follow traces them too");
}

void tracee__start(struct tracee *tracee, uint64_t born_ns)
{
	tracee->looked_ns = tracee->tracer ? 0 : born_ns ?: clock__now();
	collector__begin(&tracee->collector, clock__now());
	notice_children(tracee, clock__now());
	tracee->started = true;
}

/* Finds out what the threads that have made calls are named. */
static void name_threads(struct tracee *tracee, uint64_t now_ns)
{
	struct collector *collector = &tracee->collector;

	if (collector->threads_seen == tracee->threads_named ||
	    now_ns - tracee->named_ns < NAMING_NS)
		return;
	tracee->threads_named = collector->threads_seen;
	tracee->named_ns = now_ns;
	process__for_each_tid(walk, &tracee->process) {
		char name[THREAD_NAME_MAX] = "";
		struct thread *thread = map__get_id(
			&collector->threads,
			process__thread_name(&tracee->process, walk.tid, name, sizeof(name)));

		if (thread && memcmp(thread->name, name, sizeof(name)) != 0) {
			memcpy(thread->name, name, sizeof(name));
			call_log__name(collector->log, thread);
		}
	}
}

void tracee__look(struct tracee *tracee, uint64_t now_ns)
{
	const uint64_t previous_ns = MAX(tracee->looked_ns, tracee->collector.start_ns);

	tracee->looked_ns = now_ns;
	notice_children(tracee, now_ns);
	if (process__has_ended(&tracee->process) ||
	    (tracee->awaits_exec && !process__has_called_exec(&tracee->process)))
		return;
	tracee->awaits_exec = false;
	tracee__scan(tracee, now_ns);
	probe_new_code(tracee, previous_ns, false);
	runtimes__notify(native__runtimes(tracee->native), poll, tracee->tracer, now_ns);
	name_threads(tracee, now_ns);
	collector__log_open_calls(&tracee->collector);
}

/* Marks the rows that the events lost so far can have been of, and no others. */
static void mark_losses(struct tracee *tracee)
{
	const struct losses losses = tracer__losses(tracee->tracer);

	if (!losses.events)
		return;
	native_calls__mark_losses(native__calls(tracee->native), tracee->tracer);
	if (tracee->python.calls.tracer)
		py_steps__mark_losses(&tracee->python.calls, losses.unknown & SOURCE_PYTHON);
}

static void notice_exec(struct tracee *tracee, const struct event *event)
{
	if (tracee->image >= 0) {
		collector__abandon_all(&tracee->collector, event->time_ns);
		mark_losses(tracee);
		pytrace__restart(&tracee->python);
		runtimes__notify(native__runtimes(tracee->native), exec, event->time_ns);
	}
	tracee->image = event->image;
	tracee->scanned_ns = 0;
}

/* The count runs ahead of the events, so no conclusion is drawn from one that follows a loss. */
static void notice_losses(struct tracee *tracee, const struct event *event)
{
	const uint64_t lost_events = tracer__losses(tracee->tracer).events;
	const bool more = lost_events != tracee->lost_events;
	struct thread *thread;

	if (more || event->after_gap)
		native__report_gap(tracee->native, NATIVE_GAP_LOST, event->time_ns,
				   more ? clock__now() : event->time_ns);
	tracee->lost_events = lost_events;
	if (event->after_gap && (thread = collector__thread(&tracee->collector, event->tid)))
		collector__lose_track(&tracee->collector, thread, event->after_gap & SOURCE_NATIVE,
				      event->after_gap & SOURCE_PYTHON, event->time_ns);
	if (event->after_gap & SOURCE_PYTHON)
		py_engine__take_gap(tracee->python.engine, event->tid);
}

static void take_waits(struct tracee *tracee, const struct waits_event *event)
{
	struct thread *thread = collector__thread(&tracee->collector, event->head.tid);
	const struct waits waits = { event->ns[WAIT_RUNQUEUE], event->ns[WAIT_GIL],
				     event->ns[WAIT_GC], event->ns[WAIT_BLOCKED] };

	if (!thread)
		return;
	thread__add_waits(thread, &waits, event->head.time_ns);
	gil_holders__blame(&tracee->python.gil_holders, &tracee->collector, thread, &event->holder,
			   waits.gil_ns);
}

void tracee__handle_event(const struct event *event, size_t size, void *context)
{
	struct tracee *tracee = context;

	if (event->time_ns > tracee->stop_ns)
		return;
	if (event->image != tracee->image)
		notice_exec(tracee, event);
	notice_losses(tracee, event);
	if (event->after_gap & SOURCE_NATIVE)
		native__calls(tracee->native)->lossy = true;
	if (event->type >= EVENT_NATIVE)
		native__handle(tracee->native, event);
	else if (event->type == EVENT_WAITS)
		take_waits(tracee, (const struct waits_event *)event);
	else
		py_engine__handle(tracee->python.engine, event, size);
}

/* Takes in all that has happened so far. */
static void catch_up(struct tracee *tracee)
{
	if (!tracee->started || !tracee->tracer || tracee->stop_ns != UINT64_MAX)
		return;
	tracer__drain_all(tracee->tracer, clock__now());
	runtimes__notify(native__runtimes(tracee->native), catch_up);
	py_engine__catch_up(tracee->python.engine);
}

/* --- Results --- */

/* Of the whole run. */
static struct execprof_overview facts_of(struct tracee *tracee)
{
	struct execprof_overview facts = { tracee->process.pid, tracee->command };
	uint64_t cpu_ns;

	if (tracee->retired)
		return tracee->last_facts;
	if (tracee->tracer) {
		const struct hit_counts counts = tracer__hit_counts(tracee->tracer);
		const struct losses losses = tracer__losses(tracee->tracer);

		mark_losses(tracee);
		facts.lost_events = losses.events;
		facts.lost_calls = losses.calls;
		facts.probe_hits = counts.hits;
		facts.overhead_ns = counts.cost_ns;
	}
	pytrace__report(&tracee->python, &facts);
	/* Probes run on the target's own processor time. */
	cpu_ns = process__cpu_ns(&tracee->process);
	if (cpu_ns)
		facts.overhead_ns = MIN(facts.overhead_ns, since(tracee->first_cpu_ns, cpu_ns));
	return facts;
}

/* What the probes have cost so far stays out of statistics that have started afresh. */
static void notice_reset(struct tracee *tracee)
{
	if (tracee->resets == tracee->collector.resets)
		return;
	tracee->resets = tracee->collector.resets;
	tracee->before_reset = facts_of(tracee);
}

uint64_t tracee__tend(struct tracee *tracee, uint64_t now_ns)
{
	pytrace__watch_for_compiler(&tracee->python);
	tracer__drain(tracee->tracer, now_ns);
	notice_reset(tracee);
	return pytrace__tend(&tracee->python);
}

void tracee__reset(struct tracee *tracee)
{
	catch_up(tracee);
	collector__reset(&tracee->collector, clock__now());
	notice_reset(tracee);
}

/* Where, when and why the snapshot was taken. */
static void add_circumstances(const struct tracee *tracee, struct execprof_snapshot *snapshot,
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
	snapshot->note = snapshot__keep(snapshot, tracee->shared->plan.note);
	snapshot->tsc_hz = tsc__hz();
	snapshot->end_ns = end_ns;
}

static void add_notes(const struct tracee *tracee, struct execprof_snapshot *snapshot)
{
	char cost[SNAPSHOT_TEXT_MAX];
	struct execprof_error why;

	if (tracee__check_files(tracee, &why))
		snapshot__add_note(snapshot, why.message);
	if (tracee__refusal(tracee))
		snapshot__add_note(snapshot, tracee__refusal(tracee));
	pytrace__explain_gaps(&tracee->python, snapshot);
	py_engine__explain(tracee->python.engine, snapshot->overview.duration_ns, cost,
			   sizeof(cost));
	if (cost[0])
		snapshot__add_note(snapshot, cost);
}

struct execprof_snapshot *tracee__snapshot(struct tracee *tracee, struct period period)
{
	struct execprof_snapshot *snapshot;
	struct execprof_overview facts;
	uint64_t now_ns;

	catch_up(tracee);
	now_ns = tracee->started ? MIN(clock__now(), tracee->stop_ns) : 0;
	if (requests__are_warming(&tracee->collector.requests)) /* so that nothing of it shows */
		collector__reset(&tracee->collector, now_ns);
	notice_reset(tracee);
	facts = facts_of(tracee);
	facts.probe_hits = since(tracee->before_reset.probe_hits, facts.probe_hits);
	facts.overhead_ns = since(tracee->before_reset.overhead_ns, facts.overhead_ns);
	snapshot = collector__snapshot(&tracee->collector, &facts, period, now_ns);
	if (!snapshot)
		return NULL;
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table])
			entry->row.overhead_ns = MIN(entry->row.overhead_ns, facts.overhead_ns);
	}
	add_circumstances(tracee, snapshot, now_ns);
	add_notes(tracee, snapshot);
	if (!snapshot->incomplete)
		return snapshot;
	execprof_snapshot__free(snapshot);
	return NULL;
}

/* --- The end --- */

static void take_last_events(struct tracee *tracee)
{
	tracer__enable(tracee->tracer, false);
	/* Events are judged by the watchpoints that are armed, so those are closed last. */
	tracer__drain_all(tracee->tracer, UINT64_MAX);
	py_engine__stop(tracee->python.engine);
	/* No later event will come to say that a thread has lost some. */
	map__for_each(struct thread, thread, &tracee->collector.threads) {
		const unsigned int gap = tracer__gap(tracee->tracer, thread->tid);

		if (thread->stack.count || thread->modules.count)
			collector__lose_track(&tracee->collector, thread, gap & SOURCE_NATIVE,
					      gap & SOURCE_PYTHON, tracee->stop_ns);
	}
}

void tracee__stop(struct tracee *tracee)
{
	if (tracee->stop_ns != UINT64_MAX)
		return;
	catch_up(tracee);
	notice_children(tracee, 0);
	count_processors(tracee);
	tracee->stop_ns = clock__now();
	if (tracee->tracer)
		take_last_events(tracee);
	collector__end_log(&tracee->collector, tracee->stop_ns);
}

struct tracer *tracee__retire(struct tracee *tracee)
{
	struct tracer *tracer = tracee->tracer;

	tracee__stop(tracee);
	tracee->last_facts = facts_of(tracee);
	pytrace__retire(&tracee->python, since(tracee->collector.start_ns, tracee->stop_ns));
	tracee->tracer = NULL;
	tracee->retired = true;
	return tracer;
}

void tracee__free(struct tracee *tracee)
{
	tracer__free(tracee->tracer);
	pytrace__free(&tracee->python);
	collector__free(&tracee->collector);
	native__free(tracee->native);
	modules__free(&tracee->modules);
	process__close(&tracee->process);
}
