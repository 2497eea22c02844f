/*
 * The Python functions whose calls must be seen for a row to be exact, beyond those that the
 * probes on instances see and those that a pipeline calls itself. Each takes a watchpoint, unless
 * all calls are probed. This is only the list; the engine meets it, and says where it could not.
 */
#pragma once

#include "collect/stats.h"
#include "cpython/object.h"

#define PY_NEEDS_MAX 256

/* In the order of their claims to a register. */
enum py_need_kind {
	NEED_SPARE,    /* it may come to matter; nothing is marked for want of it */
	NEED_EXPECTED, /* the preset says that pipelines seldom call it themselves */
	NEED_METHOD,   /* it has been called from elsewhere */
	/* The next two must be met: if registers are too few, all calls are probed. */
	NEED_STAGE, /* a module, a component, a request, or the compiler */
	NEED_NAMED, /* by the user */
};

struct py_need {
	uint64_t code;
	enum py_need_kind kind;
	struct row *row;   /* may be NULL */
	uint64_t since_ns; /* it may have been called from then on; 0 once that is accounted for */

	/* Set if the need follows from a pipeline's attributes; else 0. */
	uint64_t pipeline;
	uint64_t owner_type; /* of the object whose function it is */

	struct label *label;	/* of a function that a pattern names; else NULL */
	bool is_current;	/* the latest reading of the pipeline has it */
	bool is_watchable;	/* its calls change its code's reference count */
	enum coverage coverage; /* of the row, as far as this need goes */
};

/* Set `py`, and zero the rest. */
struct py_needs {
	const struct py_runtime *py;
	ARRAY(struct py_need) list;
	bool has_changed;
	bool is_overfull; /* some are not listed */
};

/* If the code is listed for that row and pipeline, it can only rise in kind. */
void py_needs__add(struct py_needs *needs, struct py_need need);
/* The first need for this code, or NULL. */
const struct py_need *py_needs__find(const struct py_needs *needs, uint64_t code);
/* Removes the needs that `keep` rejects, and those whose code has been freed. */
void py_needs__filter(struct py_needs *needs, bool (*keep)(struct py_need *need, void *context),
		      void *context);
/* Gives each row the worst mark of its needs. A need that is removed does so first. */
void py_needs__mark_rows(const struct py_needs *needs);
void py_needs__clear(struct py_needs *needs);
