/*
 * Which code objects get the registers, and which rows go without.
 *
 * A slot shows all that a pipeline calls directly. The code that requests begin in needs a
 * register, and so does that of each stage that is called from anywhere else: a nested stage. One
 * without a register makes no hit, so we go by what the pipeline's code mentions and by what has
 * been seen.
 */
#pragma once

#include "python/py_calls.h"
#include "watch/reach.h"
#include "watch/registers.h"

/* A class of pipelines. */
struct shape {
	struct label *label;
	struct way_in way;
	const struct cast *cast;  /* its latest */
	bool watched_whole;	  /* one of its requests has been seen from start to end */
	struct map blind_names;	  /* of what it may have called before its slot was armed */
	uint64_t request;	  /* the number of its latest, or 0 */
	bool lacked;		  /* at some time its requests had no register */
	bool missed;		  /* a whole request, or its start */
	enum coverage blind_mark; /* for all its rows */
};

/* A row, on parts of one type. */
struct stage {
	struct label *label;
	struct row *row;
	struct shape *shape; /* NULL outside requests */
	const struct rule *rule;
	uint64_t object;	     /* for stage_code__find() */
	char key[PIPELINE_NAME_MAX]; /* see stage_place */
	unsigned int manner;	     /* of its part */
	uint64_t code;
	bool resolved;
	bool outdated; /* its code is still called, but another would hold more of the stage */

	bool direct_mention, nested_mention;
	bool presumed; /* nested, for want of any mention */
	bool ran;      /* a request has begun that it could have run in */
	bool seen_direct, seen_nested;
	bool quiet;	  /* a whole request went by in which it would have been seen nested */
	bool lacked;	  /* at some time a nested call would have been missed */
	uint64_t request; /* the number of the latest that it could have run in */
	uint64_t turn;	  /* and of the latest that ended while it had a register */
};

/* The stages of pipelines that have one signature. */
struct cast {
	struct shape *shape;
	ARRAY(struct stage *) stages;
};

struct plan {
	struct stages *stages; /* NULL without a preset */
	struct registers registers;
	ARRAY(uint64_t) named; /* the code of the user's functions */
	uint64_t compiler;     /* and of the one that compiles, once it is in use; or 0 */

	struct map shapes; /* by type */
	struct map casts;  /* by signature */
	struct map known;  /* stages, by row and type */
	struct map busy;   /* a set of code objects that are called too often to watch */
	uint64_t requests;
	uint64_t exact_until_ns; /* up to then, uprobes see every call */
	bool stale;		 /* the registers may need to change */
};

/* For a register. */
enum need {
	NEED_NONE,
	NEED_UNLIKELY,
	NEED_LIKELY,
	NEED_CERTAIN,
};

enum need stage__need(const struct stage *stage);
/* The code to watch for it, or 0 if there is none. */
uint64_t stage__code(struct stage *stage, const struct plan *plan);

/* These two return NULL when out of memory. */
struct shape *plan__shape(struct plan *plan, const struct pipeline *pipeline,
			  const char *class_name);
struct cast *plan__cast(struct plan *plan, const struct pipeline *pipeline, struct shape *shape);

void plan__begin_request(struct plan *plan, const struct cast *cast, uint64_t begin_ns);
/* `begin_ns` is 0 if its start was not seen. */
void plan__end_request(struct plan *plan, const struct cast *cast, uint64_t begin_ns);
/* Whether a nested call of the stage would have been seen, at any time since `then_ns`. */
bool plan__covers(const struct plan *plan, const struct stage *stage, uint64_t then_ns);
/* From `now_ns` on in an open request, only watchpoints see calls. */
void plan__note_lack(struct plan *plan, const struct cast *cast, uint64_t now_ns);
/* The same for the classes that are too many, and too idle, to have a register. */
void plan__note_unwatched_shapes(struct plan *plan);
/* Takes in a call of a stage. With `missed`, it was found running and has no span. */
void plan__saw(struct plan *plan, struct shape *shape, const struct py_sighting *seen, bool missed);
/* A call of this code was seen, but not whose it was. */
void plan__lose_call(struct plan *plan, uint64_t code);
/* Stops watching a code object, for good. False if it is one that we cannot do without. */
bool plan__shun(struct plan *plan, uint64_t code);

/* Whether requests, compiles or the user's functions begin in this code. */
bool plan__is_root(struct plan *plan, uint64_t code);
/*
 * Hands out the registers, but leaves alone the code that `is_running`. Returns 0, -E2BIG if they
 * are too few even for the roots, or another negative errno.
 */
int plan__apply(struct plan *plan, bool (*is_running)(uint64_t code, void *context), void *context);
/* Brings the rows' coverage up to date. */
void plan__mark_rows(struct plan *plan);
/* Forgets all but the registers and the compiler. */
void plan__clear(struct plan *plan);
