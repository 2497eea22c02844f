/* The life of a family, from open to close. */
#include "family/state.h"

#include <unistd.h>

#include "base/text.h"
#include "base/worker.h"

static int add_named(struct family *family, pid_t pid, struct execprof_error *error)
{
	struct execprof *session = session__open(&family->kin.options, &family->kin, pid, error);

	if (!session)
		return -1;
	if (!members__add(family, session, true))
		return error__no_memory(error);
	family->named++;
	return 0;
}

/* A single process is traced whatever it has, for it may yet load what was asked for. */
static int discover(struct family *family, struct execprof *session, bool is_named,
		    struct execprof_error *error)
{
	struct kin *kin = &family->kin;

	if (session__discover(session, is_named ? kin->options.program : NULL, error))
		return is_named || !process__has_ended(&session->process) ? -1 : 0;
	if (session->python.pipelines_found)
		kin->framework = session->python.stages.framework;
	if (!kin->driver && session->native.driver)
		kin->driver = binary__get(session->native.driver);
	if (kin->several && !session->awaits_exec && !session__wants_tracer(session))
		return 0;
	session->admitted = !kin__admit(kin, session, error);
	return session->admitted ? 0 : -1;
}

static int found(struct family *family, const struct family_plan *plan,
		 struct execprof_error *error)
{
	struct kin *kin = &family->kin;

	if (kin__init(kin, error))
		return -1;
	for (size_t i = 0; i < plan->count; i++) {
		if (add_named(family, plan->pids[i], error))
			return -1;
	}
	if (plan->follow) {
		kin->births = births__open(members__take_birth, family, error);
		if (!kin->births || members__find_descendants(family, error))
			return -1;
	}
	for (size_t i = 0; i < family->founders.count; i++) {
		if (discover(family, family->founders.items[i], i < family->named, error))
			return -1;
	}
	return sessions__check_plan(
		(struct sessions){ family->founders.items, family->founders.count }, plan->follow,
		error);
}

struct family *family__open(const struct family_plan *plan, struct execprof_error *error)
{
	struct family *family = calloc(1, sizeof(*family));

	if (!family) {
		error__no_memory(error);
		return NULL;
	}
	family->ended = -1;
	family->kin.options = plan->options;
	family->kin.skip = plan->skip;
	family->kin.note = plan->note;
	family->kin.by_instruction = plan->by_instruction;
	family->kin.dump_limit = plan->dump_limit;
	family->kin.several = plan->follow || plan->count > 1;
	if (!found(family, plan, error))
		return family;
	family__close(family);
	return NULL;
}

void family__list(struct family *family, FILE *out)
{
	const struct sessions roster = kin__roster(&family->kin);
	char command[SNAPSHOT_TEXT_MAX];

	array__for_each(session, &roster) {
		text__escape(command, sizeof(command), (*session)->command);
		if (family->kin.several)
			fprintf(out, "%-9s  %-36d  %s\n", "process", (*session)->process.pid,
				command);
		execprof__list(*session, out);
	}
}

int family__begin_timeline(struct family *family, FILE *file)
{
	family->kin.timeline = trace__open(file);
	return family->kin.timeline ? 0 : -1;
}

/* A worker may end at any time, and that is no reason to give up on the others. */
static int start_founder(struct family *family, struct execprof *session,
			 struct execprof_error *error)
{
	if (session->admitted && !execprof__start(session, error))
		return 0;
	if (session->admitted && !(family->kin.several && process__has_ended(&session->process)))
		return -1;
	return session__start_dormant(session, error);
}

int family__start(struct family *family, struct execprof_error *error)
{
	if (family->kin.births && spares__keep_ready(&family->kin.spares, error))
		return -1;
	array__for_each(session, &family->founders) {
		if (start_founder(family, *session, error))
			return -1;
	}
	family->started = true;
	return family->kin.several ? keeper__start(family, error) : 0;
}

int family__time_function(struct family *family, const char *module, const char *qualname,
			  struct execprof_error *error)
{
	const struct sessions roster = kin__roster(&family->kin);

	array__for_each(session, &roster) {
		if (session__time_function(*session, module, qualname, error))
			return -1;
	}
	return 0;
}

int family__exit_fd(const struct family *family)
{
	return family->kin.several ? family->ended : execprof__exit_fd(family->founders.items[0]);
}

int family__stop(struct family *family, struct execprof_error *error)
{
	struct sessions everyone;
	int status;

	keeper__stop(family);
	if (!family__everyone(family, &everyone))
		return error__no_memory(error);
	status = sessions__check_outcome(everyone, error);
	free((void *)everyone.items);
	return status;
}

bool family__tensors(struct family *family, struct tensors *tensors)
{
	const struct tracer *tracer = family->founders.items[0]->tracer;

	return tensors__read(tensors, tracer__dump(tracer), tracer__dump_pages(tracer));
}

int family__end_timeline(struct family *family)
{
	struct trace *timeline = family->kin.timeline;

	family->kin.timeline = NULL;
	return timeline ? trace__close(timeline) : 0;
}

static void *close_session(void *session)
{
	execprof__close(session);
	return NULL;
}

/* Removing probes is mostly waiting, so they wait side by side. */
static void close_sessions(struct family *family)
{
	const struct sessions roster = kin__roster(&family->kin);
	pthread_t closers[KIN_AT_ONCE_MAX];
	size_t count = 0;

	array__for_each(member, &family->members) {
		if (!member->session->is_founder && !member->session->admitted)
			execprof__close(member->session);
	}
	array__for_each(session, &family->founders) {
		if (!(*session)->admitted)
			execprof__close(*session);
	}
	array__for_each(session, &roster) {
		if (roster.count > 1 && (*session)->tracer && count < ARRAY_SIZE(closers) &&
		    !worker__start(&closers[count], close_session, *session))
			count++;
		else
			execprof__close(*session);
	}
	while (count)
		pthread_join(closers[--count], NULL);
}

void family__close(struct family *family)
{
	if (!family)
		return;
	keeper__stop(family);
	family__end_timeline(family);
	close_sessions(family);
	kin__free(&family->kin);
	if (family->ended >= 0)
		close(family->ended);
	array__free(&family->founders);
	array__free(&family->members);
	free(family);
}
