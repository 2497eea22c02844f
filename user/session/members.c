/*
 * Who belongs to a group.
 *
 * No process is ever stopped, so a new one runs for some milliseconds before its probes are in. Its
 * session then marks what could have run, and vouches for the proc_event. A proc_event that nobody
 * has vouched for, because the process ended or called exec too soon, marks all rows if it could
 * matter.
 */
#include "session/group_state.h"

#include "base/error.h"

#define UNSEEN "some processes ended, or called exec, before they could be traced"

struct group_member *members__add(struct process_group *group, struct execprof *session,
				  bool is_root)
{
	struct group_member *member = array__add(&group->members);
	struct execprof **slot = member && is_root ? array__add(&group->roots) : NULL;

	if (!member || (is_root && !slot)) {
		group->members.count -= member != NULL;
		execprof__close(session);
		return NULL;
	}
	if (slot)
		*slot = session;
	*member = (struct group_member){ session };
	session->is_root = is_root;
	return member;
}

/* --- Births that go unseen --- */

static bool is_traced(struct process_group *group, uint32_t program)
{
	const struct sessions roster = shared__roster(&group->shared);

	array__for_each(session, &roster) {
		if ((*session)->program == program)
			return true;
	}
	return false;
}

/*
 * Every session has the same patterns, whether flags or a preset file gave them. A fresh program
 * takes far longer to import a framework, or to set CUDA up, than we do to look.
 */
static bool could_matter(struct process_group *group, const struct proc_event *proc_event)
{
	const struct execprof *first = group->roots.items[0];

	if (proc_event->is_fork)
		return is_traced(group, proc_event->program);
	if (patterns__named(native__patterns(first->native)) ||
	    native__findings(first->native)->awaited)
		return true;
	return patterns__named(&first->python.patterns) &&
	       (is_traced(group, proc_event->program) ||
		!strncmp(proc_event->name, "python", strlen("python")));
}

static void miss(struct process_group *group, const struct proc_event *proc_event)
{
	if (could_matter(group, proc_event))
		shared__note(&group->shared, COVERAGE_LATE, UNSEEN);
}

void members__settle(struct process_group *group, struct group_member *member)
{
	if (member->owed.time_ns && member->owed.time_ns != member->session->vouched)
		miss(group, &member->owed);
	member->owed = (struct proc_event){ 0 };
}

/* --- Coming --- */

static struct group_member *find(const struct process_group *group, pid_t pid)
{
	array__for_each(member, &group->members) {
		const struct process *process = &member->session->process;

		if (process->pid == pid && !process__has_ended(process))
			return member;
	}
	return NULL;
}

/* Takes over the process. */
static int welcome(struct process_group *group, struct process *process,
		   const struct proc_event *proc_event, struct execprof_error *error)
{
	struct execprof *session =
		session__new(&group->shared.options, &group->shared, process, error);
	struct group_member *member =
		session ? members__add(group, session, !group->started) : NULL;

	if (!member)
		return error__no_memory(error);
	if (session->is_root)
		return 0;
	session->born_ns = proc_event->time_ns;
	if (session__start_dormant(session, error)) {
		group->members.count--;
		execprof__close(session);
		return -1;
	}
	member->owed = *proc_event;
	return 0;
}

void members__take_proc_event(const struct proc_event *proc_event, void *context)
{
	struct process_group *group = context;
	struct group_member *member = find(group, (pid_t)proc_event->pid);
	struct execprof_error error;
	struct process process;

	/* From here on, a session that has a tracer minds the process's execs itself. */
	if (member && !(member->session->vouched && member->session->admitted) &&
	    !(member->session->is_root && member->session->admitted)) {
		members__settle(group, member);
		member->owed = *proc_event;
	}
	if (member) {
		session__nudge(member->session, proc_event->time_ns);
	} else if (group->stopping || process__open(&process, (pid_t)proc_event->pid, &error)) {
		miss(group, proc_event);
	} else if (!proc_events__image(group->shared.proc_events,
				       &process)) { /* its number was given away */
		process__close(&process);
		miss(group, proc_event);
	} else if (welcome(group, &process, proc_event, &error)) {
		shared__note(&group->shared, COVERAGE_PARTIAL, error.message);
	}
}

struct search {
	struct process_group *group;
	struct execprof_error *error;
	bool failed;
};

static void visit_child(struct process *child, void *context)
{
	struct search *search = context;
	struct process_group *group = search->group;
	/* Before the start nobody takes news, and a root is counted from the start on. */
	const bool is_known = proc_events__image(group->shared.proc_events, child);
	struct proc_event proc_event = { 0 };

	if (search->failed || find(group, child->pid) || (is_known && group->started)) {
		process__close(child);
	} else if (!is_known && proc_events__adopt(group->shared.proc_events, child, &proc_event,
						   search->error)) {
		process__close(child);
		search->failed = true;
	} else {
		search->failed = welcome(group, child, &proc_event, search->error);
	}
}

int members__find_descendants(struct process_group *group, struct execprof_error *error)
{
	struct search search = { group, error, false };
	struct proc_event ignored;

	/* Each is adopted before its children are listed, so that none falls between the two. */
	for (size_t i = 0; !group->started && i < group->named; i++) {
		if (proc_events__adopt(group->shared.proc_events, &group->roots.items[i]->process,
				       &ignored, error))
			return -1;
	}
	for (size_t i = 0; i < group->members.count && !search.failed; i++)
		process__for_each_child(&group->members.items[i].session->process, 0, visit_child,
					&search);
	return search.failed ? -1 : 0;
}

/* --- Going --- */

size_t members__prune(struct process_group *group)
{
	size_t kept = 0, alive = 0;

	array__for_each(member, &group->members) {
		struct execprof *session = member->session;
		const bool retired = session->retired;

		alive += !retired;
		if (retired)
			members__settle(group, member);
		if (!retired || !session__reap(session))
			group->members.items[kept++] = *member;
		else if (!session->is_root && !session->admitted)
			execprof__close(session);
	}
	group->members.count = kept;
	return alive;
}
