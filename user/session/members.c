#include "session/members.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "base/worker.h"

/* A process that runs a setuid program loses the perf event that tells of its forks. */
#define SEARCH_EVERY_NS (2 * NS_PER_S)
/* A daemon's parent may end before its child has run at all. */
#define GRACE_NS (100 * NS_PER_MS)
#define WAIT_MS 500

/* A process that is alive, or whose session has yet to be reaped. */
struct member {
	struct execprof *session;
	bool is_root;
	struct proc_event owed; /* its latest, until the session vouches for it; or zeros */
};

struct members {
	struct shared_context *shared;
	ARRAY(struct execprof *) roots;
	bool started;
	ARRAY(struct member) list; /* from the start on, the monitor's */
	uint64_t events_lost;

	pthread_t monitor;
	bool monitoring;
	_Atomic bool stopping;
	int ended; /* an eventfd, or -1 for a single process */
};

/* --- Forks and execs that go unseen --- */

static bool is_traced(const struct members *members, uint32_t program)
{
	const struct sessions roster = shared__roster(members->shared);

	array__for_each(session, &roster) {
		if (session__status(*session).program == program)
			return true;
	}
	return false;
}

/*
 * Every session has the same patterns, whether flags or a preset file gave them. A fresh program
 * takes far longer to import a framework, or to set CUDA up, than we do to look.
 */
static bool could_matter(const struct members *members, const struct proc_event *event)
{
	const struct session_status first = session__status(members->roots.items[0]);

	if (event->is_fork)
		return is_traced(members, event->program);
	return first.names_native || (first.names_python && (is_traced(members, event->program) ||
							     text__begins(event->name, "python")));
}

static void miss(const struct members *members, const struct proc_event *event)
{
	if (could_matter(members, event))
		shared__note(members->shared, COVERAGE_LATE,
			     "some processes ended, or called exec, before they could be traced");
}

/* Marks the rows if the member may have made calls that its session knows nothing of. */
static void settle(const struct members *members, struct member *member)
{
	if (member->owed.time_ns &&
	    member->owed.time_ns != session__status(member->session).vouched)
		miss(members, &member->owed);
	member->owed = (struct proc_event){ 0 };
}

/* --- Coming and going --- */

static const struct process *process_of(const struct member *member)
{
	return session__status(member->session).process;
}

static struct member *find(const struct members *members, pid_t pid)
{
	array__for_each(member, &members->list) {
		if (process_of(member)->pid == pid && !process__has_ended(process_of(member)))
			return member;
	}
	return NULL;
}

/* Takes over the session, which is NULL if it failed to open. Before the start, it is a root. */
static int add(struct members *members, struct execprof *session, const struct proc_event *event,
	       struct execprof_error *error)
{
	const bool is_root = !members->started;
	struct member *member;

	if (!session)
		return -1;
	member = array__push(&members->list, (struct member){ session, is_root });
	if (!member || (is_root && !array__push(&members->roots, session))) {
		error__no_memory(error);
	} else if (is_root) {
		return 0;
	} else {
		member->owed = *event;
		session__nudge(session, event->time_ns);
		if (!execprof__start(session, error))
			return 0;
	}
	members->list.count -= member != NULL;
	execprof__close(session);
	return -1;
}

static void take_event(const struct proc_event *event, void *context)
{
	struct members *members = context;
	struct shared_context *shared = members->shared;
	struct member *member = find(members, (pid_t)event->pid);
	struct execprof_error error;
	struct process process;

	if (member) {
		const struct session_status status = session__status(member->session);

		/* Once its probes are in, a session minds the execs of its process itself. */
		if (!status.admitted || !(status.vouched || member->is_root)) {
			settle(members, member);
			member->owed = *event;
		}
		session__nudge(member->session, event->time_ns);
	} else if (members->stopping || process__open(&process, (pid_t)event->pid, &error)) {
		miss(members, event);
	} else if (!proc_events__image(shared->proc_events, &process)) { /* its PID was reused */
		process__close(&process);
		miss(members, event);
	} else if (add(members, session__new(shared, &process, &error), event, &error)) {
		shared__note(shared, COVERAGE_PARTIAL, error.message);
	}
}

struct search {
	struct members *members;
	struct execprof_error *error;
	bool failed;
};

static void visit_child(struct process *child, void *context)
{
	struct search *search = context;
	struct members *members = search->members;
	struct shared_context *shared = members->shared;
	/* Before the start nobody takes events, and a root is counted from the start on. */
	const bool is_known = proc_events__image(shared->proc_events, child);
	struct proc_event event = { 0 };

	if (search->failed || find(members, child->pid) || (is_known && members->started)) {
		process__close(child);
	} else if (!is_known &&
		   proc_events__adopt(shared->proc_events, child, &event, search->error)) {
		process__close(child);
		search->failed = true;
	} else {
		search->failed = add(members, session__new(shared, child, search->error), &event,
				     search->error);
	}
}

/* Finds the descendants that no event has told of. */
static int find_descendants(struct members *members, struct execprof_error *error)
{
	struct search search = { members, error, false };

	for (size_t i = 0; i < members->list.count && !search.failed; i++)
		process__for_each_child(process_of(&members->list.items[i]), 0, visit_child,
					&search);
	return search.failed ? -1 : 0;
}

/* Lets go of the members that have ended. Returns how many have not. */
static size_t prune(struct members *members)
{
	size_t kept = 0, alive = 0;

	array__for_each(member, &members->list) {
		const bool retired = session__status(member->session).retired;

		alive += !retired;
		if (retired)
			settle(members, member);
		if (!retired || !session__reap(member->session))
			members->list.items[kept++] = *member;
		else if (!member->is_root && !session__status(member->session).admitted)
			execprof__close(member->session);
	}
	members->list.count = kept;
	return alive;
}

/* --- The monitor --- */

static void take_events(struct members *members)
{
	struct shared_context *shared = members->shared;
	uint64_t lost;

	if (!shared->proc_events)
		return;
	lost = proc_events__drain(shared->proc_events);
	if (lost != members->events_lost)
		shared__note(shared, COVERAGE_PARTIAL,
			     "processes started faster than they could be followed");
	members->events_lost = lost;
}

static void *monitor(void *context)
{
	struct members *members = context;
	struct shared_context *shared = members->shared;
	struct pollfd waits[] = {
		{ shared->wakeup_fd, POLLIN },
		{ shared->proc_events ? proc_events__fd(shared->proc_events) : -1, POLLIN },
	};
	uint64_t searched_ns = clock__now(), empty_ns = 0;
	struct execprof_error error;

	while (!members->stopping) {
		eventfd_read(shared->wakeup_fd, &(eventfd_t){ 0 });
		take_events(members);
		if (shared->proc_events && clock__now() - searched_ns > SEARCH_EVERY_NS) {
			if (find_descendants(members, &error))
				shared__note(shared, COVERAGE_PARTIAL, error.message);
			searched_ns = clock__now();
		}
		empty_ns = prune(members) ? 0 : empty_ns ?: clock__now();
		if (empty_ns && (!shared->proc_events || clock__now() - empty_ns >= GRACE_NS))
			eventfd_write(members->ended, 1);
		if (!members->stopping)
			poll(waits, ARRAY_SIZE(waits), empty_ns ? GRACE_NS / NS_PER_MS : WAIT_MS);
	}
	return NULL;
}

/* --- From open to close --- */

static int follow_roots(struct members *members, struct execprof_error *error)
{
	struct proc_events *proc_events = proc_events__open(take_event, members, error);

	members->shared->proc_events = proc_events;
	if (!proc_events)
		return -1;
	/* Each is adopted before its children are listed, so that none falls between the two. */
	array__for_each(member, &members->list) {
		if (proc_events__adopt(proc_events, process_of(member), &(struct proc_event){ 0 },
				       error))
			return -1;
	}
	return find_descendants(members, error);
}

static int open_roots(struct members *members, struct execprof_error *error)
{
	const struct group_plan *plan = &members->shared->plan;

	for (size_t i = 0; i < plan->count; i++) {
		if (add(members, session__open(members->shared, plan->pids[i], error),
			&(struct proc_event){ 0 }, error))
			return -1;
	}
	if (plan->follow && follow_roots(members, error))
		return -1;
	array__for_each(member, &members->list) {
		const bool is_named = member < members->list.items + plan->count;

		if (session__discover(member->session, is_named ? plan->options.program : NULL,
				      error) &&
		    (is_named || !process__has_ended(process_of(member))))
			return -1;
	}
	return 0;
}

struct members *members__open(struct shared_context *shared, struct execprof_error *error)
{
	struct members *members = malloc(sizeof(*members));

	if (!members) {
		error__no_memory(error);
		return NULL;
	}
	*members = (struct members){ shared, .ended = -1 };
	if (!open_roots(members, error))
		return members;
	members__close(members);
	return NULL;
}

struct sessions members__roots(const struct members *members)
{
	return (struct sessions){ members->roots.items, members->roots.count };
}

/* Sessions run at the highest priority, and many would starve the thread that starts the rest. */
static int start_roots(struct members *members, struct execprof_error *error)
{
	const int priority = getpriority(PRIO_PROCESS, gettid());
	int status = 0;

	if (members->roots.count > 1)
		setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	for (size_t i = 0; !status && i < members->roots.count; i++)
		status = execprof__start(members->roots.items[i], error);
	setpriority(PRIO_PROCESS, gettid(), priority);
	return status;
}

int members__start(struct members *members, struct execprof_error *error)
{
	struct shared_context *shared = members->shared;

	if (shared->plan.follow && tracer_pool__keep_ready(&shared->pool, error))
		return -1;
	if (start_roots(members, error))
		return -1;
	members->started = true;
	if (!shared->several)
		return 0;
	members->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (members->ended < 0)
		return error__no_descriptor(error);
	members->monitoring = !worker__start_or_explain(&members->monitor, monitor, members, error);
	return members->monitoring ? 0 : -1;
}

int members__exit_fd(const struct members *members)
{
	return members->shared->several ? members->ended
					: execprof__exit_fd(members->roots.items[0]);
}

void members__stop(struct members *members)
{
	members->stopping = true;
	if (members->monitoring) {
		eventfd_write(members->shared->wakeup_fd, 1);
		pthread_join(members->monitor, NULL);
		members->monitoring = false;
		take_events(members);
	}
	array__for_each(member, &members->list)
		session__stop(member->session);
	array__for_each(member, &members->list)
		settle(members, member);
}

static void close_session(const void *session)
{
	execprof__close(*(struct execprof *const *)session);
}

void members__close(struct members *members)
{
	const struct sessions roster = shared__roster(members->shared);

	array__for_each(member, &members->list) {
		if (!member->is_root && !session__status(member->session).admitted)
			execprof__close(member->session);
	}
	array__for_each(session, &members->roots) {
		if (!session__status(*session).admitted)
			execprof__close(*session);
	}
	/* Removing probes is mostly waiting. */
	workers__for_each(&roster, SHARED_AT_ONCE_MAX, close_session);
	if (members->ended >= 0)
		close(members->ended);
	array__free(&members->roots);
	array__free(&members->list);
	free(members);
}
