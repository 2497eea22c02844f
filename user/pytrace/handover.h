/*
 * The calls of plain functions are seen with probes on all of them, or watchpoints on a few.
 *
 * The probes are in the interpreter's own handlers. They miss nothing and need no plan, but every
 * call in the process pays. A watchpoint costs only the calls that it sees, but a thread has four.
 * One goes on the slot (slots.h), and the others on code objects (registers.h).
 *
 * So tracing begins with the probes, and hands over once they have cost enough to matter:
 *
 *	WATCH_OFF	the probes alone
 *	WATCH_ARMED	both report
 *	WATCH_DRAINING	the probes only end the calls that no watchpoint would
 *	WATCH_ALONE	the probes are gone
 *
 * Whenever the watchpoints cannot meet the needs, the probes come back. No register is ever taken
 * from one function for another: the next hand-over allocates them afresh.
 */
#pragma once

#include "pytrace/demand.h"
#include "pytrace/hits.h"

enum watch_policy {
	WATCH_WHEN_CHEAPER,
	WATCH_NEVER,
	WATCH_AT_ONCE,
};

enum watch_phase {
	WATCH_OFF,
	WATCH_ARMED,
	WATCH_DRAINING,
	WATCH_ALONE,
};

struct handover {
	struct py_calls *calls;
	const struct py_demand *demand;
	enum watch_policy policy;
	const struct py_probes *probes; /* NULL until it is attached */
	unsigned int batches;		/* a bit for each that is attached */
	bool is_stopped;

	enum watch_phase phase;
	uint64_t phase_ns;
	struct unprobed unprobed;
	const char *obstacle; /* why the probes stay for good; or NULL */
	bool wants_probes;    /* the probes must come back, until the next hand-over */
	uint64_t building_ns; /* of the latest definition, or module for the first pipeline */
	int image;	      /* see process__open_image() */

	struct registers registers;
	struct slots slots;
	struct hits hits;

	/* What the probes have cost beyond watchpoints, and the readings at the latest tick. */
	uint64_t excess_ns;
	uint64_t interpreter_ns, frame_calls;

	uint64_t copying_ns; /* when armed_ns was last brought up to date */
	uint64_t armed_ns;
	uint64_t skipped_hits;
};

/* It must not move. */
void handover__init(struct handover *handover, struct py_calls *calls,
		    const struct py_demand *demand, enum watch_policy policy);
/* Attaches the probes that the demand asks for. Again after an exec of another interpreter. */
int handover__attach(struct handover *handover, const struct py_probes *probes,
		     struct execprof_error *error);
/* Attaches one more batch. If that fails, the rows are marked. */
void handover__add_batch(struct handover *handover, enum py_batch batch);

/* Each tick calls these, in this order. */
void handover__update_cost(struct handover *handover, uint64_t elapsed_ns);
bool handover__is_due(const struct handover *handover);
void handover__begin(struct handover *handover);
/* Whether the process has called exec, which removes the watchpoints. */
bool handover__has_lost_watchpoints(struct handover *handover);
void handover__advance(struct handover *handover, uint64_t now_ns, uint64_t elapsed_ns);

/* Meets the needs that have just been added, if it can. */
void handover__meet_needs(struct handover *handover);
/* The rest are as in engine.h. */
void handover__report(struct handover *handover, struct execprof_overview *facts);
void handover__explain(const struct handover *handover, uint64_t duration_ns, char *out,
		       size_t size);
void handover__restart(struct handover *handover);
void handover__stop(struct handover *handover);
void handover__free(struct handover *handover);
