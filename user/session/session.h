/*
 * What the public handle is: one process, the sources that trace it, and their collector.
 *
 * One of several (see session/group.h) may start out dormant, without a tracer, and take one when
 * its process has something to trace. It retires, and keeps only its results, when that ends.
 */
#pragma once

#include <pthread.h>

#include "collect/snapshot.h"
#include "session/shared.h"
#include "pytrace/pytrace.h"
#include "target/environment.h"
#include "native/native.h"

struct execprof {
	struct shared_context *shared; /* NULL for one that the public interface has opened */
	struct presets own_presets;    /* if there is no shared context */
	struct process process;
	char command[512];
	bool awaits_exec; /* the process is a fork of ours, and its mappings are ours */
	struct modules modules;
	struct environment environment;
	struct pytrace python;
	struct native *native;
	struct collector collector;

	/* From the start on, `lock` guards all of the above and the tracer. */
	pthread_mutex_t lock;
	struct tracer *tracer; /* NULL while it is dormant, and once it has retired */
	bool started;
	bool is_root;			     /* of a group: its process was there at the start */
	uint64_t stop_ns;		     /* UINT64_MAX until stopped */
	struct execprof_overview last_facts; /* once it has retired */

	pthread_t reader;
	bool reading;
	int wakeup_fd; /* an eventfd that wakes the reader */
	/* Other threads use these without the lock. */
	_Atomic bool admitted;	  /* to the roster */
	_Atomic uint32_t program; /* as process__program() last gave it while there were probes */
	_Atomic bool stopping;
	_Atomic bool retired;
	_Atomic uint64_t born_ns; /* when it last forked or called exec, if we were told; or 0 */
	_Atomic uint64_t vouched; /* a proc_event after which no call was missed without a mark */

	struct pacer pacer;
	int image;	       /* of the latest event, or -1 */
	uint64_t lost_events;  /* as far as the collector has been told */
	uint64_t first_cpu_ns; /* the process's, when it got its tracer */
	uint64_t code_stamp;
	uint64_t looked_ns;
	uint64_t scanned_ns;
	uint64_t named_ns;
	uint64_t threads_named; /* the collector's threads_seen at that time */
	uint64_t resets;	/* of the collector, as far as they have been noticed */
	struct execprof_overview before_reset;
	struct children {
		uint64_t looked_ns;
		uint64_t searched_ns; /* in all threads, and not only the first */
		uint64_t swept[2];    /* a hash of the forks at the latest sweep, by kind of look */
		uint64_t reaped_faults; /* at the start */
		pid_t twin;		/* one that ran the same program at the latest look, or 0 */
		bool any;
	} children;
};

/* --- session.c --- */

/* Fails unless the caller was built against our header. */
int session__check_options(const struct execprof_options *options, struct execprof_error *error);
/* One that has yet to look at its process. It takes that over, even if it fails. */
struct execprof *session__new(const struct execprof_options *options, struct shared_context *shared,
			      struct process *process, struct execprof_error *error);
/* The same, of a process that the user has named. It checks that we may trace. */
struct execprof *session__open(const struct execprof_options *options,
			       struct shared_context *shared, pid_t pid,
			       struct execprof_error *error);
/* Finds what there is to trace. `program` is as in execprof_options. */
int session__discover(struct execprof *session, const char *program, struct execprof_error *error);
/* Whether there is anything to place a probe on. */
bool session__wants_tracer(struct execprof *session);
/* Gives it a tracer without probes, and a place in the timeline. */
int session__equip(struct execprof *session, struct execprof_error *error);
/* Stands in for execprof__start(). */
int session__start_dormant(struct execprof *session, struct execprof_error *error);

/* --- reader.c: the session's thread --- */

int session__start_reader(struct execprof *session, struct execprof_error *error);
/* The process has called exec, so what it loads next is worth a closer watch. */
void session__nudge(struct execprof *session, uint64_t born_ns);
/* Sleeps until it is time for another look. False once there is no more to do. */
bool session__rest(struct execprof *session, uint64_t ns_max);
/* Whether it has retired, and its thread is gone. It does not wait. */
bool session__reap(struct execprof *session);
void session__stop_reader(struct execprof *session);

/* --- dormant.c --- */

/* Returns with a tracer at work, or when there will be no need for one. */
void session__await_work(struct execprof *session);

/* --- follow.c: keeping up with the process. The caller holds the lock. --- */

void session__handle_event(const struct event *event, size_t size, void *context);
/* Looks for new code, if there may be any. */
void session__scan(struct execprof *session, uint64_t now_ns);
/* Probes what has been found. It was not there at `absent_ns`. */
void session__attach_late(struct execprof *session, uint64_t absent_ns);
/* Both of those, and all else that is due every few milliseconds. */
void session__look(struct execprof *session, uint64_t now_ns);
/* Takes in all that has happened so far. */
void session__catch_up(struct execprof *session);

/* --- losses.c. The caller holds the lock. --- */

/* The thread has lost events of these sources. */
void session__lose_track(struct execprof *session, struct thread *thread, unsigned int sources,
			 uint64_t now_ns);
/* Marks the rows that the events lost so far can have been of. */
void session__mark_losses(struct execprof *session);

/* --- names.c, children.c --- */

void session__name_threads(struct execprof *session, uint64_t now_ns);
/* Says so if it has children that go untraced, and takes the breakpoints out of them. */
void session__notice_children(struct execprof *session, uint64_t now_ns);

/* --- results.c --- */

/* Of the whole run. The caller holds the lock. */
struct execprof_overview session__facts(struct execprof *session);
/* What the probes have cost so far stays out of statistics that have started afresh. */
void session__notice_reset(struct execprof *session);
void session__reset(struct execprof *session);
/* Starts to time a Python function exactly. It does nothing to a session that has no interpreter.
 */
int session__time_function(struct execprof *session, const char *module, const char *qualname,
			   struct execprof_error *error);
/* It lacks the notes of sessions__explain_absence(). */
struct execprof_snapshot *session__snapshot(struct execprof *session, struct period period);
struct execprof_snapshot *session__explained_snapshot(struct execprof *session,
						      struct period period);

/* --- explain.c: why there is nothing, or less than was asked for. Most take the locks. --- */

/* With `patient`, what is missing may yet come, and only what can never work is an error. */
int sessions__check_plan(struct sessions sessions, bool patient, struct execprof_error *error);
/* Adds notes on what none of them has found. False when out of memory. */
bool sessions__explain_absence(struct sessions sessions, struct execprof_snapshot *snapshot);
int sessions__check_outcome(struct sessions sessions, struct execprof_error *error);
/* Fails if something keeps us from seeing its code. The caller holds the lock. */
int session__check_files(const struct execprof *session, struct execprof_error *error);
/* Why it has nothing to trace. Returns -1. */
int session__explain_nothing(struct execprof *session, struct execprof_error *error);
/* Why its interpreter is not traced, if that was wanted; or NULL. The caller holds the lock. */
const char *session__refusal(const struct execprof *session);
