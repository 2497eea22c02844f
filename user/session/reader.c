/* The session's thread, which reads events until it is stopped or the process ends. */
#include "session/session.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"

#define POLL_NS (20 * NS_PER_MS)
#define YOUNG_POLL_NS (NS_PER_MS / 2)
#define AGE_TO_POLL 20

/* A program loads its libraries at its start, so it is looked at more often while it is young. */
static uint64_t poll_ns(const struct execprof *session, uint64_t ns_max)
{
	return MIN(MAX(since(session->born_ns, clock__now()) / AGE_TO_POLL, YOUNG_POLL_NS), ns_max);
}

static bool retires(const struct execprof *session)
{
	return session->shared && session->shared->several;
}

bool session__rest(struct execprof *session, uint64_t ns_max)
{
	struct pollfd waits[] = {
		{ .fd = session->wakeup_fd, .events = POLLIN },
		{ .fd = retires(session) ? session->process.pidfd : -1, .events = POLLIN },
		{ .fd = session->tracer ? tracer__wakeup_fd(session->tracer) : -1,
		  .events = POLLIN },
	};

	ppoll(waits, ARRAY_SIZE(waits), &(struct timespec){ 0, (long)poll_ns(session, ns_max) },
	      NULL);
	if (waits[0].revents)
		eventfd_read(session->wakeup_fd, &(eventfd_t){ 0 });
	return !session->stopping && !waits[1].revents;
}

void session__nudge(struct execprof *session, uint64_t born_ns)
{
	session->born_ns = born_ns;
	eventfd_write(session->wakeup_fd, 1);
}

static void read_events(struct execprof *session)
{
	uint64_t due_ns;

	/* Its work grows with the target's hits, so a fair share may not be enough. */
	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	tracer__ignore_this_thread(session->tracer);
	do {
		uint64_t now_ns;

		pthread_mutex_lock(&session->lock);
		now_ns = clock__now();
		/* Events may need to know where the interpreter is mapped. */
		if (session->python.attached && !session->python.runtime.address)
			session__look(session, now_ns);
		pytrace__watch_for_compiler(&session->python);
		tracer__drain(session->tracer, now_ns);
		session__notice_reset(session);
		due_ns = pytrace__tend(&session->python);
		if (now_ns - session->looked_ns >= poll_ns(session, POLL_NS))
			session__look(session, now_ns);
		pthread_mutex_unlock(&session->lock);
	} while (session__rest(session, MIN(since(clock__now(), due_ns), POLL_NS)));
}

/* No later event will come to say so. */
static bool close_last_gap(void *value, void *context)
{
	struct execprof *session = context;
	struct thread *thread = value;

	if (thread->stack.count || thread->modules.count)
		session__lose_track(session, thread, tracer__gap(session->tracer, thread->tid),
				    session->stop_ns);
	return true;
}

/* The caller holds the lock. */
static void halt(struct execprof *session)
{
	if (session->stop_ns != UINT64_MAX)
		return;
	session__catch_up(session);
	session__notice_children(session, 0);
	session->stop_ns = clock__now();
	if (!session->tracer)
		return;
	tracer__enable(session->tracer, false);
	py_engine__stop(session->python.engine);
}

static void take_last_events(struct execprof *session)
{
	if (session->tracer) {
		tracer__drain(session->tracer, UINT64_MAX);
		map__filter(&session->collector.threads, close_last_gap, session);
	}
	collector__end_log(&session->collector, session->stop_ns);
}

/* Keeps the results, and lets go of all that the kernel holds for them. */
static void retire(struct execprof *session)
{
	struct tracer *tracer = session->tracer;

	pthread_mutex_lock(&session->lock);
	halt(session);
	take_last_events(session);
	session->last_facts = session__facts(session);
	pytrace__retire(&session->python, since(session->collector.start_ns, session->stop_ns));
	session->tracer = NULL;
	session->retired = true;
	pthread_mutex_unlock(&session->lock);
	shared__retire(session->shared, session->admitted);
	tracer__free(tracer);
}

static void *run(void *context)
{
	struct execprof *session = context;

	if (!session->tracer)
		session__await_work(session);
	if (session->tracer)
		read_events(session);
	if (!session->stopping)
		retire(session);
	return NULL;
}

static void drain(void *context)
{
	struct execprof *session = context;

	if (!session->tracer)
		return;
	tracer__drain(session->tracer, clock__now());
	if (!session->retired)
		py_engine__catch_up(session->python.engine);
}

/* Searching a new library or a heap takes longer than the ring buffer takes to fill. */
static void drain_meanwhile(void *session)
{
	process__without_cache(&((struct execprof *)session)->process, drain, session);
}

int session__start_reader(struct execprof *session, struct execprof_error *error)
{
	session->pacer = (struct pacer){ drain_meanwhile, session };
	session->python.runtime.pacer = &session->pacer;
	session->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (session->wakeup_fd < 0)
		return error__no_descriptor(error);
	session__notice_children(session, clock__now());
	session->started = true;
	session->reading = !worker__start_or_explain(&session->reader, run, session, error);
	return session->reading ? 0 : -1;
}

bool session__reap(struct execprof *session)
{
	if (!session->retired || pthread_tryjoin_np(session->reader, NULL))
		return false;
	session->reading = false;
	close(session->wakeup_fd);
	session->wakeup_fd = -1;
	pthread_mutex_lock(&session->lock);
	process__close(&session->process);
	pthread_mutex_unlock(&session->lock);
	return true;
}

void session__stop_reader(struct execprof *session)
{
	if (!session->reading)
		return;
	session->stopping = true;
	pthread_mutex_lock(&session->lock);
	halt(session);
	pthread_mutex_unlock(&session->lock);
	eventfd_write(session->wakeup_fd, 1);
	pthread_join(session->reader, NULL);
	session->reading = false;
	if (!session->retired)
		take_last_events(session);
}
