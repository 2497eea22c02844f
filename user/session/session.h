/* What the public handle is: one process, the sources that trace it, and their collector. */
#pragma once

#include <pthread.h>

#include "collect/take.h"
#include "report/trace.h"
#include "session/python.h"
#include "target/environment.h"
#include "trace/native.h"

struct execprof {
	struct process process;
	char command[512];
	bool awaits_exec; /* the process is a fork of ours, and its mappings are ours */
	struct modules modules;
	struct environment environment;
	struct python python;
	struct native native;
	struct collector collector;
	struct trace *timeline; /* or NULL */
	const char *note;

	/* From execprof__start() on, `lock` guards all of the above and the tracer. */
	pthread_mutex_t lock;
	struct tracer *tracer;
	pthread_t reader;
	bool reading;
	int stop_fd;
	uint64_t stop_ns; /* UINT64_MAX until stopped */

	struct pacer pacer;
	int image;	      /* of the latest event, or -1 */
	uint64_t lost_events; /* as far as the collector has been told */
	uint64_t code_stamp;
	uint64_t looked_ns;
	uint64_t scanned_ns;
	uint64_t named_ns;
	uint64_t threads_named; /* the collector's threads_seen at that time */
	uint64_t resets;	/* of the collector, as far as they have been noticed */
	struct execprof_overview before_reset;
};

/* follow.c: keeping up with the process while tracing. */
void session__handle_event(const struct event *event, size_t size, void *context);
void session__read_environment(struct execprof *session);
/* Takes in all that has happened so far. The caller holds the lock. */
void session__catch_up(struct execprof *session);
int session__start_reader(struct execprof *session, struct execprof_error *error);
void session__stop_reader(struct execprof *session);

/* results.c: what the probes have cost so far stays out of statistics that have started afresh. */
void session__notice_reset(struct execprof *session);

/* names.c */
void session__name_threads(struct execprof *session, uint64_t now_ns);

/* explain.c: why there is nothing, or less than was asked for, to show. */
int session__check_plan(struct execprof *session, struct execprof_error *error);
bool session__explain_gaps(struct execprof *session, struct execprof_snapshot *snapshot);
int session__check_outcome(struct execprof *session, struct execprof_error *error);
