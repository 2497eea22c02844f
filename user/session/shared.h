/* What the sessions of one run have in common. Once they have started, any thread may use it. */
#pragma once

#include "attach/proc_events.h"
#include "attach/tracer_pool.h"
#include "collect/stats.h"
#include "presets/presets.h"
#include "report/trace.h"
#include "runtimes/executorch/tensors.h"
#include "target/file_cache.h"

#define SHARED_AT_ONCE_MAX 512
#define SHARED_IN_ALL_MAX 4096

/* All that it points to must last as long as the group. */
struct group_plan {
	struct execprof_options options; /* whose `pid` is not used */
	const pid_t *pids;
	size_t count;
	bool follow;
	bool may_follow; /* the user has named one process, and nothing in it */
	uint64_t skip;	 /* so many requests of each process stay out of the statistics */
	const char *note;
	bool by_instruction;
	uint64_t dump_limit; /* 0 unless the tensors of a single process are dumped */
};

/* Some sessions. */
struct sessions {
	struct execprof *const *items;
	size_t count;
};

struct shared_context {
	/* These are set before any session starts. */
	struct group_plan plan;
	struct presets presets;		/* their files are read once */
	const struct preset *framework; /* of a pipeline that a root had, or NULL */
	bool several; /* processes come and go, and each session retires by itself */
	struct proc_events *proc_events; /* NULL unless children are followed */
	struct trace *timeline;		 /* or NULL */
	struct binary *driver; /* CUDA's, as the first processes have or would get it; or NULL */
	int wakeup_fd;	       /* an eventfd that wakes the monitor when a session retires */

	struct tracer_pool pool;
	struct file_cache cache;
	_Atomic unsigned int readers; /* the sessions' threads that are running */

	/* The rest is for the functions below. */
	pthread_mutex_t lock;
	struct execprof *roster[SHARED_IN_ALL_MAX]; /* those that are or were traced */
	size_t admitted, retired;
	struct stats stats; /* for its notes */
	/* What processes that went untraced did to the rows, and when they last did. */
	enum coverage coverage;
	uint64_t marked_ns;
	uint64_t blind_ns; /* the longest that a new process ran before its probes were in */
};

struct shared_context *shared__new(const struct group_plan *plan, struct execprof_error *error);
/* Puts the session on the roster, for good. Fails beyond the limits. */
int shared__admit(struct shared_context *shared, struct execprof *session,
		  struct execprof_error *error);
/* A session has ended. */
void shared__retire(struct shared_context *shared, bool admitted);
/* As it is now. It only ever grows. */
struct sessions shared__roster(struct shared_context *shared);
/* For the merged report. A coverage other than exact marks all of its rows. */
void shared__note(struct shared_context *shared, enum coverage coverage, const char *note);
void shared__note_blind_time(struct shared_context *shared, uint64_t ns);
/* Gives the merged report those notes, and the marks from `since_ns` on. */
void shared__add_notes(struct shared_context *shared, struct execprof_snapshot *sum,
		       uint64_t since_ns);
void shared__free(struct shared_context *shared);
