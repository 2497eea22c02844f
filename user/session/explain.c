#include "session/explain.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"

#define CHILDREN_HINT ". The process has had children, which only --follow traces"

/* --- One session --- */

static bool has_work(const struct tracee *tracee)
{
	return (tracee->python.finding == PY_FOUND && pytrace__is_wanted(&tracee->python)) ||
	       pytrace__is_sampled(&tracee->python) || native__has_probes(tracee->native) ||
	       native__findings(tracee->native)->awaited ||
	       patterns__named(native__patterns(tracee->native));
}

static void name_child(struct process *child, void *error)
{
	char *message = ((struct execprof_error *)error)->message, command[80];

	process__command(child, command, sizeof(command));
	if (!strstr(message, "--follow"))
		text__append(
			message, sizeof(((struct execprof_error *)error)->message),
			". If it only launched the program, add --follow, or try its child: -p %d (%s)",
			child->pid, command);
	process__close(child);
}

/* A launcher such as sh -c, uv run or torchrun leaves the work to a child. */
static int suggest_children(const struct tracee *tracee, struct execprof_error *error)
{
	const size_t length = strlen(error->message);

	if (tracee->shared->plan.follow)
		text__append(error->message, sizeof(error->message),
			     ". The same goes for its descendants");
	else
		process__for_each_child(&tracee->process, 0, name_child, error);
	if (tracee->children.any && !error->message[length])
		text__append(error->message, sizeof(error->message),
			     ". It has had children, which only --follow traces");
	return -1;
}

static int explain_nothing(const struct tracee *tracee, struct execprof_error *error)
{
	const struct pytrace *python = &tracee->python;
	char runtimes[128] = "";

	runtimes__for_each(runtime, native__runtimes(tracee->native)) {
		if (runtimes[0])
			text__append(runtimes, sizeof(runtimes), runtime->next ? ", " : " and ");
		text__append(runtimes, sizeof(runtimes), "%s", runtime->ops->title);
	}
	if (python->finding == PY_REFUSED)
		return error__set(error, "%s", python->refusal.message);
	if (tracee__check_files(tracee, error))
		return -1;
	if (pytrace__is_wanted(&tracee->python) ||
	    (python->engine && !py_engine__can_probe(python->engine)))
		error__set(error, "process %d does not run CPython; name C functions with --native",
			   tracee->process.pid);
	else
		error__set(
			error,
			"nothing recognised in process %d: looked for %s%s; name a function with %s--native [LIB:]SYMBOL",
			tracee->process.pid, python->presets->has_python ? "CPython, " : "",
			runtimes, python->finding ? "--py MODULE:QUALNAME or " : "");
	if (!python->finding && native__findings(tracee->native)->stripped[0])
		text__append(error->message, sizeof(error->message), ". Also, %s",
			     native__findings(tracee->native)->stripped);
	return suggest_children(tracee, error);
}

int session__explain_nothing(struct execprof *session, struct execprof_error *error)
{
	explain_nothing(session__lock(session), error);
	session__unlock(session);
	return -1;
}

/* --- All of them --- */

/* What any of the sessions has. */
struct findings {
	const struct preset *awaited; /* the framework whose pipelines the probes are there for */
	const char *awaited_runtime;
	char stripped[sizeof(((struct native_findings *)NULL)->stripped)];
	bool runtime, work, interpreter, pipelines, compiler, rows, children;
	bool wants_python, patterns, named, started, unstarted, reset, refusal;
	bool modules, samples, has_counted;
	bool wants_tensor_ops, tensor_ops;
	size_t functions;	 /* native ones, in the session that has most */
	struct requests warming; /* of the one that is furthest along */
};

/* The user's Python patterns, and then the native ones. NULL past the last. */
static const struct pattern *pattern_of(const struct tracee *tracee, size_t index)
{
	const struct patterns *py = &tracee->python.patterns,
			      *native = native__patterns(tracee->native);

	if (index < patterns__named(py))
		return &py->list.items[index];
	index -= patterns__named(py);
	return index < patterns__named(native) ? &native->list.items[index] : NULL;
}

static void find_tensor_ops(const struct patterns *patterns, struct findings *all)
{
	array__for_each(pattern, &patterns->list) {
		const bool is_tensor_op =
			pattern__is_built_in(pattern) && !strcmp(pattern->preset, "tensor-ops");

		all->wants_tensor_ops |= is_tensor_op;
		all->tensor_ops |= is_tensor_op && pattern->matched;
	}
}

static struct findings findings_of(struct sessions sessions)
{
	struct findings all = { 0 };

	array__for_each(session, &sessions) {
		const struct tracee *tracee = session__lock(*session);
		const struct native_findings *native = native__findings(tracee->native);
		const struct pytrace *python = &tracee->python;
		const struct requests *requests = &tracee->collector.requests;

		all.work |= has_work(tracee);
		all.interpreter |= python->finding != PY_ABSENT;
		all.pipelines |= python->survey.pipelines && python->attached;
		all.modules |= python->survey.modules != 0;
		all.has_counted |=
			tracee->collector.profile.all.samples || tracee->collector.threads_seen;
		all.samples |= pytrace__is_sampled(python);
		if (python->preset_wanted && python->attached)
			all.awaited = python->stages.framework;
		all.awaited_runtime = native->awaited;
		all.runtime |= native__framework(tracee->native) != NULL;
		if (native->stripped[0] && python->finding == PY_ABSENT)
			memcpy(all.stripped, native->stripped, sizeof(all.stripped));
		all.compiler |= python->compiler.dynamo.in_use;
		all.functions = MAX(all.functions, native->functions);
		all.children |= tracee->children.any;
		all.wants_python |= pytrace__is_wanted(&tracee->python);
		all.patterns |=
			python->patterns.list.count || native__patterns(tracee->native)->list.count;
		all.named |= pattern_of(tracee, 0) != NULL;
		all.started |= tracee->started;
		all.unstarted |= tracee->awaits_exec && tracee->stop_ns == UINT64_MAX;
		all.reset |= tracee->collector.resets != 0;
		all.refusal |= tracee__refusal(tracee) != NULL;
		find_tensor_ops(&python->patterns, &all);
		find_tensor_ops(native__patterns(tracee->native), &all);
		if (requests__are_warming(requests) && requests->warmed >= all.warming.warmed)
			all.warming = *requests;
		map__for_each(const struct label, label, &tracee->collector.stats.labels)
			all.rows |= label->rows && label->kind != LABEL_MODULE;
		session__unlock(*session);
	}
	return all;
}

/* How near the sessions have come to what a pattern names. */
enum nearness {
	NO_INTERPRETER,
	SCOPE_UNSEEN, /* its module or library is not loaded yet, so it may still come true */
	SCOPE_SEEN,
	MATCHED,
};

/* How one of the user's patterns has fared. */
struct outcome {
	enum nearness nearness;
	bool is_misspelt; /* it is required, and its module or library is there without it */
	bool is_python;
	bool may_be_defined; /* later, as in a notebook's next cell */
};

/* False past the last pattern. Unless it is MATCHED, `why` has the nearest session's account. */
static bool judge_pattern(struct sessions sessions, size_t index, bool traced,
			  struct outcome *outcome, struct execprof_error *why)
{
	*outcome = (struct outcome){ NO_INTERPRETER };
	for (size_t i = 0; i < sessions.count && outcome->nearness != MATCHED; i++) {
		const struct tracee *tracee = session__lock(sessions.items[i]);
		const struct pattern *pattern = pattern_of(tracee, index);
		enum nearness own;

		if (!pattern) {
			session__unlock(sessions.items[i]);
			return false;
		}
		own = pattern->scope_seen ? SCOPE_SEEN : SCOPE_UNSEEN;
		if (patterns__have_met(&tracee->python.patterns, pattern) ||
		    patterns__have_met(native__patterns(tracee->native), pattern))
			own = MATCHED;
		else if (pattern->kind == PATTERN_PY && tracee->python.finding != PY_FOUND)
			own = NO_INTERPRETER;
		if (!i || own > outcome->nearness ||
		    (own == outcome->nearness && pattern->near.count)) {
			outcome->nearness = own;
			outcome->is_misspelt =
				own == SCOPE_SEEN && pattern->need == PATTERN_REQUIRED;
			pattern__explain(pattern, traced, why);
		}
		if (!i) {
			outcome->is_python = pattern->kind == PATTERN_PY;
			outcome->may_be_defined =
				outcome->is_python && !pattern->hint && !pattern->line;
		}
		session__unlock(sessions.items[i]);
	}
	return true;
}

int sessions__check_plan(struct sessions sessions, bool follows, struct execprof_error *error)
{
	const struct findings all = findings_of(sessions);
	const struct tracee *first = session__lock(sessions.items[0]);
	struct outcome outcome;

	session__unlock(sessions.items[0]); /* before the start, nothing else can change it */
	if (all.functions > NATIVE_FUNCTIONS_MAX)
		return error__set(
			error,
			"--native matches more than %d functions; use a narrower pattern, or name the library",
			NATIVE_FUNCTIONS_MAX);
	/* A command may still exec, load or import what is missing now. */
	if (first->awaits_exec && !follows && all.refusal && all.wants_python && !all.work)
		return explain_nothing(first, error);
	if (first->awaits_exec || (follows && first->modules.files.count))
		return 0;
	if ((!first->modules.files.count || (all.wants_python && !all.interpreter)) &&
	    tracee__check_files(first, error))
		return -1;
	for (size_t index = 0; judge_pattern(sessions, index, false, &outcome, error); index++) {
		if (outcome.is_misspelt && !outcome.may_be_defined)
			return tracee__check_files(first, error) ?: -1;
	}
	if (patterns__named(native__patterns(first->native)) && !all.functions &&
	    native__findings(first->native)->obstacle[0])
		return error__set(error, "%s", native__findings(first->native)->obstacle);
	return all.work ? 0 : explain_nothing(first, error);
}

static void explain_no_calls(const struct findings *all, struct execprof_error *why)
{
	const char *hint = all->children ? CHILDREN_HINT : "";
	const char *cause = "CUDA has not been called; name a function with --py or --native";

	if (all->pipelines || all->runtime)
		cause = "the pipeline has been idle";
	else if (all->patterns)
		cause = "none of the named functions has run";
	else if (all->compiler)
		cause = "torch.compile has compiled nothing; inspect shows what it compiled before, and --py times a function";
	else if (all->samples)
		cause = all->modules ? "no module has run, and all threads have been idle"
				     : "all threads have been idle";
	if (all->awaited_runtime && !all->runtime)
		error__set(why, "no call seen: none of %s's symbols were found%s%s%s",
			   all->awaited_runtime, all->stripped[0] ? "; " : "", all->stripped, hint);
	else if (all->awaited && !all->pipelines && !all->runtime)
		error__set(why, "no call seen: no %s pipeline has been built and called%s",
			   all->awaited->name, hint);
	else
		error__set(why, "no call seen: %s%s", cause, hint);
}

static void add_notes(struct sessions sessions, struct execprof_snapshot *snapshot)
{
	const struct findings all = findings_of(sessions);
	/* Samples are an answer, unless there are rows that the user expects calls in. */
	const bool empty = !snapshot__has_timed_calls(snapshot) &&
			   (!snapshot->overview.samples || all.named || all.awaited || all.runtime);
	struct outcome outcome;
	struct execprof_error why;

	if (all.warming.warm_ups && empty) {
		error__set(&why,
			   "nothing is counted yet: %" PRIu64 " of the %" PRIu64
			   " calls that --skip leaves out have ended",
			   all.warming.warmed, all.warming.warm_ups);
		snapshot__add_note(snapshot, why.message);
	}
	if (all.unstarted)
		return;
	if (!all.refusal && (!all.work || (all.wants_python && !all.interpreter))) {
		session__explain_nothing(sessions.items[0], &why);
		snapshot__add_note(snapshot, why.message);
	}
	for (size_t index = 0; judge_pattern(sessions, index, all.started, &outcome, &why);
	     index++) {
		if (outcome.nearness != NO_INTERPRETER && outcome.nearness != MATCHED)
			snapshot__add_note(snapshot, why.message);
	}
	if (all.wants_tensor_ops && !all.tensor_ops)
		snapshot__add_note(
			snapshot,
			"--tensor-ops has found nothing so far: it needs MAX, or a PyTorch whose libtorch_python has its symbols");
	if (all.started && all.work && empty && !snapshot->interval && !all.reset) {
		explain_no_calls(&all, &why);
		snapshot__add_note(snapshot, why.message);
	}
}

struct execprof_snapshot *sessions__explain_absence(struct sessions sessions,
						    struct execprof_snapshot *snapshot)
{
	if (snapshot)
		add_notes(sessions, snapshot);
	if (!snapshot || !snapshot->incomplete)
		return snapshot;
	execprof_snapshot__free(snapshot);
	return NULL;
}

int sessions__check_outcome(struct sessions sessions, struct execprof_error *error)
{
	const struct findings all = findings_of(sessions);
	struct outcome outcome;

	if (!all.rows && !all.work)
		return session__explain_nothing(sessions.items[0], error);
	for (size_t index = 0; judge_pattern(sessions, index, true, &outcome, error); index++) {
		/* A misspelt function is an error whatever else the report has. */
		if (outcome.nearness == MATCHED ||
		    (all.rows && !(outcome.is_misspelt && outcome.is_python)))
			continue;
		if (all.children)
			text__append(error->message, sizeof(error->message), CHILDREN_HINT);
		return -1;
	}
	if (all.rows || all.has_counted || all.reset)
		return 0;
	explain_no_calls(&all, error);
	return -1;
}
