#include "session/session.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "base/worker.h"
#include "runtimes/cuda/cuda.h"
#include "session/explain.h"
#include "target/candidates.h"
#include "target/platform.h"

#define POLL_NS (20 * NS_PER_MS)
#define DORMANT_POLL_NS (100 * NS_PER_MS)
#define YOUNG_POLL_NS (NS_PER_MS / 2)
#define AGE_TO_POLL 20
#define READERS_AT_FULL_PACE 16
#define LOADING_NS (100 * NS_PER_MS) /* after which a program has what it is linked to */

struct execprof {
	struct shared_context *shared;
	bool owns_shared; /* it was opened through the public interface */
	bool names_native, names_python;

	pthread_mutex_t lock; /* guards the tracee */
	struct tracee tracee;

	pthread_t reader;
	bool reading;
	int wakeup_fd; /* an eventfd that wakes the reader */

	_Atomic bool admitted;
	_Atomic bool stopping;
	_Atomic uint64_t born_ns; /* when it last forked or called exec, if we were told; or 0 */
	_Atomic uint64_t vouched;
};

struct tracee *session__lock(struct execprof *session)
{
	pthread_mutex_lock(&session->lock);
	return &session->tracee;
}

void session__unlock(struct execprof *session)
{
	pthread_mutex_unlock(&session->lock);
}

struct session_status session__status(const struct execprof *session)
{
	const struct tracee *tracee = &session->tracee;
	const bool retired = tracee->retired;

	return (struct session_status){ &tracee->process,
					session->admitted,
					retired,
					retired ? tracee->stop_ns : UINT64_MAX,
					tracee->program,
					session->vouched,
					session->names_native,
					session->names_python };
}

/* --- Opening --- */

struct execprof *session__new(struct shared_context *shared, struct process *process,
			      struct execprof_error *error)
{
	struct execprof *session = calloc(1, sizeof(*session));
	struct tracee *tracee;

	if (!session) {
		process__close(process);
		error__no_memory(error);
		return NULL;
	}
	tracee = &session->tracee;
	session->shared = shared;
	session->wakeup_fd = -1;
	pthread_mutex_init(&session->lock, NULL);
	if (tracee__init(tracee, shared, process, error)) {
		execprof__close(session);
		return NULL;
	}
	session->names_python = patterns__named(&tracee->python.patterns);
	session->names_native = patterns__named(native__patterns(tracee->native)) ||
				native__findings(tracee->native)->awaited;
	return session;
}

struct execprof *session__open(struct shared_context *shared, pid_t pid,
			       struct execprof_error *error)
{
	struct execprof *session = session__new(shared, &PROCESS_CLOSED, error);

	if (!session || (!platform__check_processor(error) &&
			 !process__open(&session->tracee.process, process__id_of(pid), error) &&
			 !kernel__check_privileges(error)))
		return session;
	execprof__close(session);
	return NULL;
}

static int admit(struct execprof *session, struct execprof_error *error)
{
	session->admitted = !shared__admit(session->shared, session, error);
	return session->admitted ? 0 : -1;
}

int session__discover(struct execprof *session, const char *program, struct execprof_error *error)
{
	struct shared_context *shared = session->shared;
	struct tracee *tracee = &session->tracee;

	if (tracee__discover(tracee, program, error))
		return -1;
	if (tracee->python.survey.pipelines)
		shared->framework = tracee->python.stages.framework;
	if (!shared->driver && cuda__libraries(tracee->native)->driver)
		shared->driver = binary__get(cuda__libraries(tracee->native)->driver);
	/* A single process is traced whatever it has, for it may yet load what was asked for. */
	if (shared->several && !tracee->awaits_exec && !tracee__wants_tracer(tracee))
		return 0;
	return admit(session, error);
}

bool session__is_front_end(const struct execprof *session)
{
	const struct tracee *tracee = &session->tracee;

	return !tracee->python.survey.pipelines && !tracee->python.survey.has_model &&
	       !native__framework(tracee->native) && candidates__are_below(&tracee->process);
}

int session__check_options(const struct execprof_options *options, struct execprof_error *error)
{
	if (options->size == sizeof(*options))
		return 0;
	return error__usage(
		error,
		"execprof_options.size is %zu, and libexecprof " EXECPROF_VERSION
		" needs %zu; set it to sizeof(struct execprof_options), and build against this library's execprof.h",
		options->size, sizeof(*options));
}

struct execprof *execprof__open(const struct execprof_options *options,
				struct execprof_error *error)
{
	struct shared_context *shared;
	struct execprof *session;

	if (session__check_options(options, error))
		return NULL;
	shared = shared__new(&(struct group_plan){ *options }, error);
	session = shared ? session__open(shared, options->pid, error) : NULL;
	if (!session) {
		shared__free(shared);
		return NULL;
	}
	session->owns_shared = true;
	if (!session__discover(session, options->program, error) &&
	    !sessions__check_plan((struct sessions){ &session, 1 }, false, error))
		return session;
	execprof__close(session);
	return NULL;
}

/* --- The reader --- */

/*
 * How many times longer the pauses between looks and between samples are. Each reader takes up to
 * 2% of a processor at the highest priority, so hundreds at full pace would starve their targets.
 */
static unsigned int slowdown(const struct execprof *session)
{
	return howmany(session->shared->readers, READERS_AT_FULL_PACE);
}

/* A program loads its libraries at its start, so it is looked at more often while it is young. */
static uint64_t poll_ns(const struct execprof *session, uint64_t ns_max)
{
	const uint64_t age_ns = since(session->born_ns, clock__now());

	return MIN(MAX(age_ns / AGE_TO_POLL, YOUNG_POLL_NS), ns_max) * slowdown(session);
}

/* Sleeps until there is news, or for `ns`. False once there is no more to do. */
static bool rest(struct execprof *session, uint64_t ns)
{
	const struct tracee *tracee = &session->tracee;
	struct pollfd waits[] = {
		{ session->wakeup_fd, POLLIN },
		{ session->shared->several ? tracee->process.pidfd : -1, POLLIN },
		{ tracee->tracer ? tracer__wakeup_fd(tracee->tracer) : -1, POLLIN },
	};

	ppoll(waits, ARRAY_SIZE(waits),
	      &(struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) }, NULL);
	if (waits[0].revents)
		eventfd_read(session->wakeup_fd, &(eventfd_t){ 0 });
	return !session->stopping && !waits[1].revents;
}

void session__nudge(struct execprof *session, uint64_t born_ns)
{
	session->born_ns = born_ns;
	eventfd_write(session->wakeup_fd, 1);
}

/* Attaches if a dormant process now has work. Returns whether there is any point in another try. */
static bool try_to_attach(struct execprof *session, struct tracee *tracee)
{
	struct shared_context *shared = session->shared;
	const uint64_t now_ns = clock__now(), born_ns = session->born_ns;
	const uint64_t image = proc_events__image(shared->proc_events, &tracee->process);
	const uint64_t absent_ns = MAX(tracee->looked_ns, born_ns);
	const bool is_whole =
		since(image, now_ns) > LOADING_NS || !process__has_called_exec(&tracee->process);
	struct execprof_error error;

	tracee__scan(tracee, now_ns);
	if (tracee__refusal(tracee))
		shared__note(shared, COVERAGE_EXACT, tracee__refusal(tracee));
	if (tracee__wants_tracer(tracee) &&
	    (admit(session, &error) ||
	     tracee__attach_late(tracee, absent_ns, absent_ns == born_ns, &error))) {
		shared__note(shared, COVERAGE_PARTIAL, error.message);
		return false;
	}
	/* If the image has lasted through all that, then what could have run unseen is marked. */
	if ((tracee->tracer || is_whole) && process__code_stamp(&tracee->process) &&
	    image == proc_events__image(shared->proc_events, &tracee->process))
		session->vouched = image;
	return !tracee->tracer;
}

/* Returns with a tracer at work, or when there will be no need for one. */
static void await_work(struct execprof *session)
{
	bool trying = true;

	do {
		struct tracee *tracee = session__lock(session);

		trying = trying && !session->stopping && try_to_attach(session, tracee);
		session__unlock(session);
	} while (!session->tracee.tracer && rest(session, poll_ns(session, DORMANT_POLL_NS)));
}

/* Returns when the next turn is due, at the latest. */
static uint64_t take_turn(struct execprof *session, struct tracee *tracee, uint64_t now_ns)
{
	uint64_t due_ns;

	/* Events may need to know where the interpreter is mapped. */
	if (tracee->python.attached && !tracee->python.runtime.address)
		tracee__look(tracee, now_ns);
	tracee->python.demand.slowdown = slowdown(session);
	due_ns = tracee__tend(tracee, now_ns);
	if (now_ns - tracee->looked_ns >= poll_ns(session, POLL_NS))
		tracee__look(tracee, now_ns);
	return due_ns;
}

static void read_events(struct execprof *session)
{
	uint64_t due_ns;

	/* Its work grows with the target's hits, so a fair share may not be enough. */
	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	tracer__ignore_this_thread(session->tracee.tracer);
	do {
		struct tracee *tracee = session__lock(session);

		due_ns = session->stopping ? 0 : take_turn(session, tracee, clock__now());
		session__unlock(session);
	} while (rest(session, MIN(since(clock__now(), due_ns), poll_ns(session, POLL_NS))));
}

static void *run(void *context)
{
	struct execprof *session = context;
	struct tracer *tracer;

	session->shared->readers++;
	if (!session->tracee.tracer)
		await_work(session);
	if (session->tracee.tracer)
		read_events(session);
	session->shared->readers--;
	if (session->stopping)
		return NULL;
	tracer = tracee__retire(session__lock(session));
	session__unlock(session);
	shared__retire(session->shared, session->admitted);
	tracer__free(tracer); /* which takes long */
	return NULL;
}

int execprof__start(struct execprof *session, struct execprof_error *error)
{
	struct tracee *tracee = &session->tracee;

	/* A worker may end at any time, and that is no reason to give up on the others. */
	if (session->admitted && tracee__attach(tracee, error) &&
	    !(session->shared->several && process__has_ended(&tracee->process)))
		return -1;
	session->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (session->wakeup_fd < 0)
		return error__no_descriptor(error);
	tracee__start(tracee, session->born_ns);
	session->reading = !worker__start_or_explain(&session->reader, run, session, error);
	return session->reading ? 0 : -1;
}

/* --- Results --- */

void session__reset(struct execprof *session)
{
	tracee__reset(session__lock(session));
	session__unlock(session);
}

int session__time_function(struct execprof *session, const char *module, const char *qualname,
			   struct execprof_error *error)
{
	struct tracee *tracee = session__lock(session);
	int status = 0;

	if (tracee->tracer && tracee->python.finding == PY_FOUND)
		status = pytrace__time_function(&tracee->python, module, qualname, error);
	session__unlock(session);
	return status;
}

struct execprof_snapshot *session__snapshot(struct execprof *session, struct period period)
{
	struct execprof_snapshot *snapshot;

	tsc__hz(); /* so that its first call does not sleep under the lock */
	snapshot = tracee__snapshot(session__lock(session), period);
	session__unlock(session);
	return snapshot;
}

struct execprof_snapshot *session__explained_snapshot(struct execprof *session,
						      struct period period)
{
	return sessions__explain_absence((struct sessions){ &session, 1 },
					 session__snapshot(session, period));
}

struct execprof_snapshot *execprof__snapshot(struct execprof *session)
{
	return session__explained_snapshot(session, (struct period){ 0 });
}

void session__identify(struct execprof *session, struct execprof_snapshot *sum)
{
	const struct tracee *tracee = session__lock(session);

	sum->overview.pid = tracee->process.pid;
	sum->overview.command = snapshot__keep(sum, tracee->command);
	session__unlock(session);
}

bool session__tensors(struct execprof *session, struct tensors *tensors)
{
	const struct tracer *tracer = session->tracee.tracer;

	return tensors__read(tensors, tracer__dump(tracer), tracer__dump_pages(tracer));
}

/* --- The end --- */

int execprof__exit_fd(const struct execprof *session)
{
	return session->tracee.process.pidfd;
}

bool session__reap(struct execprof *session)
{
	if (!session->tracee.retired || pthread_tryjoin_np(session->reader, NULL))
		return false;
	session->reading = false;
	close(session->wakeup_fd);
	session->wakeup_fd = -1;
	process__close(&session__lock(session)->process);
	session__unlock(session);
	return true;
}

void session__stop(struct execprof *session)
{
	if (!session->reading)
		return;
	session->stopping = true;
	tracee__stop(session__lock(session));
	session__unlock(session);
	eventfd_write(session->wakeup_fd, 1);
	pthread_join(session->reader, NULL);
	session->reading = false;
}

int execprof__stop(struct execprof *session, struct execprof_error *error)
{
	session__stop(session);
	return sessions__check_outcome((struct sessions){ &session, 1 }, error);
}

void execprof__close(struct execprof *session)
{
	if (!session)
		return;
	session__stop(session);
	if (session->wakeup_fd >= 0)
		close(session->wakeup_fd);
	tracee__free(&session->tracee);
	if (session->owns_shared)
		shared__free(session->shared);
	free(session);
}
