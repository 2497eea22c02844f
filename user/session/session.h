/*
 * The public handle: a tracee, the thread that reads its events, and the lock between that thread
 * and callers. Any thread may call these functions.
 *
 * A session in a group (group.h) may start out dormant, without a tracer, and take one when its
 * process has something to trace. It retires, and keeps only its results, when that process ends.
 */
#pragma once

#include "session/tracee.h"

/* What a group needs to know of a session. It is read without the lock. */
struct session_status {
	const struct process *process;
	bool admitted; /* to the roster */
	bool retired;
	uint64_t end_ns;  /* when it retired, or UINT64_MAX */
	uint32_t program; /* that it has probes in, as process__program() gives it; or 0 */
	uint64_t vouched; /* a fork or exec after which no call was missed without a mark */
	bool names_native, names_python; /* the user has named such functions */
};

/* Fails unless the caller was built against our header. */
int session__check_options(const struct execprof_options *options, struct execprof_error *error);
/* A session that has yet to look at its process. It takes that over, even if it fails. */
struct execprof *session__new(struct shared_context *shared, struct process *process,
			      struct execprof_error *error);
/* The same, of a process that the user has named. It checks that we may trace. */
struct execprof *session__open(struct shared_context *shared, pid_t pid,
			       struct execprof_error *error);
/* Finds what there is to trace, and puts the session on the roster unless it is to be dormant. */
int session__discover(struct execprof *session, const char *program, struct execprof_error *error);
/* Before the start: whether the process has no model, and a descendant has one. */
bool session__is_front_end(const struct execprof *session);
/* The process has forked or called exec, so what it loads next is worth a closer watch. */
void session__nudge(struct execprof *session, uint64_t born_ns);
/* Whether it has retired, and its thread is gone. It does not wait. */
bool session__reap(struct execprof *session);
void session__stop(struct execprof *session);

struct session_status session__status(const struct execprof *session);
/* Gives the tracee to this thread alone, until session__unlock(). */
struct tracee *session__lock(struct execprof *session);
void session__unlock(struct execprof *session);

void session__reset(struct execprof *session);
/* Starts to time a Python function exactly, if the process has an interpreter. */
int session__time_function(struct execprof *session, const char *module, const char *qualname,
			   struct execprof_error *error);
/* It lacks the notes of sessions__explain_absence(). */
struct execprof_snapshot *session__snapshot(struct execprof *session, struct period period);
struct execprof_snapshot *session__explained_snapshot(struct execprof *session,
						      struct period period);
/* Gives a sum of snapshots the PID and the command of this process. */
void session__identify(struct execprof *session, struct execprof_snapshot *sum);
/* Once it has stopped. False when out of memory. */
bool session__tensors(struct execprof *session, struct tensors *tensors);
