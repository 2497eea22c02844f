/*
 * Sees the calls of plain functions: with probes on all of them, or with watchpoints on a few.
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
#include "pytrace/py_calls.h"
#include "pytrace/py_probes.h"
#include "pytrace/sampler.h"

enum watch_policy {
	WATCH_WHEN_CHEAPER,
	WATCH_NEVER,
	WATCH_AT_ONCE,
};

struct watch *watch__new(struct py_calls *calls, const struct py_demand *demand,
			 enum watch_policy policy);
/* Again after an exec of another interpreter. `probes` must last. */
int watch__attach(struct watch *watch, const struct py_probes *probes,
		  struct execprof_error *error);
/* Takes in any event of Python's. */
void watch__handle(struct watch *watch, const struct event *head, size_t size);
/* Call it after each batch of events. Returns whether it wants to be called again at once. */
bool watch__tend(struct watch *watch);
/* Meets the needs that have just been added, if it can. */
void watch__meet_needs(struct watch *watch);
void watch__compare(struct watch *watch, const struct sample *sample);
/* Names the calls that are running, so that a snapshot has them. */
void watch__catch_up(struct watch *watch);

bool watch__probes_all_calls(const struct watch *watch);
/* Whether only a search for all definitions of the user's functions keeps it from handing over. */
bool watch__lacks_definitions(const struct watch *watch);
/* The user's functions may have definitions that are not among the needs. */
void watch__forget_definitions(struct watch *watch);
/* The search for all definitions is about to begin, or has failed. */
void watch__expect_definitions(struct watch *watch, bool will_come);

/* Marks rows, and adds to the facts. */
void watch__report(struct watch *watch, struct execprof_overview *facts);
/* Why every call is being probed, if the reader would want to know; else NULL. */
const char *watch__obstacle(const struct watch *watch);
/* The process has called exec. */
void watch__restart(struct watch *watch);
/* Removes the watchpoints, and keeps what watch__report() needs. */
void watch__stop(struct watch *watch);
void watch__free(struct watch *watch);
