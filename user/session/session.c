/* The life of a session, from open to close. */
#include "session/session.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "base/clock.h"
#include "base/error.h"
#include "runtimes/cuda/cuda.h"
#include "runtimes/cuda/entry_points.h"
#include "runtimes/executorch/executorch.h"
#include "session/runtimes.h"
#include "target/platform.h"
#include "target/program.h"

static void offer_module(const struct module *module, void *context)
{
	struct execprof *session = context;

	environment__offer(&session->environment, module);
	pytrace__offer(&session->python, module, &session->modules);
	native__offer(session->native, module, &session->modules,
		      session->started ? &session->pacer : NULL);
}

static void expect_file(struct binary *binary, void *modules)
{
	modules__expect(modules, binary);
}

static int init_sources(struct execprof *session, const struct execprof_options *options,
			struct execprof_error *error)
{
	const struct shared_context *shared = session->shared;
	const struct presets *presets = shared ? &shared->presets : &session->own_presets;
	int status = shared ? 0 : presets__load(&session->own_presets, options, error);

	if (!status)
		status = pytrace__init(&session->python, options, presets, &session->process,
				       &session->collector, error);
	if (!status) {
		const struct native_config config = { all_runtimes,
						      options,
						      presets,
						      &session->process,
						      &session->python.runtime,
						      &session->collector };

		session->native = native__new(&config, error);
		status = session->native ? 0 : -1;
	}
	if (!status && shared)
		executorch__configure(session->native, shared->by_instruction, shared->dump_limit);
	return status;
}

struct execprof *session__new(const struct execprof_options *options, struct shared_context *shared,
			      struct process *process, struct execprof_error *error)
{
	struct execprof *session = calloc(1, sizeof(*session));

	if (!session) {
		process__close(process);
		error__no_memory(error);
		return NULL;
	}
	pthread_mutex_init(&session->lock, NULL);
	session->shared = shared;
	session->process = *process;
	session->modules = (struct modules){ &session->process, offer_module, session,
					     shared && shared->several ? &shared->cache : NULL };
	session->collector.requests.warm_ups = shared ? shared->skip : 0;
	session->stop_ns = UINT64_MAX;
	session->image = session->wakeup_fd = -1;
	if (!init_sources(session, options, error)) {
		/* It may have a pipeline that only a search finds, and new processes get none. */
		if (shared && shared->framework && !process__has_called_exec(&session->process))
			pytrace__expect(&session->python, shared->framework);
		return session;
	}
	execprof__close(session);
	return NULL;
}

/* Before it has called exec. */
static void expect_program(struct execprof *session, const char *path)
{
	struct program program = { path };
	struct binary *driver = NULL;

	session->awaits_exec = true;
	snprintf(session->command, sizeof(session->command), "%s", path);
	if (!process__credentials(&session->process, &program.user))
		return;
	program__for_each_file(&program, expect_file, &session->modules);
	if (!cuda__libraries(session->native)->has_driver)
		driver = program__find_library(&program, CUDA_DRIVER_FILE);
	if (driver)
		cuda__expect_driver(session->native, &session->modules, driver);
	binary__put(driver);
}

int session__discover(struct execprof *session, const char *program, struct execprof_error *error)
{
	const pid_t pid = session->process.pid;

	if (program) {
		expect_program(session, program);
	} else {
		process__command(&session->process, session->command, sizeof(session->command));
		session->code_stamp = process__code_stamp(&session->process);
		/* A file that cannot be opened counts as such only at the second try. */
		modules__scan(&session->modules);
		if (modules__scan(&session->modules))
			return errno == ESRCH
				       ? error__set(
						 error,
						 "process %d has ended; attach while it runs, or start it with -- COMMAND",
						 pid)
				       : error__set(
						 error,
						 "cannot read the mappings of process %d: %s; run as root (sudo), or add the capability SYS_PTRACE",
						 pid, strerror(errno));
	}
	runtimes__notify(native__runtimes(session->native), end_scan, &session->environment,
			 session->awaits_exec);
	native__expect_libraries(session->native, &session->modules);
	pytrace__survey(&session->python);
	return 0;
}

struct execprof *session__open(const struct execprof_options *options,
			       struct shared_context *shared, pid_t pid,
			       struct execprof_error *error)
{
	struct execprof *session = session__new(options, shared, &PROCESS_CLOSED, error);

	if (!session || (!platform__check_processor(error) &&
			 !process__open(&session->process, process__id_of(pid), error) &&
			 !kernel__check_privileges(error)))
		return session;
	execprof__close(session);
	return NULL;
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
	struct execprof *session;

	if (session__check_options(options, error))
		return NULL;
	session = session__open(options, NULL, options->pid, error);
	if (!session || (!session__discover(session, options->program, error) &&
			 !sessions__check_plan((struct sessions){ &session, 1 }, false, error)))
		return session;
	execprof__close(session);
	return NULL;
}

bool session__wants_tracer(struct execprof *session)
{
	return pytrace__needs_probes(&session->python) ||
	       (pytrace__is_sampled(&session->python) &&
		!native__patterns(session->native)->list.count) ||
	       native__has_probes(session->native);
}

int session__equip(struct execprof *session, struct execprof_error *error)
{
	struct shared_context *shared = session->shared;

	if (shared && shared->timeline) {
		session->collector.log =
			trace__add(shared->timeline, session->process.pid, session->command);
		if (!session->collector.log)
			return error__no_memory(error);
	}
	session->tracer = shared ? tracer_pool__take(&shared->pool, error)
				 : tracer__load(TRACER_USUAL, error);
	if (!session->tracer)
		return -1;
	session->first_cpu_ns = process__cpu_ns(&session->process);
	tracer__aim(session->tracer, &session->process, session->awaits_exec, session__handle_event,
		    session);
	if (!session->awaits_exec)
		session->program = process__program(&session->process);
	pytrace__describe(&session->python, session->tracer);
	return 0;
}

int session__start_dormant(struct execprof *session, struct execprof_error *error)
{
	collector__begin(&session->collector, clock__now());
	session->looked_ns = session->born_ns ?: clock__now();
	return session__start_reader(session, error);
}

int execprof__start(struct execprof *session, struct execprof_error *error)
{
	struct pytrace *python = &session->python;

	if (session__equip(session, error))
		return -1;
	if (native__attach(session->native, session->tracer, 0, false, error) ||
	    (pytrace__needs_probes(python) && pytrace__attach(python, session->tracer, error)))
		return -1;
	/*
	 * The stacks change while they are read. Events from that time put them right, and the
	 * collector counts nothing that ended before the reading did.
	 */
	tracer__enable(session->tracer, true);
	if (!session->awaits_exec)
		native__report_gap(session->native, NATIVE_GAP_UNATTACHED, 0, clock__now());
	if (python->attached)
		py_engine__seed(python->engine);
	collector__begin(&session->collector, clock__now());
	return session__start_reader(session, error);
}

int execprof__exit_fd(const struct execprof *session)
{
	return session->process.pidfd;
}

int execprof__stop(struct execprof *session, struct execprof_error *error)
{
	session__stop_reader(session);
	return sessions__check_outcome((struct sessions){ &session, 1 }, error);
}

void execprof__close(struct execprof *session)
{
	if (!session)
		return;
	session__stop_reader(session);
	if (session->wakeup_fd >= 0)
		close(session->wakeup_fd);
	tracer__free(session->tracer);
	pytrace__free(&session->python);
	collector__free(&session->collector);
	native__free(session->native);
	presets__free(&session->own_presets);
	modules__free(&session->modules);
	process__close(&session->process);
	pthread_mutex_destroy(&session->lock);
	free(session);
}
