/* Sets a tracee up, and finds what there is to trace in it before any probe is placed. */
#include "session/tracee.h"

#include <errno.h>
#include <string.h>

#include "arch/arch.h"
#include "base/error.h"
#include "runtimes/cuda/cuda.h"
#include "runtimes/cuda/entry_points.h"
#include "runtimes/executorch/executorch.h"
#include "runtimes/halide/halide.h"
#include "runtimes/llama/llama.h"
#include "target/program.h"

/* Messages list their titles in this order. */
static const struct runtime_ops *const all_runtimes[] = {
	&executorch_runtime, &halide_runtime, &llama_runtime, &cuda_runtime, NULL,
};

static void offer_module(const struct module *module, void *context)
{
	struct tracee *tracee = context;

	environment__offer(&tracee->environment, module);
	pytrace__offer(&tracee->python, module, &tracee->modules);
	native__offer(tracee->native, module, &tracee->modules);
}

int tracee__init(struct tracee *tracee, struct shared_context *shared, struct process *process,
		 struct execprof_error *error)
{
	const struct group_plan *plan = &shared->plan;
	const struct native_config config = {
		all_runtimes,	  &plan->options,	   &shared->presets,
		&tracee->process, &tracee->python.runtime, &tracee->collector
	};

	*tracee = (struct tracee){ shared, *process, .stop_ns = UINT64_MAX, .image = -1 };
	tracee->modules = (struct modules){ &tracee->process, offer_module, tracee,
					    shared->several ? &shared->cache : NULL };
	tracee->collector.requests.warm_ups = plan->skip;
	if (pytrace__init(&tracee->python, &plan->options, &shared->presets, &tracee->process,
			  &tracee->collector, error))
		return -1;
	tracee->native = native__new(&config, error);
	if (!tracee->native)
		return -1;
	executorch__configure(tracee->native, plan->by_instruction, plan->dump_limit);
	/* It may have a pipeline that only a search finds, and new processes get no search. */
	if (shared->framework && !process__has_called_exec(&tracee->process))
		pytrace__expect(&tracee->python, shared->framework);
	return 0;
}

static void expect_file(struct binary *binary, void *modules)
{
	modules__expect(modules, binary);
}

/* Before the process has called exec. */
static void expect_program(struct tracee *tracee, const char *path)
{
	struct program program = { path };
	struct binary *driver = NULL;

	tracee->awaits_exec = true;
	snprintf(tracee->command, sizeof(tracee->command), "%s", path);
	if (!process__credentials(&tracee->process, &program.user))
		return;
	program__for_each_file(&program, expect_file, &tracee->modules);
	if (!cuda__libraries(tracee->native)->has_driver)
		driver = program__find_library(&program, CUDA_DRIVER_FILE);
	if (driver)
		cuda__expect_driver(tracee->native, &tracee->modules, driver);
	binary__put(driver);
}

static int scan_first(struct tracee *tracee, struct execprof_error *error)
{
	process__command(&tracee->process, tracee->command, sizeof(tracee->command));
	tracee->code_stamp = process__code_stamp(&tracee->process);
	/* A file that cannot be opened counts as such only at the second try. */
	modules__scan(&tracee->modules);
	if (!modules__scan(&tracee->modules))
		return 0;
	if (errno == ESRCH)
		return error__set(
			error,
			"process %d has ended; attach while it runs, or start it with -- COMMAND",
			tracee->process.pid);
	return error__set(
		error,
		"cannot read the mappings of process %d: %s; run as root (sudo), or add the capability SYS_PTRACE",
		tracee->process.pid, strerror(errno));
}

int tracee__discover(struct tracee *tracee, const char *program, struct execprof_error *error)
{
	if (program)
		expect_program(tracee, program);
	else if (scan_first(tracee, error))
		return -1;
	runtimes__notify(native__runtimes(tracee->native), end_scan, &tracee->environment,
			 tracee->awaits_exec);
	native__expect_libraries(tracee->native, &tracee->modules);
	pytrace__survey(&tracee->python);
	return 0;
}

int tracee__check_files(const struct tracee *tracee, struct execprof_error *error)
{
	const struct modules *modules = &tracee->modules;

	if (modules->unopened)
		return error__set(
			error,
			"cannot open %.200s, which process %d has mapped, so nothing in it is traced; run as root (sudo), or add the capabilities DAC_READ_SEARCH and CHECKPOINT_RESTORE",
			modules->unopened, tracee->process.pid);
	if (modules->mapped.count && !modules->files.count)
		return error__set(error,
				  "process %d is not a program for " ARCH_NAME
				  ", and no other kind can be traced; use a 64-bit build",
				  tracee->process.pid);
	return 0;
}

const char *tracee__refusal(const struct tracee *tracee)
{
	const struct pytrace *python = &tracee->python;
	const bool is_wanted = python->presets->has_python || pytrace__is_wanted(python);

	return python->finding == PY_REFUSED && is_wanted ? python->refusal.message : NULL;
}
