/* Scopes: views, each from its own opening, of sessions that they share. */
#include "session/session.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/mutex.h"
#include "runtimes/halide/halide.h"

/* One session, and how many scopes hold it. */
struct attachment {
	struct attachment *next;
	struct execprof *session;
	char *terms; /* its options, as text */
	size_t scopes;
	bool prints_report;
	pid_t owner; /* a fork has a copy of all this, but not the session's thread */
};

struct execprof_scope {
	struct attachment *attachment;
	struct baseline opening; /* zeros for the one that attached */
};

PROCESS_MUTEX(lock);
static struct attachment *attachments;

static void spell_list(const char *name, const char *const *texts, FILE *out)
{
	for (; texts && *texts; texts++)
		fprintf(out, "%s %zu %s\n", name, strlen(*texts), *texts);
}

/* Empty for options that ask for nothing but a process. NULL when out of memory. */
static char *terms_of(const struct execprof_options *options)
{
	char *terms = NULL;
	size_t size;
	FILE *out = open_memstream(&terms, &size);

	if (!out)
		return NULL;
	spell_list("preset", (const char *[]){ options->preset, NULL }, out);
	spell_list("engine", (const char *[]){ options->engine, NULL }, out);
	spell_list("cuda", (const char *[]){ options->cuda, NULL }, out);
	spell_list("py", options->py, out);
	spell_list("native", options->native, out);
	fputs(options->tensor_ops ? "tensor_ops" : "", out);
	if (!fclose(out))
		return terms;
	free(terms);
	return NULL;
}

/* The latest that will do. */
static struct attachment *find(pid_t pid, const char *terms)
{
	for (struct attachment *each = attachments; each; each = each->next) {
		const struct process *process = session__status(each->session).process;

		if (each->owner == getpid() && process->pid == pid &&
		    !process__has_ended(process) && (!terms[0] || !strcmp(terms, each->terms)))
			return each;
	}
	return NULL;
}

static void forget_earlier_runs(struct execprof *session)
{
	halide__forget_earlier_runs(session__lock(session)->native);
	session__unlock(session);
}

static struct attachment *attach(const struct execprof_options *options, const char *terms,
				 struct execprof_error *error)
{
	struct execprof *session = execprof__open(options, error);
	struct attachment *added = malloc(sizeof(*added));
	char *copy = strdup(terms);

	if (!added || !copy) {
		error__no_memory(error);
	} else if (session && !execprof__start(session, error)) {
		forget_earlier_runs(session);
		*added = (struct attachment){ attachments, session, copy, .owner = getpid() };
		return attachments = added;
	}
	execprof__close(session);
	free(added);
	free(copy);
	return NULL;
}

static struct attachment *join(struct attachment *attachment, struct baseline *opening,
			       struct execprof_error *error)
{
	struct execprof_snapshot *now =
		session__snapshot(attachment->session, (struct period){ .to = opening });

	if (!now) {
		error__no_memory(error);
		return NULL;
	}
	execprof_snapshot__free(now);
	return attachment;
}

static void free_scope(struct execprof_scope *scope)
{
	baseline__free(&scope->opening);
	free(scope);
}

static int hold(struct execprof_scope *scope, const struct execprof_options *options,
		unsigned int flags, struct execprof_error *error)
{
	char *terms = terms_of(options);
	struct attachment *attachment;

	if (!terms)
		return error__no_memory(error);
	pthread_mutex_lock(&lock);
	attachment = find(options->pid, terms);
	attachment = scope->attachment = attachment ? join(attachment, &scope->opening, error)
						    : attach(options, terms, error);
	if (attachment) {
		attachment->scopes++;
		attachment->prints_report |= flags & EXECPROF_PRINT_REPORT;
	}
	pthread_mutex_unlock(&lock);
	free(terms);
	return attachment ? 0 : -1;
}

struct execprof_scope *execprof_scope__open(const struct execprof_options *options,
					    unsigned int flags, struct execprof_error *error)
{
	struct execprof_options whole = { sizeof(whole) };
	struct execprof_scope *scope;

	if (options && session__check_options(options, error))
		return NULL;
	if (options)
		whole = *options;
	if (whole.program || flags & ~EXECPROF_PRINT_REPORT) {
		error__usage(error,
			     "a scope takes no program, and no flag but EXECPROF_PRINT_REPORT");
		return NULL;
	}
	whole.pid = whole.pid ?: getpid();
	scope = calloc(1, sizeof(*scope));
	if (!scope)
		error__no_memory(error);
	if (!scope || !hold(scope, &whole, flags, error))
		return scope;
	free_scope(scope);
	return NULL;
}

static bool is_inherited(const struct execprof_scope *scope)
{
	return scope->attachment->owner != getpid();
}

struct execprof_snapshot *execprof_scope__snapshot(struct execprof_scope *scope,
						   struct execprof_error *error)
{
	const struct period period = { scope->opening.time_ns ? &scope->opening : NULL };
	struct execprof_snapshot *snapshot;

	if (is_inherited(scope)) {
		error__usage(error,
			     "this scope was opened before a fork; open one in this process");
		return NULL;
	}
	snapshot = session__explained_snapshot(scope->attachment->session, period);
	if (!snapshot)
		error__no_memory(error);
	return snapshot;
}

/* Returns whether that was its last scope, and then takes it off the list. */
static bool let_go(struct attachment *attachment)
{
	struct attachment **link = &attachments;
	bool is_last;

	pthread_mutex_lock(&lock);
	is_last = !--attachment->scopes;
	while (*link != attachment)
		link = &(*link)->next;
	if (is_last)
		*link = attachment->next;
	pthread_mutex_unlock(&lock);
	return is_last;
}

static int print_report(struct execprof *session, struct execprof_error *error)
{
	struct execprof_snapshot *snapshot = execprof__snapshot(session);
	int status = snapshot ? 0 : error__no_memory(error);

	if (snapshot && execprof_snapshot__write(snapshot, EXECPROF_TEXT, EXECPROF_MS, stdout))
		status = error__set(error, "cannot print the report: %s; check standard output",
				    strerror(errno));
	execprof_snapshot__free(snapshot);
	return status;
}

static int detach(struct attachment *attachment, struct execprof_error *error)
{
	int status = execprof__stop(attachment->session, error);

	if (attachment->prints_report)
		status |= print_report(attachment->session, error);
	execprof__close(attachment->session);
	free(attachment->terms);
	free(attachment);
	return status;
}

int execprof_scope__close(struct execprof_scope *scope, struct execprof_error *error)
{
	struct execprof_error ignored;
	int status = 0;

	if (!scope)
		return 0;
	if (!is_inherited(scope) && let_go(scope->attachment))
		status = detach(scope->attachment, error ?: &ignored);
	free_scope(scope);
	return status;
}
