/*
 * Who belongs to a family.
 *
 * No process is ever stopped, so a new one runs for some milliseconds before its probes are in. Its
 * session then marks what could have run, and vouches for the birth. A birth that nobody has
 * vouched for, because the process ended or called exec too soon, marks all rows if it could
 * matter.
 */
#include "family/state.h"

#include "base/error.h"

#define UNSEEN "some processes ended, or called exec, before they could be traced"

struct family_member *members__add(struct family *family, struct execprof *session, bool is_founder)
{
	struct family_member *member = array__add(&family->members);
	struct execprof **slot = member && is_founder ? array__add(&family->founders) : NULL;

	if (!member || (is_founder && !slot)) {
		family->members.count -= member != NULL;
		execprof__close(session);
		return NULL;
	}
	if (slot)
		*slot = session;
	*member = (struct family_member){ session };
	session->is_founder = is_founder;
	return member;
}

/* --- Births that go unseen --- */

static bool is_traced(struct family *family, uint32_t program)
{
	const struct sessions roster = kin__roster(&family->kin);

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
static bool could_matter(struct family *family, const struct birth *birth)
{
	const struct execprof *first = family->founders.items[0];

	if (birth->is_fork)
		return is_traced(family, birth->program);
	if (patterns__named(&first->native.patterns) || first->native.awaited)
		return true;
	return patterns__named(&first->python.patterns) &&
	       (is_traced(family, birth->program) ||
		!strncmp(birth->name, "python", strlen("python")));
}

static void miss(struct family *family, const struct birth *birth)
{
	if (could_matter(family, birth))
		kin__note(&family->kin, COVERAGE_LATE, UNSEEN);
}

void members__settle(struct family *family, struct family_member *member)
{
	if (member->owed.time_ns && member->owed.time_ns != member->session->vouched)
		miss(family, &member->owed);
	member->owed = (struct birth){ 0 };
}

/* --- Coming --- */

static struct family_member *find(const struct family *family, pid_t pid)
{
	array__for_each(member, &family->members) {
		const struct process *process = &member->session->process;

		if (process->pid == pid && !process__has_ended(process))
			return member;
	}
	return NULL;
}

/* Takes over the process. */
static int welcome(struct family *family, struct process *process, const struct birth *birth,
		   struct execprof_error *error)
{
	struct execprof *session = session__new(&family->kin.options, &family->kin, process, error);
	struct family_member *member =
		session ? members__add(family, session, !family->started) : NULL;

	if (!member)
		return error__no_memory(error);
	if (session->is_founder)
		return 0;
	session->born_ns = birth->time_ns;
	if (session__start_dormant(session, error)) {
		family->members.count--;
		execprof__close(session);
		return -1;
	}
	member->owed = *birth;
	return 0;
}

void members__take_birth(const struct birth *birth, void *context)
{
	struct family *family = context;
	struct family_member *member = find(family, (pid_t)birth->pid);
	struct execprof_error error;
	struct process process;

	/* From here on, a session that has a tracer minds the process's execs itself. */
	if (member && !(member->session->vouched && member->session->admitted) &&
	    !(member->session->is_founder && member->session->admitted)) {
		members__settle(family, member);
		member->owed = *birth;
	}
	if (member) {
		session__nudge(member->session, birth->time_ns);
	} else if (family->stopping || process__open(&process, (pid_t)birth->pid, &error)) {
		miss(family, birth);
	} else if (!births__image(family->kin.births, &process)) { /* its number was given away */
		process__close(&process);
		miss(family, birth);
	} else if (welcome(family, &process, birth, &error)) {
		kin__note(&family->kin, COVERAGE_PARTIAL, error.message);
	}
}

struct search {
	struct family *family;
	struct execprof_error *error;
	bool failed;
};

static void visit_child(struct process *child, void *context)
{
	struct search *search = context;
	struct family *family = search->family;
	/* Before the start nobody takes news, and a founder is counted from the start on. */
	const bool is_known = births__image(family->kin.births, child);
	struct birth birth = { 0 };

	if (search->failed || find(family, child->pid) || (is_known && family->started)) {
		process__close(child);
	} else if (!is_known && births__adopt(family->kin.births, child, &birth, search->error)) {
		process__close(child);
		search->failed = true;
	} else {
		search->failed = welcome(family, child, &birth, search->error);
	}
}

int members__find_descendants(struct family *family, struct execprof_error *error)
{
	struct search search = { family, error, false };
	struct birth ignored;

	/* Each is adopted before its children are listed, so that none falls between the two. */
	for (size_t i = 0; !family->started && i < family->named; i++) {
		if (births__adopt(family->kin.births, &family->founders.items[i]->process, &ignored,
				  error))
			return -1;
	}
	for (size_t i = 0; i < family->members.count && !search.failed; i++)
		process__for_each_child(&family->members.items[i].session->process, 0, visit_child,
					&search);
	return search.failed ? -1 : 0;
}

/* --- Going --- */

size_t members__prune(struct family *family)
{
	size_t kept = 0, alive = 0;

	array__for_each(member, &family->members) {
		struct execprof *session = member->session;
		const bool retired = session->retired;

		alive += !retired;
		if (retired)
			members__settle(family, member);
		if (!retired || !session__reap(session))
			family->members.items[kept++] = *member;
		else if (!session->is_founder && !session->admitted)
			execprof__close(session);
	}
	family->members.count = kept;
	return alive;
}
