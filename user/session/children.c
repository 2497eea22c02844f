/* Notices the children of a process that is traced without them. */
#include "session/session.h"

#include "base/clock.h"

#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define SEARCH_EVERY_NS NS_PER_S
#define WORKER_FAULTS 100 /* a child that only goes on to call exec takes fewer page faults */
#define UNKNOWN UINT64_MAX

struct search {
	struct children *children;
	uint32_t program;
	pid_t twin;	 /* a child that runs the same program */
	bool has_worker; /* a child that runs it for certain */
	bool has_tool;	 /* a child that runs another */
	uint64_t forks;	 /* a hash of those that have not called exec */
};

/*
 * A child between fork and exec still runs its parent's program. It counts as a worker only if it
 * has done some work, or runs that program at two looks.
 */
static void visit_child(struct process *child, void *context)
{
	struct search *search = context;
	const uint32_t program = process__program(child);
	struct process_usage usage;

	search->children->any = true;
	if (program == search->program) {
		search->twin = search->twin ?: child->pid;
		search->has_worker |=
			child->pid == search->children->twin ||
			(process__usage(child, &usage) && usage.page_faults >= WORKER_FAULTS);
	} else if (program) {
		search->has_tool = true;
	}
	if (!process__has_called_exec(child))
		search->forks = search->forks * 31 + child->pid;
	process__close(child);
}

/* The stats keeps a note once. */
static void note(struct execprof *session)
{
	if (!(session->shared && session->shared->several))
		stats__note(
			&session->collector.stats,
			"the process has had children, which are not traced; --follow traces them too");
}

/*
 * A child that came and went between two looks shows only in its parent's count of the page faults
 * of children. Nothing tells what it ran. It is worth a note if it could have made a named call; a
 * pipeline takes long enough to be seen.
 */
static void notice_brief_children(struct execprof *session, uint64_t reaped_faults)
{
	struct children *children = &session->children;
	const bool has_reaped = children->looked_ns && reaped_faults != children->reaped_faults;

	children->reaped_faults = reaped_faults;
	children->any |= has_reaped;
	if (has_reaped && (patterns__named(&session->python.patterns) ||
			   patterns__named(native__patterns(session->native))))
		note(session);
}

void session__notice_children(struct execprof *session, uint64_t now_ns)
{
	struct children *children = &session->children;
	const bool thorough = since(children->searched_ns, now_ns) >= SEARCH_EVERY_NS;
	struct search search = { children };
	struct process_usage usage;

	if ((session->shared && session->shared->proc_events) ||
	    !process__usage(&session->process, &usage))
		return;
	if (children->reaped_faults != UNKNOWN)
		notice_brief_children(session, usage.reaped_faults);
	if (since(children->looked_ns, now_ns) < LOOK_EVERY_NS)
		return;
	children->looked_ns = now_ns;
	if (thorough)
		children->searched_ns = now_ns;
	search.program = process__program(&session->process);
	process__for_each_child(&session->process, thorough ? 0 : session->process.pid, visit_child,
				&search);
	/* The faults that come in before the next look are the tool's, which needs no note. */
	children->reaped_faults = search.has_tool ? UNKNOWN : usage.reaped_faults;
	children->twin = search.twin ?: children->twin;
	if (search.has_worker)
		note(session);
	if (search.forks && search.forks != children->swept[thorough] && session->tracer &&
	    tracer__sweep(session->tracer))
		children->swept[thorough] = search.forks;
}
