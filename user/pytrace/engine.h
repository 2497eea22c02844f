/*
 * The ways to see Python run, as one. The session does not know which of them are on.
 *
 *	instances	probes on slot_tp_call: every call of a module, a pipeline or a block
 *	functions	probes on all calls, or watchpoints on a few; see handover.h
 *	samples		the stacks, read from outside; see sampler.h
 *
 * The calls that they see go to pytrace/py_calls.h, and the samples to the collector's profile.
 */
#pragma once

#include "pytrace/py_calls.h"
#include "pytrace/py_probes.h"
#include "pytrace/demand.h"

/* `name` is that of --engine, or NULL. The other two must last. */
struct py_engine *py_engine__new(const char *name, struct py_calls *calls,
				 const struct py_demand *demand, struct execprof_error *error);
/* Whether it would ever place a probe in the interpreter. */
bool py_engine__can_probe(const struct py_engine *engine);
/* Once the calls have their tracer. Again after an exec of another interpreter. */
int py_engine__attach(struct py_engine *engine, const struct py_probes *probes,
		      struct execprof_error *error);
/* Opens spans for the calls that are under way; see py_found__seed(). */
void py_engine__seed(struct py_engine *engine);

void py_engine__handle(struct py_engine *engine, const struct event *head, size_t size);
/* The thread has lost events of Python. Its next event says so, which may be of any kind. */
void py_engine__take_gap(struct py_engine *engine, uint32_t tid);
/* Call it after each batch of events. Returns when it next wants to be called, at the latest. */
uint64_t py_engine__tend(struct py_engine *engine);
/* Before a snapshot, once the events so far are handled. */
void py_engine__catch_up(struct py_engine *engine);

/* Compiles are calls of this code. Returns whether such calls have gone unseen up to now. */
bool py_engine__add_compiler(struct py_engine *engine, uint64_t code);
/* There are more patterns. Every call that begins after this has returned is counted. */
void py_engine__add_patterns(struct py_engine *engine);
/*
 * Whether it could be cheaper given all definitions of the patterns' functions. If so, the caller
 * searches for those, which adds them to the needs, and then says how that went.
 */
bool py_engine__begin_search(struct py_engine *engine);
void py_engine__end_search(struct py_engine *engine, bool found_all);

/* Marks rows, and adds to the facts. */
void py_engine__report(struct py_engine *engine, struct execprof_overview *facts);
/* Writes why every call is being probed, if the reader would want to know; else nothing. */
void py_engine__explain(const struct py_engine *engine, uint64_t duration_ns, char *out,
			size_t size);
/* The process has called exec. */
void py_engine__restart(struct py_engine *engine);
/* Keeps what py_engine__report() needs. */
void py_engine__stop(struct py_engine *engine);
void py_engine__free(struct py_engine *engine);
