/* Checks one process: whether we can read it, and what it runs. */
#include "doctor/doctor.h"

#include <string.h>

#include "runtimes/cuda/cuda.h"
#include "session/session.h"

static void check_interpreter(const struct doctor *doctor, const struct execprof *session)
{
	const struct pytrace *python = &session->python;
	const char jit = process__variable(&session->process, "PYTHON_JIT");

	if (python->finding == PY_ABSENT)
		doctor__say(doctor, VERDICT_OK, "interpreter",
			    "none; --native names C and C++ functions");
	else if (python->finding == PY_REFUSED)
		doctor__say(doctor, VERDICT_FAILURE, "interpreter", "%s", python->refusal.message);
	else if (python->probes.groups[PY_PROBES_JIT].count && jit && jit != '0')
		doctor__say(
			doctor, VERDICT_WARNING, "interpreter",
			"CPython %s has its JIT compiler on, which hides calls; start it with PYTHON_JIT=0",
			python->interpreter.version);
	else
		doctor__say(doctor, VERDICT_OK, "interpreter", "CPython %s in %s",
			    python->interpreter.version, python->module.binary->path);
}

static void check_cuda(const struct doctor *doctor, const struct execprof *session)
{
	const struct native_findings *findings = native__findings(session->native);
	const struct cuda_libraries *cuda = cuda__libraries(session->native);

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

static void check_frameworks(const struct doctor *doctor, struct execprof *session)
{
	const struct pytrace *python = &session->python;
	struct execprof_error why;

	if (python->pipelines_found)
		doctor__say(doctor, VERDICT_OK, "frameworks", "%s, with %zu pipeline%s",
			    python->stages.framework->name, python->pipelines_found,
			    python->pipelines_found > 1 ? "s" : "");
	else if (native__framework(session->native))
		doctor__say(doctor, VERDICT_OK, "frameworks", "%s",
			    native__framework(session->native));
	else if (python->preset_wanted)
		doctor__say(doctor, VERDICT_OK, "frameworks",
			    "%s, with no pipeline yet; one is picked up at its first call",
			    python->stages.framework->name);
	else if (python->compiler.dynamo.in_use)
		doctor__say(doctor, VERDICT_OK, "frameworks", "torch.compile, with no pipeline");
	else if (python->has_torch)
		doctor__say(doctor, VERDICT_OK, "frameworks", "PyTorch, with %zu module%s",
			    python->modules_found, python->modules_found == 1 ? "" : "s");
	else if (pytrace__is_sampled(python))
		doctor__say(doctor, VERDICT_OK, "frameworks", "none; its functions are sampled");
	else if (native__has_probes(session->native))
		doctor__say(
			doctor, VERDICT_WARNING, "frameworks",
			"none is recognised, so only CUDA's calls are shown; name stages with --py or --native");
	else if (python->finding != PY_REFUSED && session__explain_nothing(session, &why))
		doctor__say(doctor, VERDICT_WARNING, "frameworks", "%s", why.message);
}

void doctor__examine_process(const struct doctor *doctor, pid_t pid)
{
	const struct execprof_options options = { 0 };
	struct execprof_error error;
	struct execprof *session = NULL;
	struct process process;

	if (!process__open(&process, pid, &error))
		session = session__new(&options, NULL, &process, &error);
	if (!session || session__discover(session, NULL, &error) ||
	    session__check_files(session, &error)) {
		doctor__say(doctor, VERDICT_FAILURE, "process", "%s", error.message);
		execprof__close(session);
		return;
	}
	doctor__say(doctor, VERDICT_OK, "process", "%d: %s", pid, session->command);
	check_interpreter(doctor, session);
	check_cuda(doctor, session);
	check_frameworks(doctor, session);
	execprof__close(session);
}
