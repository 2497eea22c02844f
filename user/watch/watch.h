/*
 * The watch engine: times Python calls with hardware watchpoints, in place of the probes that make
 * every call pay. bpf/watch.bpf.c says what a watchpoint sees, and plan.h what is watched.
 *
 * Tracing always begins with the probes, which are exact at once and show where frames land. Both
 * engines key a call by its frame, so they can overlap, and no call is lost or doubled:
 *
 *	WATCH_OFF	the probes alone
 *	WATCH_ARMED	both report; the first report of a start or an end is the one that counts
 *	WATCH_DRAINING	the probes only end the calls that no watchpoint would
 *	WATCH_ALONE	the probes are gone
 *
 * Where watchpoints cannot do the job, the probes stay or come back, and the report says why.
 */
#pragma once

#include "x86/insn.h"
#include "base/clock.h"
#include "python/py_probes.h"
#include "watch/plan.h"

#define WATCH_WINDOW_NS (250 * NS_PER_MS)

enum engine {
	ENGINE_AUTO,
	ENGINE_UPROBE,
	ENGINE_WATCH,
};

enum watch_phase {
	WATCH_OFF,
	WATCH_ARMED,
	WATCH_DRAINING,
	WATCH_ALONE,
};

/* A thread's watchpoint on the frames that its pipeline calls. It stays between requests. */
struct slot {
	uint64_t frame; /* 0 unless it is open */
	int watchpoint;
	uint64_t armed_ns;
	/* What a look at the thread showed, just after that. */
	uint64_t looked_ns;
	uint64_t caller_at; /* the instruction of the function that calls the stages; or 0 */
	bool early;	    /* that function had not begun */

	uint64_t granted; /* hits, in all */
	uint64_t tended_ns;
	uint64_t rest_until_ns;
	unsigned int idle_hits; /* since the last request */
	bool hot;		/* it was closed for running out of hits */
	bool cramped;		/* some callees may not land in it */
	bool was_hit;		/* since it was tended */
	bool blind; /* it was armed after its request began, and has not been hit since */
};

struct watch_thread {
	uint32_t tid;
	uint64_t state;
	uint64_t heard_ns;
	uint64_t audited_ns; /* when its stack was last believed */
	uint64_t listed_ns;  /* when an audit last found it */

	/* A call that has begun, and is not yet known. */
	struct pushed {
		uint64_t frame, code, time_ns, cost_ns;
	} pushed;
	uint64_t left;	   /* a frame whose call a probe has ended, and that is yet to be popped */
	uint64_t vanished; /* when the span began whose frame the last audit did not find */
	bool ended;

	/* Its innermost request. */
	uint64_t request_key, request_ns;
	bool request_underway;
	struct cast *cast;
	struct shape *latest; /* of that request, or else of the last */
	struct slot slot;
};

struct watch {
	/* Given. */
	enum engine engine;
	struct py_calls *calls;
	const struct py_probes *probes;
	uint64_t bias; /* of the interpreter's file */
	bool wants_pipelines;

	enum watch_phase phase;
	uint64_t phase_ns;
	char obstacle[256];    /* why watchpoints cannot do the job; or empty */
	bool costly;	       /* the probes have been worth replacing */
	unsigned int detached; /* 1 << py_batch, for those that are gone */
	bool missed;	       /* calls of any row, before the probes came back */
	bool stopped;
	int image;			      /* see process__open_image() */
	uint64_t deaf_from_ns, deaf_until_ns; /* the probes' starts of calls are ignored between */
	struct plan plan;
	struct map threads;

	/* For the decision to hand over. */
	struct window {
		uint64_t begin_ns, interpreter_ns, near_calls, excess_ns;
		struct process_usage usage;
	} window;
	uint64_t near_calls; /* those that watchpoints would see */
	uint64_t excess_ns;

	struct process_usage usage; /* when armed_ns was last brought up to date */
	uint64_t armed_ns;
	uint64_t tended_ns, next_audit_ns;
	uint64_t slot_hits; /* of closed ones, by the kernel's count */
	uint64_t skipped_hits;
	struct binary *binary;
	struct x86_decoder *decoder; /* NULL unless the engine may come into use */
	struct map stores;	     /* by instruction: whether a hit there is one */
};

/* watch.c, and for the phases handover.c. */

int watch__choose(struct watch *watch, const char *engine, struct execprof_error *error);
/* A function that the user named. It matters until watch__start(). */
void watch__add_function(struct watch *watch, uint64_t code);
/* torch.compile is in use. Returns whether its compiles have gone unseen up to now. */
bool watch__add_compiler(struct watch *watch, uint64_t code);
/* A framework is. */
void watch__want_pipelines(struct watch *watch);
/* There are more patterns. */
void watch__check_patterns(struct watch *watch);
/* Before the probes are attached. */
int watch__start(struct watch *watch, struct execprof_error *error);
/*
 * Does what cannot be done while events are being handled; call it after each batch. Returns
 * whether it wants to be called again at once.
 */
bool watch__tend(struct watch *watch);
/* Before a snapshot: marks rows, and adds to its facts. */
void watch__report(struct watch *watch, struct execprof_overview *facts);
/* Writes why every call is being probed, if the reader would want to know; else nothing. */
void watch__explain(const struct watch *watch, uint64_t duration_ns, char *out, size_t size);
/* The process has called exec. */
void watch__restart(struct watch *watch);
/* Removes the watchpoints, and keeps what watch__report() needs. */
void watch__stop(struct watch *watch);
void watch__free(struct watch *watch);
/* Names an obstacle; the first is kept. The probes come back at the next watch__tend(). */
__attribute__((format(printf, 2, 3))) void watch__give_up(struct watch *watch, const char *format,
							  ...);

/* The same, for the negative errno of a watchpoint that could not be set. */
void watch__give_up_for(struct watch *watch, int status);

/* Whether only watchpoints see the start of a call at this time. */
static inline bool watch__is_deaf(const struct watch *watch, uint64_t time_ns)
{
	return time_ns > watch->deaf_from_ns && time_ns < watch->deaf_until_ns;
}

/* worth.c: what each engine costs. */

/* Adds up what the probes cost beyond what is worth paying for them, a window at a time. */
void worth__weigh(struct watch *watch, uint64_t now_ns);
/* Brings armed_ns up to date. */
void worth__charge(struct watch *watch);

/* events.c: from hits to calls. */

/* Takes the place of py_calls__handle(). */
void watch__handle(struct watch *watch, const struct event *head, size_t size);
/* For py_calls.observe, with the watch. */
void watch__observe(struct thread *thread, const struct py_sighting *seen, void *context);
/* The call that was pushed will never be named. */
void watch__lose_pushed(struct watch *watch, struct watch_thread *own);
/* Of the pipeline that a request, which may be NULL, calls; or NULL. */
struct shape *watch__shape(struct watch *watch, const struct span *request);
/* NULL when out of memory. */
struct watch_thread *watch__thread(struct watch *watch, uint32_t tid);

/* slots.c: keeping each thread's slot where its request is. */

/* Call it whenever the thread's spans may have changed. */
void slots__follow(struct watch *watch, struct watch_thread *own);
/* Notes what the open request misses for want of a slot. */
void slots__check(struct watch *watch, struct watch_thread *own);
/* Takes in a hit, of any kind. */
void slots__note_hit(struct watch *watch, struct watch_thread *own, const struct watch_event *hit);
void slots__tend(struct watch *watch);
/* No hit will come that could tell what a late slot has missed. */
void slots__settle(struct watch_thread *own);
void slots__close(struct watch *watch, struct watch_thread *own);

/* audit.c: comparing the spans with the threads' real stacks. */

/* Names the requests that have just begun. Returns whether one has yet to show itself. */
bool audit__new_requests(struct watch *watch);
/* Names the calls that have begun and made no hit since, so that they show as running. */
void audit__running_calls(struct watch *watch);
/* The same, and looks for those that the watchpoints miss. */
void audit__all(struct watch *watch);
