/* Says why there is nothing to trace or to show. No table is ever empty without a reason. */
#include "session/session.h"

#include <string.h>

#include "base/error.h"

static bool wants_python(const struct python *python)
{
	return python->patterns.list.count || python->preset_wanted;
}

/* A launcher such as sh -c, uv run or torchrun leaves the work to a child. */
static void suggest_child(const struct execprof *session, char *out, size_t size)
{
	const pid_t pid = process__child(&session->process);
	struct execprof_error ignored;
	struct process child;
	char command[80];

	out[0] = '\0';
	if (!pid || process__open(&child, pid, &ignored))
		return;
	process__command(&child, command, sizeof(command));
	snprintf(out, size, ". If it only launched the program, try its child: -p %d (%s)", pid,
		 command);
	process__close(&child);
}

static int explain_nothing(const struct execprof *session, struct execprof_error *error)
{
	const struct python *python = &session->python;
	const char *framework = "";
	char child[160];

	if (python->finding == PY_REFUSED)
		return error__set(error, "%s", python->refusal.message);
	if (session->modules.unopened)
		return error__set(
			error,
			"cannot open the files that process %d has mapped; run as root (sudo), and in a container add the capability SYS_ADMIN",
			session->process.pid);
	suggest_child(session, child, sizeof(child));
	if (wants_python(python))
		return error__set(
			error, "process %d does not run CPython; name C functions with --native%s",
			session->process.pid, child);
	if (python->preset)
		framework = python->finding ? "the module diffusers and "
					    : "CPython with diffusers, and ";
	return error__set(
		error,
		"nothing recognised in process %d: looked for %sthe CUDA libraries; name a function with --py MODULE:QUALNAME or --native [LIB:]SYMBOL%s%s",
		session->process.pid, framework,
		python->preset && python->finding
			? ", or wait for the import with --preset diffusers"
			: "",
		child);
}

static bool has_work(const struct execprof *session)
{
	const struct python *python = &session->python;

	return (python->finding == PY_FOUND && wants_python(python)) || session->native.has_cuda ||
	       session->native.patterns.list.count;
}

/* A pattern whose module or library is not loaded yet may still come true. */
static int check_patterns(const struct patterns *patterns, struct execprof_error *error)
{
	array__for_each(pattern, &patterns->list) {
		if (!pattern->matched && pattern->scope_seen)
			return pattern__explain(pattern, false, error);
	}
	return 0;
}

int session__check_plan(struct execprof *session, struct execprof_error *error)
{
	const struct native *native = &session->native;
	const struct python *python = &session->python;

	if (native->functions > NATIVE_FUNCTIONS_MAX)
		return error__set(
			error,
			"--native matches more than %d functions; use a narrower pattern, or name the library",
			NATIVE_FUNCTIONS_MAX);
	/* A command may still exec, load or import what is missing now. */
	if (session->awaits_exec)
		return python->finding == PY_REFUSED && wants_python(python) && !has_work(session)
			       ? explain_nothing(session, error)
			       : 0;
	if (check_patterns(&python->patterns, error) || check_patterns(&native->patterns, error))
		return -1;
	if (native->patterns.list.count && !native->functions && native->obstacle[0])
		return error__set(error, "%s", native->obstacle);
	return has_work(session) ? 0 : explain_nothing(session, error);
}

static bool note_unmatched(const struct patterns *patterns, bool traced,
			   struct execprof_snapshot *snapshot)
{
	struct execprof_error why;

	array__for_each(pattern, &patterns->list) {
		if (!pattern->matched && pattern__explain(pattern, traced, &why) &&
		    !snapshot__add_note(snapshot, why.message))
			return false;
	}
	return true;
}

static const char *why_no_calls(const struct execprof *session)
{
	const struct python *python = &session->python;

	if (python->pipelines_found)
		return "no call seen: the pipeline has been idle";
	if (python->preset_wanted && python->attached)
		return "no call seen: no diffusers pipeline has been built and called";
	if (python->patterns.list.count || session->native.patterns.list.count)
		return "no call seen: none of the named functions has run";
	return "no call seen: no diffusers pipeline was found and CUDA has not been called; name a function with --py or --native";
}

bool session__explain_gaps(struct execprof *session, struct execprof_snapshot *snapshot)
{
	const struct python *python = &session->python;
	const bool unstarted = session->awaits_exec && session->stop_ns == UINT64_MAX;
	struct execprof_error why = { .message = "" };

	if (python->finding == PY_REFUSED && (python->preset || wants_python(python)))
		why = python->refusal;
	else if (!unstarted && (!has_work(session) || (wants_python(python) && !python->finding)))
		explain_nothing(session, &why);
	if (why.message[0] && !snapshot__add_note(snapshot, why.message))
		return false;
	if (unstarted)
		return true;
	watch__explain(&python->watch, snapshot->overview.duration_ns, why.message,
		       sizeof(why.message));
	if (why.message[0] && !snapshot__add_note(snapshot, why.message))
		return false;
	if ((python->finding == PY_FOUND &&
	     !note_unmatched(&python->patterns, session->tracer, snapshot)) ||
	    !note_unmatched(&session->native.patterns, session->tracer, snapshot))
		return false;
	return !session->tracer || !has_work(session) || snapshot__has_calls(snapshot) ||
	       snapshot->interval || session->collector.resets ||
	       snapshot__add_note(snapshot, why_no_calls(session));
}

static bool find_rows(void *value, void *found)
{
	const struct label *label = value;

	*(bool *)found |= label->rows != NULL;
	return true;
}

int session__check_outcome(struct execprof *session, struct execprof_error *error)
{
	const struct patterns *lists[] = { &session->python.patterns, &session->native.patterns };
	bool has_rows = false;

	map__filter(&session->collector.ledger.labels, find_rows, &has_rows);
	if (has_rows)
		return 0;
	if (!has_work(session))
		return explain_nothing(session, error);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		array__for_each(pattern, &lists[i]->list) {
			if (!pattern->matched)
				return pattern__explain(pattern, true, error);
		}
	}
	return 0;
}
