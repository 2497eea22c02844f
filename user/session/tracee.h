/*
 * One traced process: the sources that see it run, and the collector that they feed. It keeps up
 * with the process's events, with the code that it loads, and with its execs.
 *
 * A tracee has no thread and no lock; session.h adds those. Others may read its first members.
 */
#pragma once

#include "collect/snapshot.h"
#include "native/native.h"
#include "pytrace/pytrace.h"
#include "session/children.h"
#include "session/shared.h"

struct tracee {
	struct shared_context *shared;
	struct process process;
	char command[512];
	bool awaits_exec; /* the process is a fork of ours, and its mappings are ours */
	struct modules modules;
	struct pytrace python;
	struct native *native;
	struct collector collector;
	struct children children;
	struct tracer *tracer; /* NULL until there are probes to place, and once it has retired */
	bool started;
	uint64_t looked_ns;	  /* for new code */
	uint64_t stop_ns;	  /* UINT64_MAX until stopped */
	_Atomic bool retired;	  /* only its results are left */
	_Atomic uint32_t program; /* as process__program() last gave it while there were probes */

	/* The rest is the tracee's own. */
	struct environment environment;
	int image;	       /* of the latest event, or -1 */
	uint64_t lost_events;  /* as far as the collector has been told */
	uint64_t first_cpu_ns; /* the process's, when it got its tracer */
	bool asked_for_waits;
	uint64_t code_stamp;
	uint64_t scanned_ns;
	uint64_t named_ns;
	uint64_t threads_named; /* the collector's threads_seen at that time */
	uint64_t resets;	/* of the collector, as far as they have been noticed */
	struct execprof_overview before_reset;
	struct execprof_overview last_facts; /* once it has retired */
};

/* Takes over the process. The tracee must not move, and is to be freed even if this fails. */
int tracee__init(struct tracee *tracee, struct shared_context *shared, struct process *process,
		 struct execprof_error *error);
/* Finds what there is to trace. `program` is as in execprof_options. */
int tracee__discover(struct tracee *tracee, const char *program, struct execprof_error *error);
/* Whether there is anything to place a probe on. */
bool tracee__wants_tracer(struct tracee *tracee);
/* Places the probes on what has been discovered. */
int tracee__attach(struct tracee *tracee, struct execprof_error *error);
/* The same in mid-trace, for code that was absent at `absent_ns`, or a process that `is_new` then.
 */
int tracee__attach_late(struct tracee *tracee, uint64_t absent_ns, bool is_new,
			struct execprof_error *error);
/* Starts its clock, with or without probes. `born_ns` is its latest fork or exec, or 0. */
void tracee__start(struct tracee *tracee, uint64_t born_ns);

/* Looks for new code, if there may be any. */
void tracee__scan(struct tracee *tracee, uint64_t now_ns);
/* Scans, probes what is new, and does all else that is due every few ms. */
void tracee__look(struct tracee *tracee, uint64_t now_ns);
ring_event_fn tracee__handle_event;
/* Handles the events so far. Returns when it next wants to be called, at the latest. */
uint64_t tracee__tend(struct tracee *tracee, uint64_t now_ns);

void tracee__reset(struct tracee *tracee);
/* It lacks the notes of sessions__explain_absence(). NULL when out of memory. */
struct execprof_snapshot *tracee__snapshot(struct tracee *tracee, struct period period);
void tracee__stop(struct tracee *tracee);
/* Stops it, and keeps only its results. Returns its tracer, for the caller to free. */
struct tracer *tracee__retire(struct tracee *tracee);
void tracee__free(struct tracee *tracee);

/* Fails if something keeps us from seeing its code. */
int tracee__check_files(const struct tracee *tracee, struct execprof_error *error);
/* Why its interpreter is not traced, if that was wanted; or NULL. */
const char *tracee__refusal(const struct tracee *tracee);
