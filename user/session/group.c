/* The life of a group, from open to close. */
#include "session/group_state.h"

#include <unistd.h>

#include "base/text.h"
#include "runtimes/cuda/cuda.h"
#include "base/worker.h"

static int add_named(struct process_group *group, pid_t pid, struct execprof_error *error)
{
	struct execprof *session =
		session__open(&group->shared.options, &group->shared, pid, error);

	if (!session)
		return -1;
	if (!members__add(group, session, true))
		return error__no_memory(error);
	group->named++;
	return 0;
}

/* A single process is traced whatever it has, for it may yet load what was asked for. */
static int discover(struct process_group *group, struct execprof *session, bool is_named,
		    struct execprof_error *error)
{
	struct shared_context *shared = &group->shared;

	if (session__discover(session, is_named ? shared->options.program : NULL, error))
		return is_named || !process__has_ended(&session->process) ? -1 : 0;
	if (session->python.pipelines_found)
		shared->framework = session->python.stages.framework;
	if (!shared->driver && cuda__libraries(session->native)->driver)
		shared->driver = binary__get(cuda__libraries(session->native)->driver);
	if (shared->several && !session->awaits_exec && !session__wants_tracer(session))
		return 0;
	session->admitted = !shared__admit(shared, session, error);
	return session->admitted ? 0 : -1;
}

static int found(struct process_group *group, const struct group_plan *plan,
		 struct execprof_error *error)
{
	struct shared_context *shared = &group->shared;

	if (shared__init(shared, error))
		return -1;
	for (size_t i = 0; i < plan->count; i++) {
		if (add_named(group, plan->pids[i], error))
			return -1;
	}
	if (plan->follow) {
		shared->proc_events = proc_events__open(members__take_proc_event, group, error);
		if (!shared->proc_events || members__find_descendants(group, error))
			return -1;
	}
	for (size_t i = 0; i < group->roots.count; i++) {
		if (discover(group, group->roots.items[i], i < group->named, error))
			return -1;
	}
	return sessions__check_plan((struct sessions){ group->roots.items, group->roots.count },
				    plan->follow, error);
}

struct process_group *process_group__open(const struct group_plan *plan,
					  struct execprof_error *error)
{
	struct process_group *group = calloc(1, sizeof(*group));

	if (!group) {
		error__no_memory(error);
		return NULL;
	}
	group->ended = -1;
	group->shared.options = plan->options;
	group->shared.skip = plan->skip;
	group->shared.note = plan->note;
	group->shared.by_instruction = plan->by_instruction;
	group->shared.dump_limit = plan->dump_limit;
	group->shared.several = plan->follow || plan->count > 1;
	if (!found(group, plan, error))
		return group;
	process_group__close(group);
	return NULL;
}

void process_group__list(struct process_group *group, FILE *out)
{
	const struct sessions roster = shared__roster(&group->shared);
	char command[SNAPSHOT_TEXT_MAX];

	array__for_each(session, &roster) {
		text__escape(command, sizeof(command), (*session)->command);
		if (group->shared.several)
			fprintf(out, "%-9s  %-36d  %s\n", "process", (*session)->process.pid,
				command);
		execprof__list(*session, out);
	}
}

int process_group__begin_timeline(struct process_group *group, FILE *file)
{
	group->shared.timeline = trace__open(file);
	return group->shared.timeline ? 0 : -1;
}

/* A worker may end at any time, and that is no reason to give up on the others. */
static int start_root(struct process_group *group, struct execprof *session,
		      struct execprof_error *error)
{
	if (session->admitted && !execprof__start(session, error))
		return 0;
	if (session->admitted && !(group->shared.several && process__has_ended(&session->process)))
		return -1;
	return session__start_dormant(session, error);
}

int process_group__start(struct process_group *group, struct execprof_error *error)
{
	if (group->shared.proc_events && tracer_pool__keep_ready(&group->shared.pool, error))
		return -1;
	array__for_each(session, &group->roots) {
		if (start_root(group, *session, error))
			return -1;
	}
	group->started = true;
	return group->shared.several ? monitor__start(group, error) : 0;
}

int process_group__time_function(struct process_group *group, const char *module,
				 const char *qualname, struct execprof_error *error)
{
	const struct sessions roster = shared__roster(&group->shared);

	array__for_each(session, &roster) {
		if (session__time_function(*session, module, qualname, error))
			return -1;
	}
	return 0;
}

int process_group__exit_fd(const struct process_group *group)
{
	return group->shared.several ? group->ended : execprof__exit_fd(group->roots.items[0]);
}

int process_group__stop(struct process_group *group, struct execprof_error *error)
{
	struct sessions everyone;
	int status;

	monitor__stop(group);
	if (!process_group__everyone(group, &everyone))
		return error__no_memory(error);
	status = sessions__check_outcome(everyone, error);
	free((void *)everyone.items);
	return status;
}

bool process_group__tensors(struct process_group *group, struct tensors *tensors)
{
	const struct tracer *tracer = group->roots.items[0]->tracer;

	return tensors__read(tensors, tracer__dump(tracer), tracer__dump_pages(tracer));
}

int process_group__end_timeline(struct process_group *group)
{
	struct trace *timeline = group->shared.timeline;

	group->shared.timeline = NULL;
	return timeline ? trace__close(timeline) : 0;
}

static void *close_session(void *session)
{
	execprof__close(session);
	return NULL;
}

/* Removing probes is mostly waiting, so they wait side by side. */
static void close_sessions(struct process_group *group)
{
	const struct sessions roster = shared__roster(&group->shared);
	pthread_t closers[SHARED_AT_ONCE_MAX];
	size_t count = 0;

	array__for_each(member, &group->members) {
		if (!member->session->is_root && !member->session->admitted)
			execprof__close(member->session);
	}
	array__for_each(session, &group->roots) {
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

void process_group__close(struct process_group *group)
{
	if (!group)
		return;
	monitor__stop(group);
	process_group__end_timeline(group);
	close_sessions(group);
	shared__free(&group->shared);
	if (group->ended >= 0)
		close(group->ended);
	array__free(&group->roots);
	array__free(&group->members);
	free(group);
}
