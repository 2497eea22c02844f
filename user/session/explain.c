/* Says why there is nothing to trace or to show. No table is ever empty without a reason. */
#include "session/session.h"

#include <inttypes.h>
#include <string.h>

#include "arch/abi.h"
#include "base/error.h"
#include "base/text.h"

/* --- One session --- */

static bool wants_python(const struct execprof *session)
{
	return pytrace__is_wanted(&session->python);
}

static bool has_work(const struct execprof *session)
{
	return (session->python.finding == PY_FOUND && wants_python(session)) ||
	       pytrace__is_sampled(&session->python) || native__has_probes(session->native) ||
	       native__findings(session->native)->awaited ||
	       patterns__named(native__patterns(session->native));
}

const char *session__refusal(const struct execprof *session)
{
	const struct pytrace *python = &session->python;

	return python->finding == PY_REFUSED &&
			       (python->presets->has_python || wants_python(session))
		       ? python->refusal.message
		       : NULL;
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
static int suggest_children(const struct execprof *session, struct execprof_error *error)
{
	const size_t length = strlen(error->message);

	if (session->shared && session->shared->proc_events)
		text__append(error->message, sizeof(error->message),
			     ". The same goes for its descendants");
	else
		process__for_each_child(&session->process, 0, name_child, error);
	if (session->children.any && !error->message[length])
		text__append(error->message, sizeof(error->message),
			     ". It has had children, which only --follow traces");
	return -1;
}

int session__check_files(const struct execprof *session, struct execprof_error *error)
{
	const struct modules *modules = &session->modules;

	if (modules->unopened)
		return error__set(
			error,
			"cannot open %.200s, which process %d has mapped, so nothing in it is traced; run as root (sudo), or add the capabilities DAC_READ_SEARCH and CHECKPOINT_RESTORE",
			modules->unopened, session->process.pid);
	if (modules->mapped.count && !modules->files.count)
		return error__set(error,
				  "process %d is not a program for " ARCH_NAME
				  ", and no other kind can be traced; use a 64-bit build",
				  session->process.pid);
	return 0;
}

static int explain_nothing(const struct execprof *session, struct execprof_error *error)
{
	const struct pytrace *python = &session->python;
	char runtimes[128] = "";

	runtimes__for_each(runtime, native__runtimes(session->native)) {
		if (runtimes[0])
			text__append(runtimes, sizeof(runtimes), runtime->next ? ", " : " and ");
		text__append(runtimes, sizeof(runtimes), "%s", runtime->ops->title);
	}
	if (python->finding == PY_REFUSED)
		return error__set(error, "%s", python->refusal.message);
	if (session__check_files(session, error))
		return -1;
	if (wants_python(session) || (python->engine && !py_engine__can_probe(python->engine)))
		error__set(error, "process %d does not run CPython; name C functions with --native",
			   session->process.pid);
	else
		error__set(
			error,
			"nothing recognised in process %d: looked for %s%s; name a function with %s--native [LIB:]SYMBOL",
			session->process.pid, python->presets->has_python ? "CPython, " : "",
			runtimes, python->finding ? "--py MODULE:QUALNAME or " : "");
	if (!python->finding && native__findings(session->native)->stripped[0])
		text__append(error->message, sizeof(error->message), ". Also, %s",
			     native__findings(session->native)->stripped);
	return suggest_children(session, error);
}

int session__explain_nothing(struct execprof *session, struct execprof_error *error)
{
	pthread_mutex_lock(&session->lock);
	explain_nothing(session, error);
	pthread_mutex_unlock(&session->lock);
	return -1;
}

/* --- All of them --- */

/* What any of the sessions has. */
struct tour {
	const struct preset *awaited; /* the framework whose pipelines the probes are there for */
	const char *awaited_runtime;
	char stripped[sizeof(((struct native_findings *)NULL)->stripped)];
	bool runtime, work, interpreter, pipelines, compiler, functions, rows, children;
	bool wants_python, patterns, started, unstarted, reset, refusal;
	bool modules, samples;
	bool wants_tensor_ops, tensor_ops;
	struct requests warming; /* of the one that is furthest along */
};

static bool find_rows(void *value, void *found)
{
	const struct label *label = value;

	*(bool *)found |= label->rows && label->kind != LABEL_MODULE;
	return true;
}

static void find_tensor_ops(const struct patterns *patterns, struct tour *tour)
{
	array__for_each(pattern, &patterns->list) {
		const bool is_tensor_op = pattern->need == PATTERN_OFFERED && pattern->label;

		tour->wants_tensor_ops |= is_tensor_op;
		tour->tensor_ops |= is_tensor_op && pattern->matched;
	}
}

static struct tour tour_of(struct sessions sessions)
{
	struct tour tour = { 0 };

	array__for_each(each, &sessions) {
		struct execprof *session = *each;
		const struct pytrace *python = &session->python;
		const struct requests *requests = &session->collector.requests;

		pthread_mutex_lock(&session->lock);
		tour.work |= has_work(session);
		tour.interpreter |= python->finding != PY_ABSENT;
		tour.pipelines |= python->pipelines_found != 0;
		tour.modules |= python->modules_found != 0;
		tour.samples |= pytrace__is_sampled(python);
		if (python->preset_wanted && python->attached)
			tour.awaited = python->stages.framework;
		tour.awaited_runtime = native__findings(session->native)->awaited;
		tour.runtime |= native__framework(session->native) != NULL;
		if (native__findings(session->native)->stripped[0] && python->finding == PY_ABSENT)
			memcpy(tour.stripped, native__findings(session->native)->stripped,
			       sizeof(tour.stripped));
		tour.compiler |= python->compiler.dynamo.in_use;
		tour.functions |= native__findings(session->native)->functions != 0;
		tour.children |= session->children.any;
		tour.wants_python |= wants_python(session);
		tour.patterns |= python->patterns.list.count ||
				 native__patterns(session->native)->list.count;
		tour.started |= session->started;
		tour.unstarted |= session->awaits_exec && session->stop_ns == UINT64_MAX;
		tour.reset |= session->collector.resets != 0;
		tour.refusal |= session__refusal(session) != NULL;
		find_tensor_ops(&python->patterns, &tour);
		find_tensor_ops(native__patterns(session->native), &tour);
		if (requests__are_warming(requests) && requests->warmed >= tour.warming.warmed)
			tour.warming = *requests;
		if (!tour.rows)
			map__filter(&session->collector.stats.labels, find_rows, &tour.rows);
		pthread_mutex_unlock(&session->lock);
	}
	return tour;
}

/* How near the sessions have come to what a pattern names. */
enum nearness {
	NO_INTERPRETER,
	SCOPE_UNSEEN, /* its module or library is not loaded yet, so it may still come true */
	SCOPE_SEEN,
	MATCHED,
};

/* The user's Python patterns, and then the native ones. NULL past the last. */
static const struct pattern *pattern_of(const struct execprof *session, size_t index)
{
	const struct patterns *py = &session->python.patterns,
			      *native = native__patterns(session->native);

	if (index < patterns__named(py))
		return &py->list.items[index];
	index -= patterns__named(py);
	return index < patterns__named(native) ? &native->list.items[index] : NULL;
}

/* Unless it is MATCHED, `why` has the word of the session that came nearest. */
static enum nearness judge_pattern(struct sessions sessions, size_t index, bool traced,
				   struct execprof_error *why)
{
	enum nearness best = NO_INTERPRETER;

	for (size_t i = 0; i < sessions.count && best != MATCHED; i++) {
		struct execprof *session = sessions.items[i];
		const struct pattern *pattern = pattern_of(session, index);
		enum nearness own;

		pthread_mutex_lock(&session->lock);
		own = pattern->scope_seen ? SCOPE_SEEN : SCOPE_UNSEEN;
		if (patterns__have_met(&session->python.patterns, pattern) ||
		    patterns__have_met(native__patterns(session->native), pattern))
			own = MATCHED;
		if (pattern->kind == PATTERN_PY && own != MATCHED &&
		    session->python.finding != PY_FOUND)
			own = NO_INTERPRETER;
		if (!i || own > best || (own == best && pattern->near.count)) {
			best = own;
			pattern__explain(pattern, traced, why);
		}
		pthread_mutex_unlock(&session->lock);
	}
	return best;
}

int sessions__check_plan(struct sessions sessions, bool patient, struct execprof_error *error)
{
	const struct tour tour = tour_of(sessions);
	struct execprof *first = sessions.items[0];

	array__for_each(session, &sessions) {
		if (native__findings((*session)->native)->functions > NATIVE_FUNCTIONS_MAX)
			return error__set(
				error,
				"--native matches more than %d functions; use a narrower pattern, or name the library",
				NATIVE_FUNCTIONS_MAX);
	}
	/* A command may still exec, load or import what is missing now. */
	if (first->awaits_exec && !patient && tour.refusal && tour.wants_python && !tour.work)
		return explain_nothing(first, error);
	if (first->awaits_exec || (patient && first->modules.files.count))
		return 0;
	if ((!first->modules.files.count || (tour.wants_python && !tour.interpreter)) &&
	    session__check_files(first, error))
		return -1;
	for (size_t index = 0; pattern_of(first, index); index++) {
		/* One of --py may yet be defined, as in a notebook's later cell. */
		if (pattern_of(first, index)->need == PATTERN_REQUIRED &&
		    (pattern_of(first, index)->kind == PATTERN_NATIVE ||
		     pattern_of(first, index)->hint || pattern_of(first, index)->line) &&
		    judge_pattern(sessions, index, false, error) == SCOPE_SEEN)
			return session__check_files(first, error) ?: -1;
	}
	if (patterns__named(native__patterns(first->native)) && !tour.functions &&
	    native__findings(first->native)->obstacle[0])
		return error__set(error, "%s", native__findings(first->native)->obstacle);
	return tour.work ? 0 : explain_nothing(first, error);
}

static void explain_no_calls(const struct tour *tour, struct execprof_error *why)
{
	const char *hint =
		tour->children ? ". The process has had children, which only --follow traces" : "";
	const char *cause = "CUDA has not been called; name a function with --py or --native";

	if (tour->pipelines || tour->runtime)
		cause = "the pipeline has been idle";
	else if (tour->patterns)
		cause = "none of the named functions has run";
	else if (tour->compiler)
		cause = "torch.compile has compiled nothing; inspect shows what it compiled before, and --py times a function";
	else if (tour->samples)
		cause = tour->modules ? "no module has run, and all threads have been idle"
				      : "all threads have been idle";
	if (tour->awaited_runtime && !tour->runtime)
		error__set(why, "no call seen: none of %s's symbols were found%s%s%s",
			   tour->awaited_runtime, tour->stripped[0] ? "; " : "", tour->stripped,
			   hint);
	else if (tour->awaited && !tour->pipelines && !tour->runtime)
		error__set(why, "no call seen: no %s pipeline has been built and called%s",
			   tour->awaited->name, hint);
	else
		error__set(why, "no call seen: %s%s", cause, hint);
}

bool sessions__explain_absence(struct sessions sessions, struct execprof_snapshot *snapshot)
{
	const struct tour tour = tour_of(sessions);
	const bool empty = !snapshot__has_calls(snapshot);
	struct execprof_error why;

	if (tour.warming.warm_ups && empty) {
		error__set(&why,
			   "nothing is counted yet: %" PRIu64 " of the %" PRIu64
			   " calls that --skip leaves out have ended",
			   tour.warming.warmed, tour.warming.warm_ups);
		snapshot__add_note(snapshot, why.message);
	}
	if (tour.unstarted)
		return !snapshot->incomplete;
	if (!tour.refusal && (!tour.work || (tour.wants_python && !tour.interpreter))) {
		session__explain_nothing(sessions.items[0], &why);
		snapshot__add_note(snapshot, why.message);
	}
	for (size_t index = 0; pattern_of(sessions.items[0], index); index++) {
		const enum nearness nearness = judge_pattern(sessions, index, tour.started, &why);

		if (nearness != NO_INTERPRETER && nearness != MATCHED)
			snapshot__add_note(snapshot, why.message);
	}
	if (tour.wants_tensor_ops && !tour.tensor_ops)
		snapshot__add_note(
			snapshot,
			"--tensor-ops has found nothing so far: it needs MAX, or a PyTorch whose libtorch_python has its symbols");
	if (tour.started && tour.work && empty && !snapshot->interval && !tour.reset) {
		explain_no_calls(&tour, &why);
		snapshot__add_note(snapshot, why.message);
	}
	return !snapshot->incomplete;
}

int sessions__check_outcome(struct sessions sessions, struct execprof_error *error)
{
	const struct tour tour = tour_of(sessions);

	if (!tour.rows && !tour.work)
		return session__explain_nothing(sessions.items[0], error);
	for (size_t index = 0; pattern_of(sessions.items[0], index); index++) {
		const enum nearness nearness = judge_pattern(sessions, index, true, error);
		/* Its module is there, so it is misspelt, whatever else the report has. */
		const bool is_wrong =
			nearness == SCOPE_SEEN &&
			pattern_of(sessions.items[0], index)->need == PATTERN_REQUIRED &&
			pattern_of(sessions.items[0], index)->kind == PATTERN_PY;

		if (nearness == MATCHED || (tour.rows && !is_wrong))
			continue;
		if (tour.children)
			text__append(error->message, sizeof(error->message),
				     ". The process has had children, which only --follow traces");
		return -1;
	}
	return 0;
}
