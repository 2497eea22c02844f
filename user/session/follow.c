/* The thread that keeps up with the process: its events, the code that it loads, its execs. */
#include "session/session.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/worker.h"

#define POLL_MS 20
#define HURRY_NS 50000
#define RESCAN_NS (2 * NS_PER_S) /* a change of mappings can leave the stamp as it was */
#define BLOCKING_VARIABLE "CUDA_LAUNCH_BLOCKING"

/* A fork of ours has our environment, which /proc shows only as it was when we started. */
void session__read_environment(struct execprof *session)
{
	const char *own = getenv(BLOCKING_VARIABLE) ?: "";
	const char value = session->awaits_exec
				   ? own[0]
				   : process__variable(&session->process, BLOCKING_VARIABLE);

	/* One that is ending, or in the middle of an exec, shows no environment at all. */
	if (value || session->awaits_exec || process__has_environment(&session->process))
		session->collector.gpu.blocking = value == '1';
	session->collector.gpu.says_blocking |=
		session->native.has_cuda &&
		environment__has(&session->environment, &session->process, BLOCKING_VARIABLE "=1");
}

static void scan_modules(struct execprof *session)
{
	session->scanned_ns = clock__now();
	session->code_stamp = process__code_stamp(&session->process);
	modules__scan(&session->modules);
	session__read_environment(session);
	python__describe(&session->python, session->tracer);
}

static void notice_exec(struct execprof *session, const struct event *event)
{
	if (session->image >= 0) {
		collector__abandon_all(&session->collector, event->time_ns);
		python__restart(&session->python);
		gpu__restart(&session->collector.gpu, event->time_ns);
	}
	session->image = event->image;
	session->scanned_ns = 0;
}

/* The count runs ahead of the events, so no conclusion is drawn from one that follows a loss. */
static void notice_losses(struct execprof *session, const struct event *event)
{
	const uint64_t lost_events = tracer__losses(session->tracer).events;
	const bool more = lost_events != session->lost_events;

	if ((more || event->after_gap) && session->native.has_cuda)
		gpu__lose_sight(&session->collector.gpu, GPU_GAP_LOST, event->time_ns,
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
		collector__lose_track(&session->collector, thread, event->time_ns);
	session->native.calls.lossy |= event->after_gap;
	if (event->type == EVENT_NATIVE)
		native_calls__handle(&session->native.calls, (const struct native_event *)event);
	else
		watch__handle(&session->python.watch, event, size);
}

static void drain(void *context)
{
	struct execprof *session = context;

	tracer__drain(session->tracer, clock__now());
}

void session__catch_up(struct execprof *session)
{
	if (!session->reading)
		return;
	drain(session);
	audit__running_calls(&session->python.watch);
}

/* Searching a new library or a heap takes longer than the ring buffer takes to fill. */
static void drain_meanwhile(void *session)
{
	process__without_cache(&((struct execprof *)session)->process, drain, session);
}

static bool has_called_exec(struct execprof *session)
{
	if (session->awaits_exec && process__has_called_exec(&session->process))
		session->awaits_exec = false;
	return !session->awaits_exec;
}

static void attach_to_new_code(struct execprof *session, uint64_t absent_ns)
{
	struct ledger *ledger = &session->collector.ledger;
	struct python *python = &session->python;
	struct execprof_error error;
	bool failed = native__attach(&session->native, session->tracer, absent_ns, &error);

	if (python__needs_probes(python)) {
		failed |= python__attach(python, session->tracer, &error) != 0;
		py_calls__seed(&python->calls);
		python__mark_late(python);
	}
	if (failed && !process__has_ended(&session->process))
		ledger__note(ledger, "%s", error.message);
}

static void look_at_process(struct execprof *session, uint64_t now_ns)
{
	const uint64_t previous_ns = MAX(session->looked_ns, session->collector.start_ns);
	char command[sizeof(session->command)];

	session->looked_ns = now_ns;
	if (process__has_ended(&session->process) || !has_called_exec(session))
		return;
	if (now_ns - session->scanned_ns > RESCAN_NS ||
	    process__code_stamp(&session->process) != session->code_stamp) {
		scan_modules(session);
		process__command(&session->process, command, sizeof(command));
		if (command[0])
			memcpy(session->command, command, sizeof(command));
	}
	attach_to_new_code(session, previous_ns);
	native__retire_runtime(&session->native, session->tracer, now_ns);
	callers__name(&session->native.calls.callers, &session->pacer);
	session__name_threads(session, now_ns);
	collector__journal_open_calls(&session->collector);
}

static void *read_events(void *context)
{
	struct execprof *session = context;
	struct pollfd waits[] = {
		{ .fd = session->stop_fd, .events = POLLIN },
		{ .fd = tracer__wakeup_fd(session->tracer), .events = POLLIN },
	};

	do {
		uint64_t now_ns;
		bool hurry;

		pthread_mutex_lock(&session->lock);
		now_ns = clock__now();
		/* Events may need to know where the interpreter is mapped. */
		if (session->python.attached && !session->python.runtime.address)
			look_at_process(session, now_ns);
		tracer__drain(session->tracer, now_ns);
		session__notice_reset(session);
		hurry = watch__tend(&session->python.watch);
		if (!hurry && now_ns - session->looked_ns >= POLL_MS * NS_PER_MS)
			look_at_process(session, now_ns);
		pthread_mutex_unlock(&session->lock);
		ppoll(waits, ARRAY_SIZE(waits),
		      &(struct timespec){ .tv_nsec = hurry ? HURRY_NS : POLL_MS * NS_PER_MS },
		      NULL);
	} while (!waits[0].revents);
	return NULL;
}

int session__start_reader(struct execprof *session, struct execprof_error *error)
{
	int cause;

	session->pacer = (struct pacer){ drain_meanwhile, session };
	session->python.runtime.pacer = session->native.pacer = &session->pacer;
	session->stop_fd = eventfd(0, EFD_CLOEXEC);
	cause = session->stop_fd < 0 ? errno : 0;
	if (!cause) {
		cause = worker__start(&session->reader, read_events, session);
		if (cause)
			close(session->stop_fd);
	}
	session->reading = !cause;
	return cause ? error__set(error, "cannot start a thread: %s; check ulimit", strerror(cause))
		     : 0;
}

/* No later event will come to say so. */
static bool close_last_gap(void *value, void *context)
{
	struct execprof *session = context;
	struct thread *thread = value;

	if (thread->stack.count && tracer__has_gap(session->tracer, thread->tid))
		collector__lose_track(&session->collector, thread, session->stop_ns);
	return true;
}

void session__stop_reader(struct execprof *session)
{
	pthread_mutex_lock(&session->lock);
	session__catch_up(session);
	session->stop_ns = clock__now();
	tracer__enable(session->tracer, false);
	watch__stop(&session->python.watch);
	pthread_mutex_unlock(&session->lock);
	eventfd_write(session->stop_fd, 1);
	pthread_join(session->reader, NULL);
	close(session->stop_fd);
	session->reading = false;
	tracer__drain(session->tracer, UINT64_MAX);
	map__filter(&session->collector.threads, close_last_gap, session);
}
