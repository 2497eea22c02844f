/* Notices the children of a process that is traced without them. */
#include "session/session.h"

#include "base/clock.h"

#define LOOK_EVERY_NS (100 * NS_PER_MS)

struct search {
	struct children *children;
	uint32_t program;
	pid_t twin;
};

static void visit_child(struct process *child, void *context)
{
	struct search *search = context;

	search->children->any = true;
	if (process__program(child) == search->program &&
	    (!search->twin || child->pid == search->children->twin))
		search->twin = child->pid;
	process__close(child);
}

/* One that is about to exec looks like a worker too, but not twice. */
void session__notice_children(struct execprof *session, uint64_t now_ns)
{
	struct children *children = &session->children;
	struct search search = { children };
	struct process_usage usage;

	if ((session->kin && session->kin->several) || !process__usage(&session->process, &usage))
		return;
	if (!children->looked_ns)
		children->reaped_faults = usage.reaped_faults;
	children->any |= usage.reaped_faults != children->reaped_faults;
	if (since(children->looked_ns, now_ns) < LOOK_EVERY_NS)
		return;
	children->looked_ns = now_ns;
	search.program = process__program(&session->process);
	process__for_each_child(&session->process, session->process.pid, visit_child, &search);
	if (search.twin && search.twin == children->twin)
		ledger__note(
			&session->collector.ledger,
			"the process has children that run the same program, and are not traced; --follow traces them too");
	children->twin = search.twin;
}
