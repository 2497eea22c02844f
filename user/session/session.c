/* The life of a session, from open to close. */
#include "session/session.h"

#include <errno.h>
#include <string.h>

#include "attach/kernel.h"
#include "base/clock.h"
#include "base/error.h"
#include "session/control.h"
#include "target/program.h"
#include "trace/cuda_calls.h"
#include "x86/machine.h"

static void offer_module(const struct module *module, void *context)
{
	struct execprof *session = context;

	environment__offer(&session->environment, module);
	python__offer(&session->python, module, &session->modules);
	native__offer(&session->native, module, &session->modules);
}

static void expect_file(struct binary *binary, void *modules)
{
	modules__expect(modules, binary);
}

static int discover(struct execprof *session, const char *program, struct execprof_error *error)
{
	const pid_t pid = session->process.pid;

	session->modules.process = &session->process;
	session->modules.announce = offer_module;
	session->modules.context = session;
	if (program) {
		session->awaits_exec = true;
		snprintf(session->command, sizeof(session->command), "%s", program);
		program__for_each_file(program, expect_file, &session->modules);
	} else {
		process__command(&session->process, session->command, sizeof(session->command));
		session->code_stamp = process__code_stamp(&session->process);
		if (modules__scan(&session->modules))
			return error__set(
				error,
				"cannot read the mappings of process %d: %s; run as root (sudo)",
				pid, strerror(errno));
	}
	session__read_environment(session);
	if (program && !session->native.has_driver)
		native__expect_driver(&session->native, &session->modules, program);
	native__expect_libraries(&session->native, &session->modules);
	python__survey(&session->python);
	return 0;
}

static int open_session(struct execprof *session, const struct execprof_options *given,
			struct execprof_error *error)
{
	struct execprof_options whole = { 0 }, *options = &whole;
	struct process *process = &session->process;

	/* A caller that was built against an earlier header has fewer members. */
	if (given->size != sizeof(whole) &&
	    given->size != offsetof(struct execprof_options, engine) &&
	    given->size != offsetof(struct execprof_options, cuda))
		return error__usage(error, "execprof_options.size is not that of this library");
	memcpy(&whole, given, given->size);
	if (python__init(&session->python, options, process, &session->collector, error) ||
	    native__init(&session->native, options, &session->python.runtime, &session->collector,
			 error) ||
	    machine__check(error) || process__open(process, options->pid, error) ||
	    kernel__check_privileges(error) || discover(session, options->program, error))
		return -1;
	return session__check_plan(session, error);
}

struct execprof *execprof__open(const struct execprof_options *options,
				struct execprof_error *error)
{
	struct execprof *session = calloc(1, sizeof(*session));

	if (!session) {
		error__no_memory(error);
		return NULL;
	}
	pthread_mutex_init(&session->lock, NULL);
	session->process.pidfd = session->process.directory = -1;
	session->stop_ns = UINT64_MAX;
	session->image = -1;
	if (!open_session(session, options, error))
		return session;
	execprof__close(session);
	return NULL;
}

int execprof__start(struct execprof *session, struct execprof_error *error)
{
	struct python *python = &session->python;

	session->tracer = tracer__load(NULL, error);
	if (!session->tracer)
		return -1;
	tracer__aim(session->tracer, &session->process, session->awaits_exec, session__handle_event,
		    session);
	cuda_calls__describe(tracer__cuda_shapes(session->tracer));
	python__describe(python, session->tracer);
	if (native__attach(&session->native, session->tracer, 0, error) ||
	    (python__needs_probes(python) && python__attach(python, session->tracer, error)))
		return -1;
	/*
	 * The stacks change while they are read. Events from that time put them right, and the
	 * collector counts nothing that ended before the reading did.
	 */
	tracer__enable(session->tracer, true);
	if (session->native.has_cuda && !session->awaits_exec)
		gpu__lose_sight(&session->collector.gpu, GPU_GAP_UNATTACHED, 0, clock__now());
	if (python->attached)
		py_calls__seed(&python->calls);
	collector__begin(&session->collector, clock__now());
	return session__start_reader(session, error);
}

int execprof__exit_fd(const struct execprof *session)
{
	return session->process.pidfd;
}

int execprof__stop(struct execprof *session, struct execprof_error *error)
{
	if (session->reading)
		session__stop_reader(session);
	return session__check_outcome(session, error);
}

void execprof__close(struct execprof *session)
{
	if (!session)
		return;
	if (session->reading)
		session__stop_reader(session);
	session__end_timeline(session);
	tracer__free(session->tracer);
	python__free(&session->python);
	collector__free(&session->collector);
	native__free(&session->native);
	modules__free(&session->modules);
	process__close(&session->process);
	pthread_mutex_destroy(&session->lock);
	free(session);
}
