/* Notices the children of a process that is traced without them. */
#include "session/session.h"

#include "base/clock.h"

#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define SEARCH_EVERY_NS NS_PER_S

struct search {
	struct children *children;
	uint32_t program;
	pid_t twin;
	uint64_t forks; /* a hash of those that have not called exec */
};

static void visit_child(struct process *child, void *context)
{
	struct search *search = context;

	search->children->any = true;
	if (process__program(child) == search->program &&
	    (!search->twin || child->pid == search->children->twin))
		search->twin = child->pid;
	if (!process__has_called_exec(child))
		search->forks = search->forks * 31 + child->pid;
	process__close(child);
}

/* One that is about to exec looks like a worker too, but not twice. */
static void mention(struct execprof *session, pid_t twin)
{
	if (twin && twin == session->children.twin && !(session->kin && session->kin->several))
		ledger__note(
			&session->collector.ledger,
			"the process has children that run the same program, and are not traced; --follow traces them too");
	session->children.twin = twin ?: session->children.twin;
}

void session__notice_children(struct execprof *session, uint64_t now_ns)
{
	struct children *children = &session->children;
	const bool thorough = since(children->searched_ns, now_ns) >= SEARCH_EVERY_NS;
	struct search search = { children };
	struct process_usage usage;

	if ((session->kin && session->kin->births) || !process__usage(&session->process, &usage))
		return;
	if (!children->looked_ns)
		children->reaped_faults = usage.reaped_faults;
	children->any |= usage.reaped_faults != children->reaped_faults;
	if (since(children->looked_ns, now_ns) < LOOK_EVERY_NS)
		return;
	children->looked_ns = now_ns;
	if (thorough)
		children->searched_ns = now_ns;
	search.program = process__program(&session->process);
	process__for_each_child(&session->process, thorough ? 0 : session->process.pid, visit_child,
				&search);
	mention(session, search.twin);
	if (search.forks && search.forks != children->swept[thorough] && session->tracer &&
	    tracer__sweep(session->tracer))
		children->swept[thorough] = search.forks;
}
