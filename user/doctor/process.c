/* Checks one process: whether we can read it, and what it runs. */
#include "doctor/doctor.h"

#include "runtimes/cuda/cuda.h"
#include "session/explain.h"

static void check_interpreter(const struct doctor *doctor, const struct tracee *tracee)
{
	const struct pytrace *python = &tracee->python;
	const char jit = process__variable(&tracee->process, "PYTHON_JIT");

	if (python->finding == PY_ABSENT)
		doctor__say(doctor, VERDICT_OK, "interpreter",
			    "none; --native names C and C++ functions");
	else if (python->finding == PY_REFUSED)
		doctor__say(doctor, VERDICT_FAILURE, "interpreter", "%s", python->refusal.message);
	else if (python->probes.groups[PY_PROBES_JIT].count && jit && jit != '0')
		doctor__say(
			doctor, VERDICT_WARNING, "interpreter",
			"CPython %s has its JIT compiler on, which hides calls of functions and methods; start it with PYTHON_JIT=0",
			python->interpreter.version);
	else
		doctor__say(doctor, VERDICT_OK, "interpreter", "CPython %s in %s",
			    python->interpreter.version, python->module.binary->path);
}

static void check_cuda(const struct doctor *doctor, const struct tracee *tracee)
{
	const struct native_findings *findings = native__findings(tracee->native);
	const struct cuda_libraries *cuda = cuda__libraries(tracee->native);

	if (findings->left_out)
		doctor__say(doctor, VERDICT_WARNING, "CUDA",
			    "%s; its calls will be missing, so please report this",
			    findings->obstacle);
	else if (cuda->has_driver)
		doctor__say(doctor, VERDICT_OK, "CUDA", "the driver, which sees every call: %s",
			    cuda->driver->path);
	else if (cuda->files[0])
		doctor__say(doctor, VERDICT_OK, "CUDA",
			    "the runtime, until the driver is loaded: %s", cuda->files);
	else
		doctor__say(doctor, VERDICT_OK, "CUDA", "not loaded; it is picked up when it is");
}

/* False if it has nothing to say. */
static bool check_frameworks(const struct doctor *doctor, const struct tracee *tracee)
{
	const struct pytrace *python = &tracee->python;

	if (python->survey.pipelines)
		doctor__say(doctor, VERDICT_OK, "frameworks", "%s, with %zu pipeline%s",
			    python->stages.framework->name, python->survey.pipelines,
			    python->survey.pipelines > 1 ? "s" : "");
	else if (native__framework(tracee->native))
		doctor__say(doctor, VERDICT_OK, "frameworks", "%s",
			    native__framework(tracee->native));
	else if (python->preset_wanted)
		doctor__say(doctor, VERDICT_OK, "frameworks",
			    "%s, with no pipeline yet; one is picked up at its first call",
			    python->stages.framework->name);
	else if (python->compiler.dynamo.in_use)
		doctor__say(doctor, VERDICT_OK, "frameworks", "torch.compile, with no pipeline");
	else if (python->has_torch)
		doctor__say(doctor, VERDICT_OK, "frameworks", "PyTorch, with %zu module%s",
			    python->survey.modules, python->survey.modules == 1 ? "" : "s");
	else if (pytrace__is_sampled(python))
		doctor__say(doctor, VERDICT_OK, "frameworks", "none; its functions are sampled");
	else if (native__has_probes(tracee->native))
		doctor__say(
			doctor, VERDICT_WARNING, "frameworks",
			"none is recognised, so only CUDA's calls are shown; name stages with --py or --native");
	else
		return python->finding == PY_REFUSED;
	return true;
}

static void check_session(const struct doctor *doctor, struct execprof *session)
{
	const struct tracee *tracee = session__lock(session);
	struct execprof_error why;

	session__unlock(session); /* it has no thread */
	if (tracee__check_files(tracee, &why)) {
		doctor__say(doctor, VERDICT_FAILURE, "process", "%s", why.message);
		return;
	}
	doctor__say(doctor, VERDICT_OK, "process", "%d: %s", tracee->process.pid, tracee->command);
	check_interpreter(doctor, tracee);
	check_cuda(doctor, tracee);
	if (!check_frameworks(doctor, tracee) && session__explain_nothing(session, &why))
		doctor__say(doctor, VERDICT_WARNING, "frameworks", "%s", why.message);
}

void doctor__examine_process(const struct doctor *doctor, pid_t pid)
{
	struct execprof_error error;
	struct shared_context *shared = shared__new(&(struct group_plan){ 0 }, &error);
	struct execprof *session = NULL;
	struct process process;

	if (shared && !process__open(&process, pid, &error))
		session = session__new(shared, &process, &error);
	if (session && !session__discover(session, NULL, &error))
		check_session(doctor, session);
	else
		doctor__say(doctor, VERDICT_FAILURE, "process", "%s", error.message);
	execprof__close(session);
	shared__free(shared);
}
